"""Where a run stands, as `evo-coord status --json` and the Python API give it."""

from collections import Counter
from typing import Literal

from evo_coordinator.store.folder import OpenRun
from evo_coordinator.store.models import damage
from evo_coordinator.store.records import Finalist, FinalPlan, Finals, ModelScore, PresetName
from evo_shared.image_files import printable
from evo_shared.protocol.job import Metric, ModelDescription
from evo_shared.record import Record

State = Literal["running", "stopped", "searched", "finalized"]


class BestTrial(Record, frozen=True):
    architecture: ModelDescription
    error: float
    generation: int | None
    parameters: int


class SizedTrial(Record, frozen=True):
    architecture: ModelDescription
    error: float
    parameters: int
    flops: int


class Winner(Record, frozen=True):
    architecture: ModelDescription
    test_error_mean: float
    test_error_std: float | None
    validation_error_mean: float
    repeats: int  # those that trained to the end
    epochs: int
    model: ModelScore


class Status(Record, frozen=True):
    run: str
    state: State
    stopped_by: str | None
    dataset: str
    preset: PresetName
    algorithm: str
    metric: Metric
    seed: int
    generation: int
    generations: int
    candidates: int
    trials: int
    trials_by_status: dict[str, int]
    retries: dict[str, int]
    elapsed: float
    training_seconds: float
    hardware: list[str]
    mixed_hardware: bool  # the same seed then need not give the same search
    best: BestTrial | None
    front: list[SizedTrial]  # by size; each has a lower error than any smaller network
    winner: Winner | None
    finalists: tuple[Finalist, ...]
    notices: list[str]


def read_status(run: OpenRun) -> Status:
    settings, state, finals = run.settings, run.state, run.finals
    tallies = run.ledger.tallies()
    by_status: Counter[str] = Counter()
    for tally in tallies:
        if tally.stage == "search":
            by_status[tally.status] += tally.trials
    hardware = sorted({tally.hardware for tally in tallies if tally.hardware})
    best = None
    for trial in run.ledger.best(1):
        size = trial.architecture.cost(settings.recipe.data.shape).parameters
        best = BestTrial(trial.architecture, trial.outcome.error or 0.0, trial.generation, size)
    return Status(
        run=printable(str(run.folder.path)),
        state=_state(run, finals, by_status.total()),
        stopped_by=state.stopped_by,
        dataset=settings.source,
        preset=settings.preset,
        algorithm=settings.algorithm,
        metric=settings.recipe.metric,
        seed=settings.recipe.seed,
        generation=state.generation,
        generations=state.generations,
        candidates=state.candidates,
        trials=by_status.total(),
        trials_by_status=dict(by_status),
        retries=run.ledger.fault_counts(),
        elapsed=state.elapsed,
        training_seconds=round(sum(tally.seconds for tally in tallies), 3),
        hardware=hardware,
        mixed_hardware=len(hardware) > 1,
        best=best,
        front=_pareto_front(run),
        winner=_winner(finals) if finals else None,
        finalists=finals.finalists if finals else (),
        notices=[printable(notice)] if finals and (notice := damage(run, finals)) else [],
    )


def _pareto_front(run: OpenRun) -> list[SizedTrial]:
    front: list[SizedTrial] = []
    for network, error in run.ledger.ranking():
        cost = network.cost(run.settings.recipe.data.shape)
        if not front or cost.parameters < front[-1].parameters:
            front = [trial for trial in front if trial.error < error]
            front.append(SizedTrial(network, error, cost.parameters, cost.flops))
    return front[::-1]


def _state(run: OpenRun, finals: Finals | None, trials: int) -> State:
    if run.folder.in_use:
        return "running"
    if run.ledger.record("plan", FinalPlan):
        return "stopped"
    if finals and finals.plan.searched == trials:
        return "finalized"
    return "searched" if run.state.stopped_by else "stopped"


def _winner(finals: Finals) -> Winner | None:
    first = finals.finalists[0]
    if first.test is None:
        return None
    return Winner(
        architecture=first.architecture,
        test_error_mean=first.test.mean,
        test_error_std=first.test.std,
        validation_error_mean=first.validation.mean,
        repeats=len(first.jobs) - first.failed,
        epochs=finals.plan.epochs,
        model=finals.model,
    )
