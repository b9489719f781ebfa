"""The second stage: the best networks, trained several times on the whole training split."""

import logging
from collections.abc import Iterable, Sequence
from contextlib import closing, suppress
from functools import partial
from itertools import product

from msgspec.structs import replace

from evo_coordinator.run.coordinator import Coordinator
from evo_coordinator.scores import rank_finalists, score_model
from evo_coordinator.store import models
from evo_coordinator.store.folder import OpenRun
from evo_coordinator.store.ledger import weights_record
from evo_coordinator.store.records import Finalist, FinalPlan, Finals, Trial
from evo_coordinator.words import command
from evo_shared.errors import DamagedFileError, InputError
from evo_shared.model import WEIGHTS_FILE, Model, read_weights

log = logging.getLogger(__name__)


def train_round(coordinator: Coordinator, plan: FinalPlan, until: float | None) -> None:
    """Train what the plan still lacks, choose by validation error, and write the model."""
    run, recipe = coordinator.run, coordinator.run.settings.recipe
    coordinator.round, recorder = plan, coordinator.recorder
    # A round that keeps to the clock may end with less than the run had.
    earlier = run.finals if plan.short and coordinator.preset.fills_time else None
    if earlier and not models.intact_model(run, earlier):
        earlier = None
    recorder.save(plan=plan)
    repeats = {
        recipe.final_job(architecture, plan.epochs, repeat, plan.seconds): repeat
        for repeat, architecture in product(range(1, plan.repeats + 1), plan.finalists)
    }
    done = run.ledger.find(job.id for job in repeats)
    missing = {job: repeat for job, repeat in repeats.items() if job.id not in done}
    with closing(coordinator.train(missing, until)) as groups:
        for trials in groups:
            done |= {trial.job: trial for trial in trials}
            for trial in trials:
                peers = [t for t in done.values() if t.architecture == trial.architecture]
                _drop_beaten_weights(run, peers)
            late = until is not None and coordinator.clock.elapsed >= until + plan.grace
            if late and (earlier or any(t.outcome.status == "ok" for t in done.values())):
                break

    untried = {job.id: job for job in repeats}
    while True:  # a repeat that is trained again may score otherwise, and so change the choice
        finalists = rank_finalists(plan, done.values())
        if earlier and not _improves(finalists, earlier):
            standing = replace(earlier.plan, searched=plan.searched, preliminary=False)
            recorder.save(finals=replace(earlier, plan=standing), next_finals=None, plan=None)
            return
        trained = [done[job] for job in finalists[0].jobs if done[job].outcome.status == "ok"]
        if not trained:
            listing = command("trials", run.folder.path, "--final")
            raise InputError(f"every finalist failed; see `{listing}`")
        chosen = min(trained, key=lambda trial: (trial.outcome.error, trial.number))
        try:
            model = Model.of(chosen.architecture, recipe.data, _weights(run, chosen.job))
            break
        except DamagedFileError as error:
            if (again := untried.pop(chosen.job, None)) is None:
                raise
            log.warning("%s. It is trained again.", error)
            with closing(coordinator.train({again: chosen.number}, None)) as groups:
                done |= {trial.job: trial for trials in groups for trial in trials}

    plan = replace(plan, epochs=min(trial.epochs for trial in trained))  # some may have hurried
    finals = Finals(plan, finalists, score_model(run, chosen), model.card.sha256)
    recorder.wait_for_space(partial(models.install, run, finals, model))
    digest = {weights_record(chosen.job): finals.sha256}  # a trial of evofarm 0.2 has none yet
    recorder.save(finals=finals, next_finals=None, plan=None, **digest)


def _weights(run: OpenRun, job: str) -> bytes:
    """A final trial's weights, from any intact copy."""
    digest, finals = run.ledger.weights_digest(job), run.finals
    if digest:
        for folder in run.folder.model, run.folder.previous_model:
            with suppress(DamagedFileError):
                return read_weights(folder / WEIGHTS_FILE, digest)
    elif finals and finals.model.job == job and (model := models.intact_model(run, finals)):
        return model.weights
    return read_weights(run.folder.weights_file(job), digest)


def _improves(finalists: Sequence[Finalist], earlier: Finals) -> bool:
    """Any model beats a preliminary one, which is the luckiest of several short trainings."""
    if not finalists or finalists[0].test is None:
        return False
    return (
        earlier.plan.preliminary
        or finalists[0].validation.mean <= earlier.finalists[0].validation.mean
    )


def _drop_beaten_weights(run: OpenRun, repeats: Iterable[Trial]) -> None:
    """A repeat that an earlier one matches is never exported, whatever --repeats is asked for."""
    lowest = float("inf")
    for trial in sorted(repeats, key=lambda trial: trial.number):
        if trial.outcome.error is not None and trial.outcome.error < lowest:
            lowest = trial.outcome.error
        else:
            run.folder.weights_file(trial.job).unlink(missing_ok=True)
