"""Turns options into what a run's lifecycle takes: a request, the data and the services."""

import shlex
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from evo_coordinator.run import lifecycle
from evo_coordinator.run.coordinator import Services
from evo_coordinator.run.progress import Listener
from evo_coordinator.run.request import Request
from evo_coordinator.store.folder import RunFolder
from evo_coordinator.store.records import FarmChoice
from evo_shared.checking import unknown
from evo_shared.errors import InputError
from evo_shared.image_files import printable
from evofarm.data import read_data
from evofarm.farms import prepare_farm
from evofarm.options import BROKER, FARM, METRICS, Options, make_options
from evofarm.view import View

_STOP = ("generations", "patience", "time")
_NOT_REPEATED = {"out", *BROKER, *METRICS, "parameters", "genes"}


def start(options: Options) -> RunFolder:
    request, out = request_of(options), Path(options.out) if options.out else None
    return lifecycle.start(request, out, partial(read_data, options, request), _services(options))


def resume(folder: RunFolder, given: Mapping[str, object]) -> None:
    """`given` holds farm options, those that move the stop, and the user's own algorithm."""
    options = _over_stored(folder, given, *_STOP, "algorithm")
    stop = lifecycle.NewStop(options.generations, options.patience, options.seconds)
    moved = stop if given.keys() & _STOP else None
    lifecycle.resume(folder, moved, options.algorithm, _services(options))


def finalize(
    folder: RunFolder, given: Mapping[str, object], top: int, repeats: int, epochs: int
) -> None:
    options = _over_stored(folder, given)
    limits = ("top", top, 1000), ("repeats", repeats, 1000), ("epochs", epochs, 10_000)
    for name, value, most in limits:
        if not 1 <= value <= most:
            raise InputError(f"option {name}: expected a number from 1 to {most:,}")
    lifecycle.finalize(folder, top, repeats, epochs, _services(options))


def request_of(options: Options) -> Request:
    own = {name: getattr(options, name) for name in Request.__struct_fields__[2:]}
    return Request(printable(str(options.dataset)), printable(_command(options)), **own)


def _over_stored(folder: RunFolder, given: Mapping[str, object], *others: str) -> Options:
    """The same farm as before, unless the options name another."""
    for name in given:
        if name not in (allowed := (*FARM, *METRICS, *others)):
            raise unknown("option", name, allowed)
    with folder.open() as run:
        stored = {name: getattr(run.state, name) for name in FarmChoice._fields}
    if given.keys() & {"workers", "device"}:
        del stored["broker"]
    return make_options(stored | dict(given))


@contextmanager
def _services(options: Options) -> Iterator[Services]:
    with ExitStack() as stack:
        listeners: list[Listener] = [stack.enter_context(View().shown()).show]
        if options.metrics_port is not None:
            from evo_coordinator.run.metrics import RunCollector
            from evo_shared.metrics_server import serve_metrics

            metrics, ports = RunCollector(), [options.metrics_port]
            stack.enter_context(serve_metrics([metrics], options.metrics_host, ports))
            listeners.append(metrics.note)
        open_farm, broker = prepare_farm(options, stack)
        farm = FarmChoice(
            broker, options.workers, options.device, options.slots, options.gpu_memory
        )
        yield Services(open_farm, farm, listeners)


def _command(options: Options) -> str:
    """The command that repeats the run. It is built from the options, so it has no password."""
    words, defaults = ["evo-coord", "start"], Options()
    for name in Options.__struct_fields__:
        value = getattr(options, name)
        if name in _NOT_REPEATED or (value == getattr(defaults, name) and name != "seed"):
            continue
        if name == "time" and not isinstance(value, str):
            value = f"{value:f}".rstrip("0").rstrip(".") + "s"
        flag = name.replace("_", "-")
        if isinstance(value, bool):
            words.append(f"--{flag}" if value else f"--no-{flag}")
        else:
            words += [f"--{flag}", str(value)]
    for name, value in options.parameters.items():
        words += ["--parameter", f"{name}={value}"]
    for name, values in options.gene_choices.items():
        words += ["--gene", f"{name}={','.join(map(str, values))}"]
    return shlex.join(words)
