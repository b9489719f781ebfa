"""A run's model: the one that the ledger describes, from whichever copy is intact."""

import logging
from contextlib import suppress

from evo_coordinator.store.folder import OpenRun
from evo_coordinator.store.records import Finals
from evo_coordinator.words import command
from evo_shared.errors import DamagedFileError, InputError
from evo_shared.files import remove_drafts, write_files
from evo_shared.model import (
    CARD_FILE,
    ONNX_FILE,
    WEIGHTS_FILE,
    Model,
    read_model,
    read_weights,
    sha256,
    write_model,
)

log = logging.getLogger(__name__)


def load_model(run: OpenRun) -> Model:
    """For readers: it takes no lock, and writes nothing."""
    if (finals := run.finals) is None:
        path = run.folder.path
        raise InputError(f"{path} has no model yet; make one with `{command('finalize', path)}`")
    try:
        return _installed(run, finals)
    except DamagedFileError as error:
        if run.finals != finals:  # it has just been replaced
            return load_model(run)
        if (model := intact_model(run, finals)) is None:
            raise DamagedFileError(_with_remedy(run, error)) from error
        log.warning("Using an intact copy, since %s", _with_remedy(run, error))
        return model


def damage(run: OpenRun, finals: Finals) -> str | None:
    """What is wrong with RUN/model, if anything."""
    try:
        _installed(run, finals)
    except DamagedFileError as error:
        return _with_remedy(run, error) if run.finals == finals else None
    except InputError as error:
        return str(error)
    return None


def intact_model(run: OpenRun, finals: Finals) -> Model | None:
    folder = run.folder
    copies = [folder.model / WEIGHTS_FILE, folder.weights_file(finals.model.job)]
    if finals.sha256:  # or another model's weights would pass
        copies.append(folder.previous_model / WEIGHTS_FILE)
    for path in copies:
        with suppress(DamagedFileError):
            weights = read_weights(path, finals.sha256)
            return Model.of(finals.finalists[0].architecture, run.settings.recipe.data, weights)
    return None


def repair(run: OpenRun) -> None:
    """Restore RUN/model and its copy in RUN/weights from each other."""
    with run.folder.model_lock():
        _repair(run)


def add_onnx(run: OpenRun, model: Model, onnx: bytes) -> None:
    with run.folder.model_lock():
        _repair(run)
        if read_model(run.folder.model).weights != model.weights:
            raise InputError(f"{run.folder.model} was replaced meanwhile; export it again")
        write_files(run.folder.model, {ONNX_FILE: onnx})


def install(run: OpenRun, finals: Finals, model: Model) -> None:
    """Swapping RUN/model is the one step that changes both the weights and the reported error.

    The ledger holds both results before it, and `OpenRun.finals` asks the folder which counts.
    """
    folder = run.folder
    with folder.model_lock():
        replaced = run.finals
        old = intact_model(run, replaced) if replaced else None
        if replaced and old == model and not damage(run, replaced):
            (folder.model / CARD_FILE).touch()  # the report is out of date
            return
        # A later final stage may end with a worse model, and no seed repeats a hurried one.
        if replaced and old and old != model and not replaced.plan.preliminary:
            onnx = folder.model / ONNX_FILE
            write_model(folder.previous_model, old, onnx.read_bytes() if onnx.exists() else None)
        run.ledger.write({"finals": replaced, "next_finals": finals})
        write_model(folder.model, model)


def _repair(run: OpenRun) -> None:
    for folder in run.folder.model, run.folder.previous_model:
        remove_drafts(folder)
    if (finals := run.finals) is None:
        return
    try:
        model = _installed(run, finals)
    except DamagedFileError as error:
        if (spare := intact_model(run, finals)) is None:
            log.warning("%s, and there is no intact copy.", error)
            return
        write_model(run.folder.model, model := spare)
        log.warning("%s. It was restored from an intact copy.", error)
    copy = run.folder.weights_file(finals.model.job)
    if run.ledger.weights_digest(finals.model.job) not in (None, finals.sha256):
        return  # the job was trained again, and the copy is of that training
    try:
        read_weights(copy, finals.sha256)
    except DamagedFileError as error:
        write_files(copy.parent, {copy.name: model.weights})
        log.warning("%s. It was restored from %s.", error, run.folder.model)


def _installed(run: OpenRun, finals: Finals) -> Model:
    card, weights = model = read_model(run.folder.model)
    expected = finals.finalists[0].architecture, run.settings.recipe.data
    same_weights = finals.sha256 in (None, card.sha256) or finals.sha256 == sha256(weights)
    if (card.architecture, card.data) != expected or not same_weights:
        raise DamagedFileError(f"{run.folder.model / CARD_FILE} is not that of this run's model")
    return model


def _with_remedy(run: OpenRun, error: DamagedFileError) -> str:
    return f"{error}; `{command('resume', run.folder.path)}` restores or retrains the model"
