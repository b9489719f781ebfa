"""A network's error on a split."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from evo_shared.protocol.job import Job, Metric
from evo_worker.training.resident import ResidentDataset, ResidentSplit

SCORING_IMAGES = {"cpu": 200, "cuda": 2000}
SCORING_ACTIVATIONS = 1 << 25


class Diverged(Exception):
    pass


def finite_loss(loss: Tensor | float) -> float:
    if not math.isfinite(value := float(loss)):
        raise Diverged("the loss stopped being finite")
    return value


def scoring_batch(job: Job, device_type: str) -> int:
    fitting = SCORING_ACTIVATIONS // job.architecture.cost(job.shape).activations
    return max(1, min(fitting, SCORING_IMAGES[device_type]))


def class_weights(labels: Tensor, classes: int, metric: Metric) -> Tensor:
    """What one image of each class counts for. Only the ratios matter."""
    counts = torch.bincount(labels, minlength=classes).clamp(min=1)
    return 1 / counts if metric == "balanced" else torch.ones(classes, device=labels.device)


@torch.no_grad()
def score(
    logits_of: Callable[[Tensor], Tensor],
    job: Job,
    data: ResidentDataset,
    split: ResidentSplit,
    beat: Callable[[], None],
) -> tuple[float, Tensor]:
    """A split's error by the job's metric, and the class predicted for each image."""
    size = scoring_batch(job, split.images.device.type)
    predictions, finite = [], []
    for start in range(0, len(split.labels), size):
        logits = logits_of(data.normalise(split.images[start : start + size]))
        predictions.append(logits.argmax(1))
        finite.append(logits.isfinite().all())
        beat()
    if not torch.stack(finite).all():
        raise Diverged("the logits stopped being finite")
    predicted = torch.cat(predictions)
    counts = torch.bincount(split.labels).double()
    wrong = torch.bincount(split.labels[predicted != split.labels], minlength=len(counts))
    if job.metric == "balanced":
        return float((wrong / counts).nanmean()), predicted
    return float(wrong.sum() / counts.sum()), predicted
