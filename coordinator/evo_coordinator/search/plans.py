"""Which networks the final stage trains, how often and for how long."""

import math
from collections.abc import Sequence

from msgspec.structs import replace

from evo_coordinator.farm.pace import makespan
from evo_coordinator.records import FinalPlan, Trial
from evo_coordinator.search.defender import defended, defender, tried_starts
from evo_coordinator.search.session import Session
from evo_coordinator.search.timing import final_training
from evo_coordinator.words import command
from evo_shared.architecture import Architecture
from evo_shared.errors import InputError
from evo_shared.fault import cause_in

SHORT_TOP = SHORT_REPEATS = 3
_MARGIN = 1.15  # for slower repeats and the transfer of weights
# The fast preset's two rounds. Shares are of the time that is left.
HEAT_SHARE, HEAT_TOP, HEAT_REPEATS = 0.12, 12, 4
LAST_TOP, LAST_REPEATS = 4, 20
GRACE_SHARE = 0.06
MOST_EPOCHS = 200


def plan_finals(session: Session, top: int, repeats: int, epochs: int, *, short: bool) -> FinalPlan:
    return FinalPlan(_networks(_best(session, top)), repeats, epochs, session.trials, short)


def plan_next(session: Session, until: float | None) -> FinalPlan | None:
    """The next round of the stage that ends `start`, if one is due."""
    finals = session.run.finals
    if finals and finals.plan.searched == session.trials:
        if not finals.plan.heat or until is None:
            return None
        done = session.run.ledger.find(job for f in finals.finalists for job in f.jobs)
        images = session.run.settings.recipe.data.size("validation")
        order = defended(finals.finalists, finals.plan.defender, images)
        ranked = [done[finalist.jobs[0]] for finalist in order if not finalist.failed]
        last = _last_round(session, ranked, until - session.elapsed) if ranked else None
        return last if last and last.epochs > finals.plan.epochs else None
    if until is None or session.run.settings.preset == "paper":
        return _single_round(session, until)
    best, left = _best(session, HEAT_TOP), until - session.elapsed
    if not finals and (heat := _heat(session, best, left)):
        return heat
    if not tried_starts(session) and (start := defender(session, best[0])):
        best = [start]  # a better guess than a random network that met no rival
    return _last_round(session, best, left)


def _single_round(session: Session, until: float | None) -> FinalPlan:
    """Twice the search's epochs, or as much as fits in the time."""
    recipe = session.run.settings.recipe
    most = 2 * recipe.epochs
    if until is None:
        return plan_finals(session, SHORT_TOP, SHORT_REPEATS, most, short=True)
    # Finalists are given up first, then epochs down to the search's own amount of training,
    # and only then the second repeat, without which there is no spread.
    enough = max(1, round(recipe.epochs * recipe.fraction))
    sizes = [(SHORT_TOP, SHORT_REPEATS, most), (SHORT_TOP, 2, most), (2, 2, most), (1, 3, most)]
    sizes += [(1, 2, epochs) for epochs in range(most, enough - 1, -1)]
    sizes += [(1, 1, epochs) for epochs in range(most, 0, -1)]
    best, left = _best(session, SHORT_TOP), until - session.elapsed
    for top, repeats, epochs in sizes:
        if _MARGIN * _seconds(session, best[:top] * repeats, epochs) <= left:
            break
    return plan_finals(session, top, repeats, epochs, short=True)


def _heat(session: Session, best: list[Trial], left: float) -> FinalPlan | None:
    """A short round. It ranks the best on all the data, times them, and leaves a first model."""
    slots = session.dispatcher.farm.state.slots
    if start := defender(session, best[0]):
        best = [start, *(trial for trial in best if trial.architecture != start.architecture)]
    best = best[: min(max(slots, 2), HEAT_TOP)]
    repeats = min(max(slots // len(best), 1), HEAT_REPEATS)
    scoring = _seconds(session, best * repeats, 0)
    epochs = _epochs_within(session, best * repeats, HEAT_SHARE * left + scoring)
    epochs = min(max(epochs, 2), MOST_EPOCHS // 8)
    if _seconds(session, best * repeats, epochs) > left / 2:
        return None
    plan = FinalPlan(_networks(best), repeats, epochs, session.trials, short=True, heat=True)
    return replace(plan, defender=start.architecture if start else None)


def _last_round(session: Session, ranked: list[Trial], left: float) -> FinalPlan:
    """One training on each slot for all the time, unless that is more epochs than can help."""
    slots = max(session.dispatcher.farm.state.slots, 1)
    ranked = ranked[: min(max(slots // 4, 1), LAST_TOP)]
    waves = max(int(left / (_seconds(session, ranked, MOST_EPOCHS // 2) + 1e-9)), 1)
    repeats = min(waves * max(slots // len(ranked), 1), LAST_REPEATS)
    epochs = max(_epochs_within(session, ranked * repeats, left), 1)
    plan = FinalPlan(_networks(ranked), repeats, epochs, session.trials, short=True)
    if _seconds(session, ranked * repeats, epochs) > left:
        return plan  # not one epoch fits, and less would be no model
    grace, waves = GRACE_SHARE * left, math.ceil(len(ranked) * repeats / slots)
    seconds = (left + grace / 2) / waves - _seconds(session, ranked, 0)
    return replace(plan, seconds=round(seconds, 3), duration=round(left, 3), grace=round(grace, 3))


def _networks(trials: Sequence[Trial]) -> tuple[Architecture, ...]:
    return tuple(trial.architecture for trial in trials)


def _seconds(session: Session, trainings: Sequence[Trial], epochs: int) -> float:
    recipe, slots = session.run.settings.recipe, session.dispatcher.farm.state.slots
    return makespan((final_training(trial, recipe).seconds(epochs) for trial in trainings), slots)


def _epochs_within(session: Session, trainings: Sequence[Trial], seconds: float) -> int:
    return sum(_seconds(session, trainings, n) <= seconds for n in range(1, MOST_EPOCHS + 1))


def _best(session: Session, count: int) -> list[Trial]:
    ledger = session.run.ledger
    if best := ledger.best(count):
        return best
    causes = [cause_in(trial.outcome.detail) for trial in ledger.trials("search")]
    raise InputError(
        f"no network has trained to the end{f' (the first: {causes[0]})' if causes else ''}; "
        f"see `{command('trials', session.run.folder.path)}`"
    )
