"""What a tuning shows: the confirmation, the samplers compared, and every setting."""

from functools import partial

import numpy as np

from evo_coordinator.report.tables import Column, Table
from evo_lab.studies.bench import VALUE_AXIS, conditions, plots
from evo_lab.studies.comparison import SHOWN_ROWS, compare, figure
from evo_lab.studies.experiment import VALUE
from evo_lab.studies.findings import Chart, Findings, Section
from evo_lab.studies.plots import boxes
from evo_lab.studies.results import Samples, samples_of
from evo_lab.studies.statistics import f_test, methods_of, summarise, t_test
from evo_lab.studies.tuning import Ranges, Tuned


def findings(tuned: Tuned, ranges: Ranges, runs: int) -> Findings:
    fresh = samples_of(tuned.confirmed, VALUE)
    confirmation = compare(fresh, methods_of(fresh)[0], name="confirmed value")
    spreads = [Chart(name, partial(boxes, row, VALUE_AXIS)) for name, row in tuned.scores.items()]
    spans = ", ".join(f"{name} from {low:g} to {high:g}" for name, (low, high) in ranges.items())
    sections = [
        Section("Settings", tables=[_settings(tuned, ranges)]),
        Section("Samplers", tables=[samplers_table(tuned.scores)], charts=spreads),
        Section("The best setting, on fresh seeds", tables=confirmation),
        plots(tuned.confirmed),
    ]
    subtitle = f"{spans}; {conditions(tuned.search, runs)}"
    return Findings(f"Tuning of {tuned.best.algorithm}", subtitle, sections)


def samplers_table(scores: Samples) -> Table:
    """The firefly paper's Tables 2 to 4, and in the last row its Table 5."""
    samplers = methods_of(scores)
    means = {s: np.array([summarise(row[s]).mean for row in scores.values()]) for s in samplers}
    rows = []
    for problem, row in (
        scores | {"the means above": means} if len(scores) > 1 else scores
    ).items():
        moments = [value for sample in row.values() for value in summarise(sample)[1:3]]
        tests = [t_test(*row.values()), f_test(*row.values())] if len(row) == 2 else [None, None]
        rows.append((problem, *moments, *tests))
    columns = [
        Column("Problem"),
        *(Column(f"{sampler} {what}", figure) for sampler in samplers for what in ("mean", "std")),
        *(Column(f"{test}-test p", _p) for test in "tF"),
    ]
    note = "Over each sampler's settings. The t-test is pooled, and both tests are two-sided."
    return Table("samplers", columns, rows, SHOWN_ROWS, "Samplers", note)


def _p(p: float) -> str:
    return f"{p:.4f}" if p >= 1e-4 else f"{p:.1e}"


def _settings(tuned: Tuned, ranges: Ranges) -> Table:
    places = {name: (s, n) for s, names in tuned.drawn.items() for n, name in enumerate(names)}
    rows = []
    for name, rank in tuned.mean_ranks.items():
        (sampler, n), parameters = places[name], tuned.search.methods[name].parameters
        values = [float(row[sampler][n]) for row in tuned.scores.values()]
        rows.append((name, *(parameters[key] for key in ranges), rank, *values))
    numbers = [*ranges, "Mean rank", *tuned.scores]
    columns = [Column("Setting"), *(Column(title, figure) for title in numbers)]
    note = "Best first. A setting's value on a problem is the median of its runs."
    return Table("settings", columns, rows, SHOWN_ROWS, "Settings", note)
