"""What a run's ledger holds. These are the stored format: see FORMAT in `ledger`."""

from typing import Any, Literal, NamedTuple

from msgspec import UNSET, Struct, UnsetType, field

from evo_shared.protocol.dataset import DatasetInfo
from evo_shared.protocol.description import Limits
from evo_shared.protocol.job import (
    TRAINER_VERSION,
    Job,
    Metric,
    ModelDescription,
    Outcome,
    Rung,
    job_seed,
)
from evo_shared.record import Record

Stage = Literal["search", "final"]
PresetName = Literal["paper", "fast"]


class Recipe(Record, frozen=True):
    """Everything but the network that decides a search's job."""

    dataset: str  # the content hash
    data: DatasetInfo
    metric: Metric
    epochs: int
    fraction: float
    seed: int
    rungs: tuple[int, ...] = ()  # the epochs after which a training may be pruned

    def job(
        self, architecture: ModelDescription, rungs: tuple[Rung, ...] | UnsetType = UNSET
    ) -> Job:
        return self._job(architecture, self.epochs, self.fraction, 0, rungs=rungs)

    def final_job(
        self, architecture: ModelDescription, epochs: int, repeat: int, seconds: float | None = None
    ) -> Job:
        """Repeats count from 1, so that none reuses the seed with which the search chose it."""
        limit = seconds or UNSET
        return self._job(architecture, epochs, 1.0, repeat, weights=True, test=True, seconds=limit)

    def _job(
        self, architecture: ModelDescription, epochs: int, fraction: float, repeat: int, **more: Any
    ) -> Job:
        seed = job_seed(self.seed, architecture, repeat)
        data = self.dataset, self.data.shape
        return Job(architecture, *data, epochs, epochs, fraction, seed, self.metric, **more)


class Settings(Record, frozen=True):
    """What was fixed when the run began."""

    recipe: Recipe
    algorithm: str
    parameters: dict[str, Any]
    population: int
    schedule: int  # the number of generations on which the algorithm's schedules are laid out
    evaluations: int | None
    limits: Limits
    source: str  # the dataset as the user named it
    public: bool  # a public dataset, whose pictures may go into reports
    command: str  # repeats the run
    versions: dict[str, str]
    started: str
    trainer: int = TRAINER_VERSION
    preset: PresetName = "paper"
    genes: dict[str, list[Any]] = field(default_factory=dict)  # those that the user narrowed
    starts: bool = False


class FarmChoice(NamedTuple):
    broker: str | None  # never with its password
    workers: int | None
    device: str
    slots: int | None
    gpu_memory: float | None


class RunState(Struct, forbid_unknown_fields=True):
    """Where the run stands and where it stops. Times are seconds of running, over all resumes."""

    generations: int
    patience: int
    finalize: bool
    search_until: float | None = None
    until: float | None = None
    broker: str | None = None
    workers: int | None = None
    device: str = "auto"
    slots: int | None = None
    gpu_memory: float | None = None
    elapsed: float = 0.0
    generation: int = 0
    candidates: int = 0  # repeated networks included
    stopped_by: str | None = None  # set once the search has ended
    # What each of the fast preset's first generations may cost.
    cost_budgets: list[float] = field(default_factory=list, name="allowances")

    def use_farm(self, farm: FarmChoice) -> None:
        self.broker, self.workers, self.device, self.slots, self.gpu_memory = farm

    def grant_time(self, seconds: float | None, final_share: float) -> None:
        """So much more time from now on, or no limit."""
        self.until = self.search_until = None
        if seconds is not None:
            self.until = self.elapsed + seconds
            self.search_until = self.until - final_share * seconds * self.finalize


class Trial(Record, frozen=True):
    job: str
    stage: Stage
    number: int  # a search's candidate number, or a finalist's repeat
    generation: int | None
    architecture: ModelDescription
    epochs: int
    outcome: Outcome
    worker: str
    elapsed: float


class FinalPlan(Record, frozen=True):
    finalists: tuple[ModelDescription, ...]
    repeats: int
    epochs: int
    searched: int  # the number of search trials from which the finalists were chosen
    short: bool = False  # the stage that ends `start`, which keeps to its time limit
    preliminary: bool = field(default=False, name="heat")  # a longer round follows
    starting_network: ModelDescription | None = field(default=None, name="defender")
    seconds: float | None = None  # within which each training ends, by fewer epochs if it must
    duration: float = 0.0  # of the whole round, if it has `seconds`
    grace: float = 0.0  # seconds past the time limit for which its trainings are awaited


class Spread(Record, frozen=True):
    mean: float
    std: float | None  # of a sample, so a single repeat has none
    median: float
    minimum: float
    maximum: float


class Finalist(Record, frozen=True):
    architecture: ModelDescription
    jobs: tuple[str, ...]  # the repeats that finished, in order
    failed: int  # each of these counts as a validation error of 1
    validation: Spread
    test: Spread | None


class ModelScore(Record, frozen=True):
    """The model: the first finalist's repeat with the lowest validation error."""

    job: str
    repeat: int
    validation_error: float
    test_error: float
    test_interval: tuple[float, float]  # 95 %
    test_images: int
    class_errors: dict[str, float | None]  # None for a class without test images


class Finals(Record, frozen=True):
    plan: FinalPlan
    finalists: tuple[Finalist, ...]  # by mean validation error, the lowest first
    model: ModelScore
    sha256: str | None = None  # of the model's weights; evofarm 0.2 stored none
