"""The final stage under a time limit: a short preliminary round, and a long last one.

Short trials on few images can favour networks that a long training on all of them does not. So the
best starting network takes part at its full size, and the search's best has to beat it.
"""

import math
from collections.abc import Sequence

from msgspec.structs import replace

from evo_coordinator.durations import final_seconds
from evo_coordinator.presets.base import best, plan_of
from evo_coordinator.presets.fast import budget
from evo_coordinator.presets.fast.starts import starting_points, starting_values
from evo_coordinator.store.folder import OpenRun
from evo_coordinator.store.records import Finalist, FinalPlan, Finals, Trial

# Shares are of the time that is left.
PRELIMINARY_SHARE, PRELIMINARY_TOP, PRELIMINARY_REPEATS = 0.12, 12, 4
LAST_TOP, LAST_REPEATS = 4, 20
GRACE_SHARE = 0.06
MOST_EPOCHS = 200


def next_round(run: OpenRun, slots: int, left: float) -> FinalPlan | None:
    finals = run.finals
    if finals and run.is_finalized:
        if not finals.plan.preliminary:
            return None
        order = favouring_the_start(finals, run.settings.recipe.data.size("validation"))
        ranked = list(run.ledger.find(f.jobs[0] for f in order if not f.failed).values())
        last = _last_round(run, slots, ranked, left) if ranked else None
        return last if last and last.epochs > finals.plan.epochs else None
    ranked = best(run, PRELIMINARY_TOP)
    if not finals and (preliminary := _preliminary_round(run, slots, ranked, left)):
        return preliminary
    if not _tried_starts(run) and (start := _best_start(run, ranked[0])):
        ranked = [start]  # a better guess than a random network that met no rival
    return _last_round(run, slots, ranked, left)


def favouring_the_start(finals: Finals, images: int) -> list[Finalist]:
    """The starting network leads, unless it is more than a standard error behind."""
    error, start = finals.finalists[0].validation.mean, finals.plan.starting_network
    near = error + math.sqrt(error * (1 - error) / images)
    return sorted(
        finals.finalists, key=lambda f: f.architecture != start or f.validation.mean > near
    )


def _preliminary_round(
    run: OpenRun, slots: int, ranked: list[Trial], left: float
) -> FinalPlan | None:
    """It ranks the best on all the data, times them, and leaves a first model."""
    recipe = run.settings.recipe
    if start := _best_start(run, ranked[0]):
        ranked = [start, *(trial for trial in ranked if trial.architecture != start.architecture)]
    ranked = ranked[: min(max(slots, 2), PRELIMINARY_TOP)]
    repeats = min(max(slots // len(ranked), 1), PRELIMINARY_REPEATS)
    seconds = PRELIMINARY_SHARE * left + final_seconds(ranked * repeats, 0, recipe, slots)
    epochs = min(max(_epochs_within(run, slots, ranked * repeats, seconds), 2), MOST_EPOCHS // 8)
    if final_seconds(ranked * repeats, epochs, recipe, slots) > left / 2:
        return None
    plan = plan_of(run, ranked, repeats, epochs)
    return replace(plan, preliminary=True, starting_network=start.architecture if start else None)


def _last_round(run: OpenRun, slots: int, ranked: list[Trial], left: float) -> FinalPlan:
    """One training on each slot for all the time, unless that is more epochs than can help."""
    recipe, slots = run.settings.recipe, max(slots, 1)
    ranked = ranked[: min(max(slots // 4, 1), LAST_TOP)]
    waves = max(int(left / (final_seconds(ranked, MOST_EPOCHS // 2, recipe, slots) + 1e-9)), 1)
    repeats = min(waves * max(slots // len(ranked), 1), LAST_REPEATS)
    epochs = max(_epochs_within(run, slots, ranked * repeats, left), 1)
    plan = plan_of(run, ranked, repeats, epochs)
    if final_seconds(ranked * repeats, epochs, recipe, slots) > left:
        return plan  # not one epoch fits, and less would be no model
    grace, waves = GRACE_SHARE * left, math.ceil(len(ranked) * repeats / slots)
    seconds = (left + grace / 2) / waves - final_seconds(ranked, 0, recipe, slots)
    return replace(plan, seconds=round(seconds, 3), duration=round(left, 3), grace=round(grace, 3))


def _epochs_within(run: OpenRun, slots: int, trials: Sequence[Trial], seconds: float) -> int:
    recipe, counts = run.settings.recipe, range(1, MOST_EPOCHS + 1)
    return sum(final_seconds(trials, epochs, recipe, slots) <= seconds for epochs in counts)


def _tried_starts(run: OpenRun) -> list[Trial]:
    count = len(starting_values(run.settings.recipe.data))
    return [t for t in run.ledger.trials("search") if t.number < count and not t.generation]


def _best_start(run: OpenRun, leader: Trial) -> Trial | None:
    """It comes as the search's best trial, with the seconds that it would have taken."""
    points, tried = starting_points(run.settings), _tried_starts(run)
    scored = [(t.outcome.error, t.number) for t in tried if t.outcome.error is not None]
    if points is None or (tried and not scored):
        return None
    place = min(scored)[1] if scored else 0  # a very short search ends before it gets to them
    [network] = budget.decode(run, points[[place]], budget.GROWING_GENERATIONS)
    shape = run.settings.recipe.data.shape
    longer = network.image_seconds(shape) / leader.architecture.image_seconds(shape)
    outcome = replace(leader.outcome, seconds=longer * leader.outcome.seconds)
    return replace(leader, architecture=network, outcome=outcome)
