"""A job for a trainer, and what comes of it."""

import hashlib
from collections.abc import Callable
from typing import Annotated, Literal, NamedTuple, Protocol

import msgspec
from msgspec import UNSET, Meta, UnsetType, field

from evo_shared.protocol.architecture import Architecture, ConvLayer, HiddenLayer
from evo_shared.protocol.description import Shape
from evo_shared.record import Record

# Raise this whenever the same job would give another result, so that no search mixes the two.
TRAINER_VERSION = 1
RUNG_IMAGES = 1000  # of the validation split, on which a rung is scored

ModelDescription = Architecture  # the union of every kind of `Description`
Digest = Annotated[str, Meta(pattern=r"\A[0-9a-f]{64}\Z")]
Epochs = Annotated[int, Meta(ge=1, le=10_000)]
Fraction = Annotated[float, Meta(gt=0, le=1)]
Share = Annotated[float, Meta(ge=0, le=1)]
# "balanced" weighs every class alike, in the loss and in the error.
Metric = Literal["error", "balanced"]
OutcomeStatus = Literal["ok", "pruned", "diverged", "too-large", "crashed", "out-of-memory", "hung"]


def digest(value: object) -> str:
    """The SHA-256 of a value's JSON."""
    return hashlib.sha256(msgspec.json.encode(value)).hexdigest()


def job_seed(run_seed: int, architecture: ModelDescription, repeat: int) -> int:
    """Equal networks get equal seeds, wherever and whenever a search meets them."""
    return int(digest((run_seed, architecture, repeat))[:12], 16)


class Rung(Record, frozen=True):
    """A training goes on past this epoch only if its error is no higher than the threshold."""

    epoch: Epochs
    threshold: Share = field(name="bar")  # the stored name is part of job ids


class Job(Record, frozen=True):
    """Everything that decides a training's result. It is plain JSON, whose hash is its identity.

    A run's recipe makes one for each candidate, and a farm tries it until it has an `Outcome`. The
    ledger keeps that under the job's id, so an equal job never trains again.
    """

    architecture: ModelDescription
    dataset: Digest
    shape: Shape
    epochs: Epochs
    stop_epoch: Epochs
    fraction: Fraction  # the first part of the training split, whose order is fixed
    seed: Annotated[int, Meta(ge=0, lt=2**48)]
    metric: Metric = "error"
    weights: bool = False
    test: bool = False
    trainer: int = TRAINER_VERSION
    # While unset, these are no part of the hash.
    rungs: tuple[Rung, ...] | UnsetType = UNSET
    seconds: Annotated[float, Meta(gt=0)] | UnsetType = UNSET  # a late one hurries to end by then

    def __post_init__(self) -> None:
        if self.stop_epoch > self.epochs:
            raise ValueError("stop_epoch lies past the schedule's end")

    @property
    def id(self) -> str:
        return digest(self)


_CONTROL = Architecture(
    (ConvLayer(2, 2, "relu", 9),), (HiddenLayer("dense", 8, "relu", "none", 0.0),), 25, "sgd", 1e-5
)


def control_job(like: Job) -> Job:
    """A tiny job on the same data. A worker that fails this one too is itself at fault."""
    return Job(_CONTROL, like.dataset, like.shape, epochs=1, stop_epoch=1, fraction=0.01, seed=0)


class Outcome(Record, frozen=True, omit_defaults=True):
    """A score with its learning curve, a pruned training, or a named failure of the candidate."""

    status: OutcomeStatus
    error: Share | None = None  # on the validation split, by the job's metric
    curve: tuple[Share, ...] = ()  # validation error after each of the last len(curve) epochs
    losses: tuple[float, ...] = ()  # mean training loss of each epoch, without penalties
    test_error: Share | None = None
    test_predictions: bytes | None = None  # a little-endian uint16 per test image
    seconds: Annotated[float, Meta(ge=0)] = 0.0
    device: str = ""  # the model of the CPU or GPU
    precision: str = ""
    torch: str = ""
    detail: str = ""  # why it failed
    rung_errors: tuple[Share, ...] = ()  # at each rung reached, on a sample of the validation split
    scoring_seconds: Annotated[float, Meta(ge=0)] = 0.0  # of `seconds`, those after the last epoch

    def __post_init__(self) -> None:
        if (self.status == "ok") != (self.error is not None):
            raise ValueError("an outcome has an error exactly when its status is ok")
        if self.status == "pruned" and not self.rung_errors:
            raise ValueError("a pruned outcome has the error at which it was pruned")

    @property
    def last_error(self) -> float | None:
        """Where the training ended, be that at a rung."""
        return self.rung_errors[-1] if self.status == "pruned" else self.error


class Trained(NamedTuple):
    outcome: Outcome
    weights: bytes | None = None  # safetensors, when the job asked for them


class Trainer(Protocol):
    """What a training process runs. It is built once per process."""

    def __init__(self, device: str, memory: int | None, graphs: bool, slots: int) -> None:
        """A GPU is held to `memory` bytes, and checked with CUDA graphs and `slots` as given."""

    def train(self, job: Job, dataset_file: str, beat: Callable[[], None]) -> Trained:
        """Train, calling `beat` after every step and validation batch.

        `beat` may raise to cancel the job. Running out of memory raises MemoryError.
        Several threads may call this at once, and none may change another's result.
        """
