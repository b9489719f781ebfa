"""Trains given networks without a search or a run folder."""

import tempfile
from collections.abc import Generator, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from secrets import token_hex

import msgspec
from msgspec.structs import replace

from evo_coordinator.farm.dispatch import Dispatcher
from evo_coordinator.search.spaces import from_gray
from evo_shared.architecture import Architecture
from evo_shared.cost import Limits
from evo_shared.errors import InputError
from evo_shared.job import Job, Outcome
from evofarm.data import make_recipe, read_data
from evofarm.farms import prepare_farm
from evofarm.options import Options
from evofarm.view import View

MAX_FILE_BYTES = 100_000_000


def read_architectures(path: Path) -> list[Architecture]:
    """A line holds an architecture, a row of `trials --format jsonl`, or a Gray string."""
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path} is larger than {MAX_FILE_BYTES:,} bytes")
    try:
        lines = path.read_text("utf-8-sig").splitlines()
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as such") from None
    architectures = []
    for number, line in enumerate(map(str.strip, lines), 1):
        try:
            if line.isdigit():
                architectures.append(from_gray(line))
            elif line:
                row = msgspec.json.decode(line, type=dict)
                architectures.append(msgspec.convert(row.get("architecture", row), Architecture))
        except (msgspec.MsgspecError, InputError) as error:
            raise InputError(f"{path}, line {number}: {error}; one network a line") from None
    if not architectures:
        raise InputError(f"{path} holds no architecture")
    return architectures


def train(
    architectures: Sequence[Architecture], options: Options, test: bool
) -> Generator[Outcome, None, None]:
    """Each network's outcome, in order. It is the one that a search with these options gets."""
    with ExitStack() as stack:
        stack.enter_context(View().shown())
        open_farm = prepare_farm(options, stack)
        dataset = read_data(options).dataset
        file = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "dataset.npz"
        recipe = make_recipe(options, dataset.info, dataset.save(file))
        del dataset
        name = token_hex(6)
        farm = open_farm(name, file, recipe.dataset)
        dispatcher = Dispatcher(farm, name, recipe.data.size("train"), Limits())
        jobs = [replace(recipe.job(architecture), test=test) for architecture in architectures]
        groups = stack.enter_context(closing(dispatcher.run(jobs)))
        outcomes: dict[Job, Outcome] = {}
        for job in jobs:
            while job not in outcomes:
                outcomes |= {done.job: done.trained.outcome for done in next(groups)}
            yield outcomes[job]
