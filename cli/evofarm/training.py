"""Trains given networks without a search or a run folder."""

import tempfile
from collections.abc import Generator, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from secrets import token_hex

import msgspec
from msgspec.structs import replace

from evo_coordinator.farm.dispatch import Dispatcher
from evo_coordinator.presets import from_gray
from evo_shared.errors import InputError
from evo_shared.protocol.description import Limits
from evo_shared.protocol.job import Job, ModelDescription, Outcome
from evofarm.data import read_data
from evofarm.farms import prepare_farm
from evofarm.options import Options
from evofarm.view import View
from evofarm.wiring import request_of

MAX_FILE_BYTES = 100_000_000


def read_architectures(path: Path) -> list[ModelDescription]:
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
                architectures.append(
                    msgspec.convert(row.get("architecture", row), ModelDescription)
                )
        except (msgspec.MsgspecError, InputError) as error:
            raise InputError(f"{path}, line {number}: {error}; one network a line") from None
    if not architectures:
        raise InputError(f"{path} holds no architecture")
    return architectures


def train(
    architectures: Sequence[ModelDescription], options: Options, test: bool
) -> Generator[Outcome, None, None]:
    """Each network's outcome, in order. It is the one that a search with these options gets."""
    with ExitStack() as stack:
        stack.enter_context(View().shown())
        request, (open_farm, _) = request_of(options), prepare_farm(options, stack)
        dataset = read_data(options, request).dataset
        file = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "dataset.npz"
        recipe = request.recipe(dataset.info, dataset.save(file))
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
