"""The tables that compare methods on one figure."""

from collections import Counter
from collections.abc import Callable

from evo_coordinator.report.tables import Column, Table
from evo_lab.studies import statistics
from evo_lab.studies.results import Samples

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
    tests = statistics.pair_tests(losses, reference)
    rows = []
    for problem, methods in samples.items():
        for method, sample in methods.items():
            best, mean, std, median, worst = statistics.summarise(sample)
            if higher_is_better:
                best, worst = worst, best
            pair = tests.get(method, {}).get(problem)
            test = (pair.p, _FOR_RIVAL[pair.verdict]) if pair else (None, None)
            row = problem, method, len(sample), best, mean, std, median, worst
            rows.append(row + test if tests else row)
    columns = [
        *(Column("Problem"), Column("Method"), Column("Runs", str)),
        *(Column(title, show) for title in ("Best", "Mean", "Std", "Median", "Worst")),
        *([Column("p", "{:.2g}".format), Column(f"Against {reference}")] if tests else []),
    ]
    note = (
        f"p is the two-sided rank-sum test's against {reference}, with Holm's correction over "
        f"each rival's problems. A tie has p of {statistics.LEVEL} or more."
    )
    stem = name.lower().replace(" ", "-")
    title = f"The {name} of each method on each problem"
    summary = Table(f"{stem}-summary", columns, rows, SHOWN_ROWS, title, note if tests else "")
    return [summary, _standings(losses, reference, tests, stem, name)] if tests else [summary]


def _standings(
    losses: Samples,
    reference: str,
    tests: dict[str, dict[str, statistics.PairTest]],
    stem: str,
    name: str,
) -> Table:
    ranking = statistics.friedman(losses)
    rows = []
    for method in statistics.methods_of(losses):
        verdicts = Counter(pair.verdict for pair in tests.get(method, {}).values())
        counts = [verdicts[kind] if verdicts else None for kind in ("win", "tie", "loss")]
        rows.append((method, ranking.mean_ranks.get(method), *counts))
    columns = [
        *(Column("Method"), Column("Mean rank", "{:.2f}".format)),
        *(Column(title, str) for title in ("Wins", "Ties", "Losses")),
    ]
    note = f"Wins, ties and losses are those of {reference} against the method. Ranks are by mean"
    note += "." if ranking.p is None else f"; Friedman's p is {ranking.p:.2g}."
    return Table(f"{stem}-standings", columns, rows, SHOWN_ROWS, f"Standings by {name}", note)
