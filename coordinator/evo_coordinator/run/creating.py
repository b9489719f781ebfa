"""Writes a new run's dataset and ledger."""

import platform
from datetime import datetime
from importlib.metadata import version

import msgspec

from evo_coordinator.data.loaded import Loaded
from evo_coordinator.presets import PRESETS
from evo_coordinator.run.request import Request, SearchPlan
from evo_coordinator.store.folder import RunFolder
from evo_coordinator.store.ledger import Ledger
from evo_coordinator.store.records import FarmChoice, RunState, Settings
from evo_shared.files import sync
from evo_shared.protocol.description import Limits
from evo_shared.version import VERSION


def create_run(
    folder: RunFolder, request: Request, plan: SearchPlan, loaded: Loaded, farm: FarmChoice
) -> None:
    """The caller holds the folder's lock."""
    folder.require_unused()
    folder.make_private()
    digest = loaded.dataset.save(folder.dataset_file)
    sync(folder.dataset_file)  # a ledger must not outlast its dataset in a power cut
    folder.sources_file.unlink(missing_ok=True)
    if loaded.sources:
        folder.sources_file.write_bytes(msgspec.json.encode(loaded.sources))
    preset = PRESETS[request.preset]
    versions = {"evofarm": VERSION, "python": platform.python_version(), "numpy": version("numpy")}
    settings = Settings(
        recipe=request.recipe(loaded.dataset.info, digest),
        algorithm=plan.algorithm,
        parameters=request.parameters,
        population=plan.population,
        schedule=plan.schedule,
        evaluations=request.evaluations,
        limits=Limits(request.max_parameters, request.max_flops),
        source=request.source,
        public=loaded.public,
        command=request.command,
        versions=versions,
        started=datetime.now().astimezone().isoformat(),
        preset=request.preset,
        genes=request.gene_choices,
        starts=request.starts and preset.has_starts,
    )
    state = RunState(plan.generations, plan.patience, request.finalize)
    state.use_farm(farm)
    state.grant_time(plan.seconds, preset.final_share)
    Ledger.create(folder.ledger_file, settings=settings, course=state)
