"""The errors that reach users as one line, without a traceback."""


class EvofarmError(Exception):
    """The root of every error that evofarm raises on purpose."""


class InputError(EvofarmError):
    """An option, file or folder is wrong. Trying again unchanged cannot help."""


class DamagedFileError(InputError):
    """A file that evofarm stored is missing, or is no longer what it wrote."""


class FarmError(EvofarmError):
    """The broker, a device or a disk failed. The same command may work later."""
