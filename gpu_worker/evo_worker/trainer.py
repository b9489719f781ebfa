"""Train one job: the epochs, the scores and the outcome."""

import math
import time
from collections.abc import Callable
from functools import lru_cache
from typing import Protocol

import safetensors.torch
import torch
from torch import Tensor

from evo_shared.cost import network_cost
from evo_shared.job import Job, Metric, Outcome, Trained
from evo_worker import hardware
from evo_worker.eager import EagerLearner
from evo_worker.fast import learner as fast
from evo_worker.network import Network
from evo_worker.resident import ResidentDataset, ResidentSplit

RESIDENT_DATASETS = 2
# Reading a loss makes the host wait for the card, so there it is read only now and then.
STEPS_PER_CHECK = {"cpu": 1, "cuda": 64}
SCORING_IMAGES = {"cpu": 200, "cuda": 2000}
SCORING_ACTIVATIONS = 1 << 25


class Learner(Protocol):
    """A network in training. Images come normalised."""

    def step(self, images: Tensor, labels: Tensor) -> Tensor | float:
        """Update the weights, and return the batch's loss without penalties."""

    def logits(self, images: Tensor) -> Tensor: ...

    def network(self) -> Network:
        """The plain float32 network, with the weights as they are now."""


class _Diverged(Exception):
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
        if self._device.type == "cpu" and fast.suits(job.architecture):
            return fast.FastLearner(network, weights, dropout_seed, self._bfloat16, job.weights)
        return EagerLearner(network, weights, dropout_seed, self._bfloat16)

    def _train(self, job: Job, data: ResidentDataset, beat: Callable[[], None]) -> Trained:
        if job.shape != data.shape:  # the kernels check no bounds
            raise ValueError(f"the job is for {job.shape}, but its dataset has {data.shape}")
        started = time.perf_counter()
        generator = torch.Generator().manual_seed(job.seed)
        size = max(1, int(len(data.train.labels) * job.fraction))
        learner = self._learner(job, data.train.labels[:size], generator)
        losses: list[float] = []
        curve: list[float] = []
        test_error = test_predictions = weights = None
        detail = ""
        try:
            for epoch in range(1, job.stop_epoch + 1):
                order = torch.randperm(size, generator=generator).to(self._device)
                losses.append(_train_epoch(learner, job, data, order, beat))
                if job.weights and epoch < job.stop_epoch:
                    curve.append(_score(learner.logits, job, data, data.validation, beat)[0])
            # What is reported beside a stored model must be what `predict` will reproduce.
            final = learner.network().eval() if job.test or job.weights else learner.logits
            curve.append(_score(final, job, data, data.validation, beat)[0])
            if job.test:
                test_error, predicted = _score(final, job, data, data.test, beat)
                test_predictions = predicted.cpu().numpy().astype("<u2").tobytes()
            if job.weights:
                weights = _serialised(learner.network())
        except _Diverged as error:
            detail = f"{error} in epoch {epoch}"
        outcome = Outcome(
            status="diverged" if detail else "ok",
            error=None if detail else curve[-1],
            curve=tuple(curve),
            losses=tuple(losses),
            test_error=test_error,
            test_predictions=test_predictions,
            seconds=time.perf_counter() - started,
            device=self._model_name,
            precision="bfloat16" if self._bfloat16 else "float32",
            torch=str(torch.__version__),
            detail=detail,
        )
        return Trained(outcome, weights)


def class_weights(labels: Tensor, classes: int, metric: Metric) -> Tensor:
    """What one image of each class counts for. Only the ratios matter."""
    counts = torch.bincount(labels, minlength=classes).clamp(min=1)
    return 1 / counts if metric == "balanced" else torch.ones(classes, device=labels.device)


def _serialised(network: Network) -> bytes:
    state = {name: value.cpu().contiguous() for name, value in network.state_dict().items()}
    return safetensors.torch.save(state)


def _train_epoch(
    learner: Learner, job: Job, data: ResidentDataset, order: Tensor, beat: Callable[[], None]
) -> float:
    batches = order.split(job.architecture.batch_size)  # type: ignore[no-untyped-call]
    steps_per_check = STEPS_PER_CHECK[order.device.type]
    images, labels = data.train
    total: Tensor | float = 0.0
    for step, batch in enumerate(batches, 1):
        inputs = data.normalise(images.index_select(0, batch))
        total += learner.step(inputs, labels.index_select(0, batch)) * batch.shape[0]
        if (step % steps_per_check == 0 or step == len(batches)) and not math.isfinite(total):
            raise _Diverged("the loss stopped being finite")
        beat()
    return float(total) / len(order)


@torch.no_grad()
def _score(
    logits_of: Callable[[Tensor], Tensor],
    job: Job,
    data: ResidentDataset,
    split: ResidentSplit,
    beat: Callable[[], None],
) -> tuple[float, Tensor]:
    """A split's error by the job's metric, and the class predicted for each image."""
    fitting = SCORING_ACTIVATIONS // network_cost(job.architecture, job.shape).activations
    size = max(1, min(fitting, SCORING_IMAGES[split.images.device.type]))
    predictions, finite = [], []
    for start in range(0, len(split.labels), size):
        logits = logits_of(data.normalise(split.images[start : start + size]))
        predictions.append(logits.argmax(1))
        finite.append(logits.isfinite().all())
        beat()
    if not torch.stack(finite).all():
        raise _Diverged("the logits stopped being finite")
    predicted = torch.cat(predictions)
    counts = torch.bincount(split.labels).double()
    wrong = torch.bincount(split.labels[predicted != split.labels], minlength=len(counts))
    if job.metric == "balanced":
        return float((wrong / counts).nanmean()), predicted
    return float(wrong.sum() / counts.sum()), predicted
