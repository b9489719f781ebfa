"""Compares finished CNN searches by algorithm, across their seeds."""

from collections.abc import Sequence
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from evo_coordinator.report.charts import Axis, count_tick, percent_tick
from evo_coordinator.report.tables import Column, Table
from evo_coordinator.store.folder import RunFolder
from evo_coordinator.store.records import Settings, Trial
from evo_coordinator.words import counted, duration, number, percent
from evo_lab.studies.comparison import SHOWN_ROWS, compare
from evo_lab.studies.findings import Chart, Findings, Section
from evo_lab.studies.plots import boxes, median_curves
from evo_lab.studies.results import Curve, Results, RunResult, samples_of
from evo_shared.errors import InputError

ERROR = "best validation error"
_ERROR_AXIS = Axis("Best validation error", percent_tick, log=True)


class StoredSearch(NamedTuple):
    path: Path
    settings: Settings
    evaluations: int
    elapsed: float
    scored: list[Trial]  # those that trained for all the epochs
    test_error: float | None

    @property
    def problem(self) -> str:
        """All that makes errors comparable."""
        recipe = self.settings.recipe
        name = Path(self.settings.source).name if self.settings.public else "own images"
        shape, share = recipe.data.shape, f"{100 * recipe.fraction:g} %"
        training = f"{counted(recipe.epochs, 'epoch')} on {share}"
        return f"{name} {shape.height}x{shape.width}, {training}" + ", balanced" * (
            recipe.metric == "balanced"
        )


def compare_searches(paths: Sequence[Path]) -> Findings:
    """The first run's algorithm is the one that the others are tested against."""
    searches = [_read(path) for path in paths]
    first = searches[0]
    for other in searches:
        same = other.problem == first.problem
        if not same or other.settings.recipe.dataset != first.settings.recipe.dataset:
            cause = "their images differ" if same else f"{first.problem} against {other.problem}"
            raise InputError(f"{first.path} and {other.path} cannot be compared: {cause}")
    methods = _method_names(searches)
    budget = min(search.evaluations for search in searches)
    cells: dict[str, list[RunResult]] = {}
    seen: dict[tuple[str, int], StoredSearch] = {}
    for search, method in zip(searches, methods, strict=True):
        twin = seen.setdefault((method, search.settings.recipe.seed), search)
        if twin is not search:
            raise InputError(f"{twin.path} and {search.path} have the same algorithm and seed")
        cells.setdefault(method, []).append(_run(search, budget))
    results: Results = {first.problem: cells}
    samples = samples_of(results, ERROR)
    curves = partial(median_curves, cells, y=_ERROR_AXIS)
    charts = [
        Chart(
            "Against evaluations", partial(curves, "evaluations", Axis("Evaluations", count_tick))
        ),
        Chart("Against time", partial(curves, "time", Axis("Seconds")), "Whole runs."),
        Chart("Every run's best", partial(boxes, samples[first.problem], _ERROR_AXIS)),
    ]
    sections = [
        Section("Results", tables=compare(samples, methods[0], name=ERROR, show=percent)),
        Section("Convergence and spread", "Curves are medians over seeds.", charts=charts),
        Section("Runs", tables=[_runs_table(searches, methods)]),
    ]
    subtitle = f"{len(searches)} runs, over the {counted(budget, 'evaluation')} that all reached"
    return Findings("Searches compared", subtitle, sections)


def _read(path: Path) -> StoredSearch:
    with RunFolder(path).open() as run:
        scored = [
            trial
            for trial in run.ledger.trials("search")
            if trial.epochs == run.settings.recipe.epochs and trial.outcome.error is not None
        ]
        if not scored:
            raise InputError(f"{path} has not trained a network to the end, so it has no result")
        test = finals.finalists[0].test if (finals := run.finals) else None
        state, error = run.state, test.mean if test else None
        return StoredSearch(path, run.settings, state.candidates, state.elapsed, scored, error)


def _choices(settings: Settings) -> dict[str, str]:
    usual = {name: getattr(settings, name) for name in ("preset", "population", "starts")}
    usual |= {"racing": bool(settings.recipe.rungs)} | settings.genes | settings.parameters
    return {name: str(value) for name, value in usual.items()}


def _method_names(searches: Sequence[StoredSearch]) -> list[str]:
    """The algorithm, with whatever tells its runs apart besides their seeds."""
    described = [(s.settings.algorithm, _choices(s.settings)) for s in searches]
    names = []
    for algorithm, own in described:
        alike = [choices for other, choices in described if other == algorithm]
        differing = [k for k in sorted(own) if any(d.get(k) != own[k] for d in alike)]
        names.append(" ".join([algorithm, *(f"{k}={own[k]}" for k in differing)]))
    return names


def _best_so_far(steps: Sequence[tuple[float, float]], end: float) -> Curve:
    """Before its first network, a search has the error 1."""
    xs, errors = zip((0.0, 1.0), *sorted(steps), (end, 1.0), strict=True)
    return list(zip(xs, accumulate(errors, min), strict=True))[bool(steps) :]


def _run(search: StoredSearch, budget: int) -> RunResult:
    errors = [(trial, trial.outcome.error or 0.0) for trial in search.scored]
    by_count = _best_so_far([(t.number + 1, e) for t, e in errors if t.number < budget], budget)
    by_time = _best_so_far([(t.elapsed, e) for t, e in errors], max(t.elapsed for t, _ in errors))
    return RunResult({ERROR: by_count[-1][1]}, {"evaluations": by_count, "time": by_time})


def _runs_table(searches: Sequence[StoredSearch], methods: Sequence[str]) -> Table:
    columns = [
        *(Column("Run"), Column("Method"), Column("Seed", str), Column("Evaluations", number)),
        *(Column("Time", duration), Column("Best error", percent), Column("Test error", percent)),
    ]
    rows = [
        (
            *(s.path.resolve().name, method, s.settings.recipe.seed, s.evaluations, s.elapsed),
            *(min(trial.outcome.error or 0.0 for trial in s.scored), s.test_error),
        )
        for s, method in zip(searches, methods, strict=True)
    ]
    note = "Whole runs. The test error is the best finalist's mean, once a run is finalized."
    return Table("runs", columns, rows, SHOWN_ROWS, "Runs", note)
