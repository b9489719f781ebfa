"""The two programs. A command's file is thin, and imports heavy modules only when it runs."""

import atexit
import gc
import re
import signal
import sqlite3
import sys
from importlib import import_module
from typing import Any

import click

from evo_shared.errors import EvofarmError, InputError
from evo_shared.version import VERSION
from evofarm.commands import worker_start
from evofarm.summary import escaped

# The systemd units restart after a failure, but not after wrong input or a stop.
FAILED, WRONG_INPUT, INTERRUPTED = 1, 2, 130
# How the loader, threads and C++ libraries say that an allocation failed.
_NO_MEMORY = "failed to map segment|can't start new thread|bad_alloc|allocate memory"


class Program(click.Group):
    """Ends every expected failure with one line and an exit status."""

    def invoke(self, ctx: click.Context) -> Any:
        # The collector would walk the large libraries' objects again and again, and at the exit.
        gc.set_threshold(50_000)
        atexit.register(gc.freeze)
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly
        except KeyboardInterrupt:
            sys.exit(INTERRUPTED)
        except click.UsageError as error:
            message, code = error.format_message(), WRONG_INPUT
        except (EvofarmError, OSError, sqlite3.OperationalError) as error:
            wrong = InputError | PermissionError | FileNotFoundError | NotADirectoryError
            message, code = str(error), WRONG_INPUT if isinstance(error, wrong) else FAILED
        except Exception as error:
            if not (isinstance(error, MemoryError) or re.search(_NO_MEMORY, str(error))):
                raise
            cause = str(error).strip().rpartition("\n")[2] or "an allocation failed"
            message, code = f"out of memory ({cause}); free some, or raise the limit", FAILED
        click.echo("Error: " + "\n".join(map(escaped, message.split("\n"))), err=True)
        sys.exit(code)


_SETTINGS = {"help_option_names": ["-h", "--help"], "max_content_width": 100}
# Each is the function of that name in the module of that name.
_NAMES = (
    "start resume status trials train finalize predict export report workers doctor init "
    "bench tune dnm"
)
_COMMANDS = [getattr(import_module(f"{__name__}.{name}"), name) for name in _NAMES.split()]


@click.group(cls=Program, commands=_COMMANDS, context_settings=_SETTINGS)
@click.version_option(VERSION)
def coordinator() -> None:
    """Evolve a CNN for labelled images, on this machine or on a farm of workers.

    Try: evo-coord start --dataset mnist-sample --preset fast --time 90s
    """


@click.group(cls=Program, commands=[worker_start.start], context_settings=_SETTINGS)
@click.version_option(VERSION)
def worker() -> None:
    """Train the candidates that coordinators queue on Redis."""
