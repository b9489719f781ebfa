"""Makes a new run folder from options."""

import platform
import shlex
from contextlib import ExitStack
from datetime import datetime
from importlib.metadata import version
from pathlib import Path

import msgspec

from evo_coordinator.folder import RunFolder
from evo_coordinator.ledger import Ledger
from evo_coordinator.records import Course, Preset, Settings
from evo_shared.cost import Limits
from evo_shared.files import sync
from evo_shared.image_files import printable
from evo_shared.version import VERSION
from evofarm.data import make_recipe, read_data
from evofarm.dated import new_dated_folder
from evofarm.farms import broker_without_password
from evofarm.options import Options
from evofarm.presets import PRESETS, Search

_NOT_REPEATED = {
    "out",
    "broker",
    "password_file",
    "metrics_port",
    "metrics_host",
    "parameters",
    "genes",
}


def create_run(options: Options, search: Search, stack: ExitStack) -> RunFolder:
    """The folder stays locked until the stack is closed. Bad data leaves no folder behind."""
    loaded = read_data(options)
    folder = RunFolder(Path(options.out) if options.out else new_dated_folder())
    folder.path.mkdir(parents=True, exist_ok=True)
    stack.enter_context(folder.lock())
    folder.require_unused()
    folder.make_private()
    digest = loaded.dataset.save(folder.dataset_file)
    sync(folder.dataset_file)  # a ledger must not outlast its dataset in a power cut
    folder.sources_file.unlink(missing_ok=True)
    if loaded.sources:
        folder.sources_file.write_bytes(msgspec.json.encode(loaded.sources))
    settings = Settings(
        recipe=make_recipe(options, loaded.dataset.info, digest),
        algorithm=search.algorithm,
        parameters=options.parameters,
        population=search.population,
        schedule=search.schedule,
        evaluations=options.evaluations,
        limits=Limits(options.max_parameters, options.max_flops),
        source=printable(str(options.dataset)),
        public=loaded.public,
        command=printable(_command(options)),
        versions={
            "evofarm": VERSION,
            "python": platform.python_version(),
            "numpy": version("numpy"),
        },
        started=datetime.now().astimezone().isoformat(),
        preset=options.preset,
        genes=options.gene_choices,
        starts=options.starts and options.preset == "fast",
    )
    course = Course(search.generations, search.patience, options.finalize)
    remember_farm(course, options)
    grant_time(course, search.seconds, options.preset)
    Ledger.create(folder.ledger_file, settings=settings, course=course)
    return folder


def remember_farm(course: Course, options: Options) -> None:
    course.broker = broker_without_password(options)
    course.workers, course.device = options.workers, options.device
    course.slots, course.gpu_memory = options.slots, options.gpu_memory


def grant_time(course: Course, seconds: float | None, preset: Preset) -> None:
    """So much more time from now on, or no limit."""
    course.until = course.search_until = None
    if seconds is not None:
        course.until = course.elapsed + seconds
        course.search_until = course.until - PRESETS[preset].final_share * seconds * course.finalize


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
