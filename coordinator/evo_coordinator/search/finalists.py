"""The second stage: the best networks, trained several times on the whole training split."""

from collections.abc import Iterable
from contextlib import closing
from functools import partial
from itertools import product

from evo_coordinator.farm.pace import makespan
from evo_coordinator.records import FinalPlan, Finals, Trial
from evo_coordinator.search.scores import rank_finalists, score_model
from evo_coordinator.search.session import Session
from evo_shared.dataset import SPLITS
from evo_shared.errors import InputError
from evo_shared.model import write_model

SHORT_TOP = SHORT_REPEATS = 3
# What scoring an image costs, in images trained on. The last one takes no fast path.
_SCORING, _LAST_SCORING = 0.35, 4.0
_MARGIN = 1.15  # for slower repeats and the transfer of weights


def plan_finals(session: Session, top: int, repeats: int, epochs: int, *, short: bool) -> FinalPlan:
    finalists = tuple(trial.architecture for trial in _best(session, top))
    return FinalPlan(finalists, repeats, epochs, session.trials, short)


def plan_short_finals(session: Session, until: float | None) -> FinalPlan:
    """The stage that ends `start`: twice the search's epochs, or as much as fits in the time."""
    recipe = session.run.settings.recipe
    most = 2 * recipe.epochs
    if until is None:
        return plan_finals(session, SHORT_TOP, SHORT_REPEATS, most, short=True)
    train, validation, test = map(recipe.data.size, SPLITS)
    searched = recipe.epochs * train * recipe.fraction + _SCORING * validation
    image_seconds = [trial.outcome.seconds / searched for trial in _best(session, SHORT_TOP)]
    # Finalists are given up first, then epochs down to the search's own amount of training,
    # and only then the second repeat, without which there is no spread.
    enough = max(1, round(recipe.epochs * recipe.fraction))
    sizes = [(SHORT_TOP, SHORT_REPEATS, most), (SHORT_TOP, 2, most), (2, 2, most), (1, 3, most)]
    sizes += [(1, 2, epochs) for epochs in range(most, enough - 1, -1)]
    sizes += [(1, 1, epochs) for epochs in range(most, 0, -1)]
    slots, left = session.dispatcher.farm.state.slots, until - session.elapsed
    for top, repeats, epochs in sizes:
        images = epochs * (train + _SCORING * validation) + _LAST_SCORING * (validation + test)
        if _MARGIN * images * makespan(image_seconds[:top] * repeats, slots) <= left:
            break
    return plan_finals(session, top, repeats, epochs, short=True)


def finalize(session: Session, plan: FinalPlan, until: float | None) -> Finals:
    """Train what the plan still lacks, choose by validation error, and write the model."""
    run, recipe = session.run, session.run.settings.recipe
    session.stage = "final"
    session.save(plan=plan)
    repeats = {
        recipe.final_job(architecture, plan.epochs, repeat): repeat
        for repeat, architecture in product(range(1, plan.repeats + 1), plan.finalists)
    }
    done = run.ledger.find(job.id for job in repeats)
    missing = {job: repeat for job, repeat in repeats.items() if job.id not in done}
    with closing(session.train(missing, until)) as groups:
        for trials in groups:
            done |= {trial.job: trial for trial in trials}
            for trial in trials:
                peers = [t for t in done.values() if t.architecture == trial.architecture]
                _drop_beaten_weights(session, peers)
            late = until is not None and session.elapsed >= until
            if late and any(trial.outcome.status == "ok" for trial in done.values()):
                break

    finalists = rank_finalists(plan, done.values())
    trained = [done[job] for job in finalists[0].jobs if done[job].outcome.status == "ok"]
    if not trained:
        raise InputError(f"every finalist failed; see `evo-coord trials {run.folder.path} --final`")
    chosen = min(trained, key=lambda trial: (trial.outcome.error, trial.number))
    finals = Finals(plan, finalists, score_model(run, chosen))
    weights = run.folder.weights_file(chosen.job)
    session.wait_for_space(
        partial(write_model, run.folder.model, chosen.architecture, recipe.data, weights)
    )
    session.save(finals=finals, plan=None)
    return finals


def _best(session: Session, count: int) -> list[Trial]:
    best = session.run.ledger.best(count)
    if not best:
        path = session.run.folder.path
        raise InputError(f"no network has trained to the end; see `evo-coord trials {path}`")
    return best


def _drop_beaten_weights(session: Session, repeats: Iterable[Trial]) -> None:
    """A repeat that an earlier one matches is never exported, whatever --repeats is asked for."""
    lowest = float("inf")
    for trial in sorted(repeats, key=lambda trial: trial.number):
        if trial.outcome.error is not None and trial.outcome.error < lowest:
            lowest = trial.outcome.error
        else:
            session.run.folder.weights_file(trial.job).unlink(missing_ok=True)
