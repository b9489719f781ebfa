"""What an experiment's runs show."""

from functools import partial

from evo_coordinator.report.charts import Axis, count_tick
from evo_coordinator.words import counted
from evo_lab.studies.comparison import compare
from evo_lab.studies.experiment import CONVERGENCE, VALUE, Experiment
from evo_lab.studies.findings import Chart, Findings, Section
from evo_lab.studies.plots import boxes, median_curves
from evo_lab.studies.results import Results, samples_of

MOST_PLOTTED = 100  # problems
EVALUATIONS_AXIS, VALUE_AXIS = Axis("Evaluations", count_tick), Axis("Best value", log=True)


def findings(experiment: Experiment, results: Results, runs: int) -> Findings:
    """The first method is the one that the others are tested against."""
    tables = compare(samples_of(results, VALUE), next(iter(experiment.methods)))
    subtitle = f"{counted(len(experiment.methods), 'method')}, {conditions(experiment, runs)}"
    sections = [Section("Results", tables=tables), plots(results), methods(experiment)]
    return Findings("Benchmark study", subtitle, sections)


def conditions(experiment: Experiment, runs: int) -> str:
    tasks = experiment.tasks.values()
    budgets = " or ".join(f"{n:,}" for n in sorted({task.evaluations for task in tasks}))
    forms = ["shifted"] * any(task.shift for task in tasks)
    forms += ["rotated"] * any(task.rotate for task in tasks)
    return ", ".join(
        [
            *(counted(len(tasks), "problem"), *forms),
            f"{counted(runs, 'run')} of {budgets} evaluations",
            *(f"population {experiment.population}", f"seed {experiment.seed}"),
        ]
    )


def plots(results: Results) -> Section:
    samples, charts = samples_of(results, VALUE), []
    for problem in list(results)[:MOST_PLOTTED]:
        curves = partial(median_curves, results[problem], CONVERGENCE, EVALUATIONS_AXIS, VALUE_AXIS)
        charts += [
            Chart(f"{problem}: the median over runs", curves),
            Chart(f"{problem}: every run's end", partial(boxes, samples[problem], VALUE_AXIS)),
        ]
    note = "Values that are not finite are left out."
    note += f" The first {MOST_PLOTTED} problems are shown." * (len(results) > MOST_PLOTTED)
    return Section("Convergence and spread", note, charts=charts)


def methods(experiment: Experiment) -> Section:
    changed = [
        f"{name} is {method.algorithm} with "
        + ", ".join(f"{key} = {value}" for key, value in method.parameters.items())
        for name, method in experiment.methods.items()
        if method.parameters
    ]
    usual = "Parameters that are not named here have their defaults."
    return Section("Methods", ". ".join([*changed, usual]))
