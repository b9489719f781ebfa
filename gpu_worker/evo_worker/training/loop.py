"""Train one job on an engine: the epochs, the scores and the outcome."""

import time

import safetensors.torch
import torch

from evo_shared.protocol.job import Job, Outcome, OutcomeStatus, Trained
from evo_worker.engines.base import Beat, Engine, Equip, Step, Stepper
from evo_worker.models.cnn import Network
from evo_worker.training.augment import AUGMENTED_SHARE, draw_warps
from evo_worker.training.resident import ResidentDataset
from evo_worker.training.schedules import SCHEDULES, Completion
from evo_worker.training.scoring import Diverged, class_weights, score


class _Pruned(Exception):
    pass


def train_job(engine: Engine, job: Job, data: ResidentDataset, beat: Beat) -> Trained:
    if job.shape != data.shape:  # the kernels check no bounds
        raise ValueError(f"the job is for {job.shape}, but its dataset has {data.shape}")
    with engine.admit(job, data, beat) as equip:
        return _train(engine, equip, job, data, beat)


def _train(engine: Engine, equip: Equip, job: Job, data: ResidentDataset, beat: Beat) -> Trained:
    started = trained_at = time.perf_counter()
    generator = torch.Generator().manual_seed(job.seed)
    size = max(1, int(len(data.train.labels) * job.fraction))
    stepper = equip(
        Network.seeded(job.architecture, job.shape, generator),
        class_weights(data.train.labels[:size], job.shape.classes, job.metric),
        int(torch.randint(2**62, (), generator=generator)),
    )
    learner = stepper.learner
    losses: list[float] = []
    curve: list[float] = []
    test_error = test_predictions = weights = None
    thresholds = {rung.epoch: rung.threshold for rung in job.rungs or ()}
    rung_errors: list[float] = []
    status: OutcomeStatus = "ok"
    detail, progress = "", Completion(job)
    try:
        for epoch in range(1, job.stop_epoch + 1):
            losses.append(_train_epoch(stepper, job, size, progress, generator, beat))
            trained_at = time.perf_counter()
            if progress.done == 1:
                break
            if epoch in thresholds:
                rung_errors.append(
                    score(learner.logits, job, data, data.validation_sample, beat)[0]
                )
                if rung_errors[-1] > thresholds[epoch]:
                    raise _Pruned
            if job.weights and epoch < job.stop_epoch:
                curve.append(score(learner.logits, job, data, data.validation, beat)[0])
        # What is reported beside a stored model must be what `predict` will reproduce.
        final = engine.in_float32(learner.network()) if job.test or job.weights else learner.logits
        curve.append(score(final, job, data, data.validation, beat)[0])
        if job.test:
            test_error, predicted = score(final, job, data, data.test, beat)
            test_predictions = predicted.cpu().numpy().astype("<u2").tobytes()
        if job.weights:
            weights = _serialised(learner.network())
    except _Pruned:
        status = "pruned"
    except Diverged as error:
        status, detail = "diverged", f"{error} in epoch {epoch}"
    outcome = Outcome(
        status=status,
        error=curve[-1] if status == "ok" else None,
        curve=tuple(curve),
        losses=tuple(losses),
        test_error=test_error,
        test_predictions=test_predictions,
        scoring_seconds=time.perf_counter() - trained_at,
        seconds=time.perf_counter() - started,
        device=engine.name,
        precision="bfloat16" if engine.bfloat16 else "float32",
        torch=str(torch.__version__),
        detail=detail,
        rung_errors=tuple(rung_errors),
    )
    return Trained(outcome, weights)


def _serialised(network: Network) -> bytes:
    state = {name: value.cpu().contiguous() for name, value in network.state_dict().items()}
    return safetensors.torch.save(state)


def _train_epoch(
    stepper: Stepper,
    job: Job,
    size: int,
    progress: Completion,
    generator: torch.Generator,
    beat: Beat,
) -> float:
    architecture = job.architecture
    batch_size, schedule = architecture.batch_size, SCHEDULES[architecture.schedule]
    order = torch.randperm(size, generator=generator)
    if size > batch_size and any(conv.norm for conv in architecture.conv):
        order = order[: size - size % batch_size]  # a few leftover images have wild statistics
    warps = None
    if architecture.augmentation:
        warps = draw_warps(architecture.augmentation, job.shape, size, generator)
    stepper.begin_epoch(order, warps)
    used, seen = len(order), 0
    starts = range(0, used, batch_size)
    for start in starts:
        done, seen = progress.advance(len(starts)), min(start + batch_size, used)
        warped = warps is not None and done < AUGMENTED_SHARE
        stepper.add(Step(start, seen - start, schedule(done), warped))
        beat()
        if done == 1:
            break
    return stepper.end_epoch() / seen
