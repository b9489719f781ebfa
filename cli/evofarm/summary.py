"""The state of a run, and what to do next, as lines for a terminal."""

from pathlib import Path
from typing import TYPE_CHECKING

from evo_coordinator.words import duration, percent, quoted
from evo_optim import MAX_GENERATIONS

if TYPE_CHECKING:
    from evo_coordinator.status import Status

SHOWN_CLASSES, SHOWN_SMALLER = 20, 5
_STOPPED_BY = {
    "generations": "ran all its generations",
    "patience": "stopped improving",
    "evaluations": "used its evaluations",
    "time": "used its time",
}


def escaped(text: str) -> str:
    """Users' text must not move the cursor or recolour the terminal."""
    return text if text.isprintable() else repr(text)[1:-1]


def out_of(generation: int, generations: int, between: str) -> str:
    """A search that something else ends has no last generation worth naming."""
    return str(generation) + f"{between}{generations}" * (generations < MAX_GENERATIONS)


def describe(status: "Status") -> list[str]:
    error = "balanced error" if status.metric == "balanced" else "error"
    ending = f"; the search {_STOPPED_BY[status.stopped_by]}" if status.stopped_by else ""
    failed = [f", {n:,} {name}" for name, n in status.trials_by_status.items() if name != "ok"]
    lines = [
        f"Run:          {status.run} ({status.state}{ending})",
        f"Search:       {status.algorithm} on {status.dataset}, seed {status.seed}, generation "
        f"{out_of(status.generation, status.generations, ' of ')}, {duration(status.elapsed)}",
        f"Trials:       {status.trials:,} for {status.candidates:,} candidates{''.join(failed)}",
    ]
    if status.retries:
        lines.append("Retries:      " + ", ".join(f"{n} {k}" for k, n in status.retries.items()))
    lines += [f"Hardware:     {hardware}" for hardware in status.hardware]
    if status.mixed_hardware:
        lines.append("              This run mixed them, so its seed need not repeat it.")
    if winner := status.winner:
        model, (low, high) = winner.model, winner.model.test_interval
        spread = "" if winner.test_error_std is None else f" (sd {percent(winner.test_error_std)})"
        seeds = "one seed" if winner.repeats == 1 else f"the mean of {winner.repeats} seeds"
        lines += [
            f"Model:        {winner.architecture.describe()}",
            f"              {percent(model.test_error)} test {error} on {model.test_images:,} "
            f"images (95 % interval {percent(low)} to {percent(high)})",
            f"Its network:  {percent(winner.test_error_mean)} test {error}{spread}: "
            f"{seeds} at {winner.epochs} epochs",
        ]
        if status.metric == "balanced":
            worst = sorted(model.class_errors.items(), key=lambda item: -(item[1] or 0))
            shown = ", ".join(f"{name} {percent(e)}" for name, e in worst[:SHOWN_CLASSES])
            lines.append(f"By class:     {shown}{', ...' if len(worst) > SHOWN_CLASSES else ''}")
    if best := status.best:
        lines += [
            f"Best trial:   {best.architecture.describe()}",
            f"              {percent(best.error)} validation {error}, "
            f"{best.parameters:,} parameters",
        ]
    smaller = status.front[-2::-1]
    for number, trial in enumerate(smaller[:SHOWN_SMALLER]):
        lines.append(
            f"{'' if number else 'Smaller ones:':14}{percent(trial.error)} with "
            f"{trial.parameters:,} parameters and {trial.flops:,} FLOPs"
        )
    lines += [f"Notice:       {notice}" for notice in status.notices]
    return [escaped(line) for line in lines]


def next_steps(status: "Status", path: Path) -> list[str]:
    from evo_coordinator.presets import PRESETS

    run = quoted(path)
    steps = [f"predict {run} IMAGE...", f"export {run}"] if status.winner else []
    if not (status.winner and PRESETS[status.preset].fills_time):
        steps.append(f"finalize {run}")
    steps.append(f"trials {run}")
    if status.stopped_by == "time":
        steps.append(f"resume {run} --time 10m")
    return ["Next:", *(f"  evo-coord {step}" for step in steps)]
