"""The tables that compare methods on one figure."""

from collections import Counter
from collections.abc import Callable

from evo_coordinator.report.tables import Column, Table
from evo_coordinator.studies.results import Samples
from evo_coordinator.studies.statistics import LEVEL, Duel, duels, friedman, methods_of, summarise

SHOWN_ROWS = 30
_FOR_RIVAL = {"win": "worse", "tie": "tie", "loss": "better"}
figure = "{:.5g}".format


def compare(
    samples: Samples,
    reference: str,
    *,
    name: str = "value",
    show: Callable[[float], str] = figure,
    higher_is_better: bool = False,
) -> list[Table]:
    """Each cell's summary, then the standings if there are rivals. `name` is the figure's."""
    losses = samples
    if higher_is_better:
        losses = {p: {m: -sample for m, sample in cell.items()} for p, cell in samples.items()}
    fought = duels(losses, reference)
    rows = []
    for problem, methods in samples.items():
        for method, sample in methods.items():
            best, mean, std, median, worst = summarise(sample)
            if higher_is_better:
                best, worst = worst, best
            duel = fought.get(method, {}).get(problem)
            test = (duel.p, _FOR_RIVAL[duel.verdict]) if duel else (None, None)
            row = problem, method, len(sample), best, mean, std, median, worst
            rows.append(row + test if fought else row)
    columns = [
        *(Column("Problem"), Column("Method"), Column("Runs", str)),
        *(Column(title, show) for title in ("Best", "Mean", "Std", "Median", "Worst")),
        *([Column("p", "{:.2g}".format), Column(f"Against {reference}")] if fought else []),
    ]
    note = (
        f"p is the two-sided rank-sum test's against {reference}, with Holm's correction over "
        f"each rival's problems. A tie has p of {LEVEL} or more."
    )
    stem = name.lower().replace(" ", "-")
    title = f"The {name} of each method on each problem"
    summary = Table(f"{stem}-summary", columns, rows, SHOWN_ROWS, title, note if fought else "")
    return [summary, _standings(losses, reference, fought, stem, name)] if fought else [summary]


def _standings(
    losses: Samples, reference: str, fought: dict[str, dict[str, Duel]], stem: str, name: str
) -> Table:
    ranking = friedman(losses)
    rows = []
    for method in methods_of(losses):
        verdicts = Counter(duel.verdict for duel in fought.get(method, {}).values())
        counts = [verdicts[kind] if verdicts else None for kind in ("win", "tie", "loss")]
        rows.append((method, ranking.mean_ranks.get(method), *counts))
    columns = [
        *(Column("Method"), Column("Mean rank", "{:.2f}".format)),
        *(Column(title, str) for title in ("Wins", "Ties", "Losses")),
    ]
    note = f"Wins, ties and losses are those of {reference} against the method. Ranks are by mean"
    note += "." if ranking.p is None else f"; Friedman's p is {ranking.p:.2g}."
    return Table(f"{stem}-standings", columns, rows, SHOWN_ROWS, f"Standings by {name}", note)
