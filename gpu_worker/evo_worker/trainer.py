"""Train one job: the epochs, the scores and the outcome."""

import time
from collections.abc import Callable
from functools import lru_cache
from math import isfinite
from typing import Protocol

import safetensors.torch
import torch
from torch import Tensor

from evo_shared.job import Job, Outcome, Status, Trained
from evo_worker import hardware
from evo_worker.augment import AUGMENTED_SHARE, draw_warps, warp
from evo_worker.eager import EagerLearner
from evo_worker.fast import learner as fast
from evo_worker.network import Network
from evo_worker.resident import ResidentDataset
from evo_worker.schedules import SCHEDULES, Progress
from evo_worker.scoring import Diverged, class_weights, score

RESIDENT_DATASETS = 2
# Reading a loss makes the host wait for the card, so there it is read only now and then.
STEPS_PER_CHECK = {"cpu": 1, "cuda": 64}


class Learner(Protocol):
    """A network in training. Images come normalised."""

    def step(self, images: Tensor, labels: Tensor, rate: float) -> Tensor | float:
        """Step at this share of the learning rate, and return the loss without penalties."""

    def logits(self, images: Tensor) -> Tensor: ...

    def network(self) -> Network:
        """The plain float32 network, with the weights as they are now."""


class _Pruned(Exception):
    pass


class TorchTrainer:
    """Trains jobs on one device. `train` may be called from several threads at once."""

    def __init__(self, device: str) -> None:
        self._device = torch.device(device)
        hardware.prepare_process(self._device)
        self._bfloat16 = hardware.has_native_bfloat16(self._device)
        self._model_name = hardware.model_name(self._device)
        if self._device.type == "cpu":
            fast.compile_kernels(self._bfloat16)
        self._dataset = lru_cache(RESIDENT_DATASETS)(
            lambda digest, file: ResidentDataset(file, self._device)
        )

    @hardware.job_scope()
    def train(self, job: Job, dataset_file: str, beat: Callable[[], None]) -> Trained:
        try:
            return self._train(job, self._dataset(job.dataset, dataset_file), beat)
        except RuntimeError as error:
            if isinstance(error, torch.OutOfMemoryError) or "allocate memory" in str(error):
                raise MemoryError(str(error).partition("\n")[0]) from error
            raise

    def _learner(self, job: Job, labels: Tensor, generator: torch.Generator) -> Learner:
        network = Network.seeded(job.architecture, job.shape, generator)
        weights = class_weights(labels, job.shape.classes, job.metric)
        dropout_seed = int(torch.randint(2**62, (), generator=generator))
        if self._device.type == "cpu":
            return fast.FastLearner(network, weights, dropout_seed, self._bfloat16, job.weights)
        return EagerLearner(network, weights, dropout_seed, self._bfloat16)

    def _train(self, job: Job, data: ResidentDataset, beat: Callable[[], None]) -> Trained:
        if job.shape != data.shape:  # the kernels check no bounds
            raise ValueError(f"the job is for {job.shape}, but its dataset has {data.shape}")
        started = trained_at = time.perf_counter()
        generator = torch.Generator().manual_seed(job.seed)
        size = max(1, int(len(data.train.labels) * job.fraction))
        learner = self._learner(job, data.train.labels[:size], generator)
        losses: list[float] = []
        curve: list[float] = []
        test_error = test_predictions = weights = None
        bars = {rung.epoch: rung.bar for rung in job.rungs or ()}
        rung_errors: list[float] = []
        status: Status = "ok"
        detail, progress = "", Progress(job)
        try:
            for epoch in range(1, job.stop_epoch + 1):
                losses.append(_train_epoch(learner, job, data, size, progress, generator, beat))
                trained_at = time.perf_counter()
                if progress.done == 1:
                    break
                if epoch in bars:
                    rung_errors.append(score(learner.logits, job, data, data.glance, beat)[0])
                    if rung_errors[-1] > bars[epoch]:
                        raise _Pruned
                if job.weights and epoch < job.stop_epoch:
                    curve.append(score(learner.logits, job, data, data.validation, beat)[0])
            # What is reported beside a stored model must be what `predict` will reproduce.
            final = learner.network().eval() if job.test or job.weights else learner.logits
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
            device=self._model_name,
            precision="bfloat16" if self._bfloat16 else "float32",
            torch=str(torch.__version__),
            detail=detail,
            rung_errors=tuple(rung_errors),
        )
        return Trained(outcome, weights)


def _serialised(network: Network) -> bytes:
    state = {name: value.cpu().contiguous() for name, value in network.state_dict().items()}
    return safetensors.torch.save(state)


def _train_epoch(
    learner: Learner,
    job: Job,
    data: ResidentDataset,
    size: int,
    progress: Progress,
    generator: torch.Generator,
    beat: Callable[[], None],
) -> float:
    architecture, (images, labels) = job.architecture, data.train
    batch_size, schedule = architecture.batch_size, SCHEDULES[architecture.schedule]
    order = torch.randperm(size, generator=generator).to(images.device)
    if size > batch_size and any(conv.norm for conv in architecture.conv):
        order = order[: size - size % batch_size]  # a few leftover images have wild statistics
    warps = None
    if architecture.augmentation:
        warps = draw_warps(architecture.augmentation, job.shape, size, generator).to(images.device)
    batches = order.split(batch_size)  # type: ignore[no-untyped-call]
    steps_per_check = STEPS_PER_CHECK[images.device.type]
    total: Tensor | float = 0.0
    seen = 0
    for step, batch in enumerate(batches, 1):
        inputs = data.normalise(images.index_select(0, batch))
        done = progress.advance(len(batches))
        if warps is not None and done < AUGMENTED_SHARE:
            inputs = warp(inputs, warps.index_select(0, batch))
        total += learner.step(inputs, labels.index_select(0, batch), schedule(done)) * len(batch)
        if (step % steps_per_check == 0 or step == len(batches) or done == 1) and not isfinite(
            total
        ):
            raise Diverged("the loss stopped being finite")
        seen += len(batch)
        beat()
        if done == 1:
            break
    return float(total) / seen
