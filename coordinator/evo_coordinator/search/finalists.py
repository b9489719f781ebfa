"""The second stage: the best networks, trained several times on the whole training split."""

from collections.abc import Iterable, Sequence
from contextlib import closing
from functools import partial
from itertools import product

from msgspec.structs import replace

from evo_coordinator.records import Finalist, FinalPlan, Finals, Trial
from evo_coordinator.search.scores import rank_finalists, score_model
from evo_coordinator.search.session import Session
from evo_shared.errors import InputError
from evo_shared.model import write_model


def finalize(session: Session, plan: FinalPlan, until: float | None) -> None:
    """Train what the plan still lacks, choose by validation error, and write the model."""
    run, recipe = session.run, session.run.settings.recipe
    session.stage, session.fills_time = "final", plan.heat
    # The fast preset's rounds keep to the clock, so one may end with less than the run had.
    earlier = run.finals if plan.short and run.settings.preset == "fast" else None
    session.save(plan=plan)
    repeats = {
        recipe.final_job(architecture, plan.epochs, repeat, plan.seconds): repeat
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
            late = until is not None and session.elapsed >= until + plan.grace
            if late and (earlier or any(t.outcome.status == "ok" for t in done.values())):
                break

    finalists = rank_finalists(plan, done.values())
    if earlier and not _improves(finalists, earlier):
        standing = replace(earlier.plan, searched=plan.searched, heat=False)
        session.save(finals=replace(earlier, plan=standing), plan=None)
        return
    trained = [done[job] for job in finalists[0].jobs if done[job].outcome.status == "ok"]
    if not trained:
        raise InputError(f"every finalist failed; see `evo-coord trials {run.folder.path} --final`")
    chosen = min(trained, key=lambda trial: (trial.outcome.error, trial.number))
    plan = replace(plan, epochs=min(trial.epochs for trial in trained))  # some may have hurried
    finals = Finals(plan, finalists, score_model(run, chosen))
    weights = run.folder.weights_file(chosen.job)
    replaced = run.finals
    if replaced and not replaced.plan.heat and replaced.model.job != chosen.job:
        session.wait_for_space(run.folder.keep_previous_model)
    session.wait_for_space(
        partial(write_model, run.folder.model, chosen.architecture, recipe.data, weights)
    )
    session.save(finals=finals, plan=None)


def _improves(finalists: Sequence[Finalist], earlier: Finals) -> bool:
    """Any model beats a heat's, whose error is the luckiest of several short trainings."""
    if not finalists or finalists[0].test is None:
        return False
    return earlier.plan.heat or finalists[0].validation.mean <= earlier.finalists[0].validation.mean


def _drop_beaten_weights(session: Session, repeats: Iterable[Trial]) -> None:
    """A repeat that an earlier one matches is never exported, whatever --repeats is asked for."""
    lowest = float("inf")
    for trial in sorted(repeats, key=lambda trial: trial.number):
        if trial.outcome.error is not None and trial.outcome.error < lowest:
            lowest = trial.outcome.error
        else:
            session.run.folder.weights_file(trial.job).unlink(missing_ok=True)
