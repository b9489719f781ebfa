"""What a run's ledger holds. These are the stored format: see FORMAT in `ledger`."""

from typing import Any, Literal

from msgspec import UNSET, Struct, UnsetType, field

from evo_shared.architecture import Architecture, Record
from evo_shared.cost import Limits
from evo_shared.dataset import DatasetInfo
from evo_shared.job import TRAINER_VERSION, Job, Metric, Outcome, Rung, job_seed

Stage = Literal["search", "final"]
Preset = Literal["paper", "fast"]


class Recipe(Record, frozen=True):
    """Everything but the network that decides a search's job."""

    dataset: str  # the content hash
    data: DatasetInfo
    metric: Metric
    epochs: int
    fraction: float
    seed: int
    rungs: tuple[int, ...] = ()  # the epochs after which a training may be pruned

    def job(self, architecture: Architecture, rungs: tuple[Rung, ...] | UnsetType = UNSET) -> Job:
        return self._job(architecture, self.epochs, self.fraction, 0, rungs=rungs)

    def final_job(
        self, architecture: Architecture, epochs: int, repeat: int, seconds: float | None = None
    ) -> Job:
        """Repeats count from 1, so that none reuses the seed with which the search chose it."""
        limit = seconds or UNSET
        return self._job(architecture, epochs, 1.0, repeat, weights=True, test=True, seconds=limit)

    def _job(
        self, architecture: Architecture, epochs: int, fraction: float, repeat: int, **more: Any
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
    preset: Preset = "paper"
    genes: dict[str, list[Any]] = field(default_factory=dict)  # those that the user narrowed
    starts: bool = False


class Course(Struct, forbid_unknown_fields=True):
    """Where the run stands and where it stops. Times are seconds of running, over all resumes."""

    generations: int
    patience: int
    finalize: bool
    search_until: float | None = None
    until: float | None = None
    broker: str | None = None  # never with its password
    workers: int | None = None
    device: str = "auto"
    slots: int | None = None
    gpu_memory: float | None = None
    elapsed: float = 0.0
    generation: int = 0
    candidates: int = 0  # repeated networks included
    stopped_by: str | None = None  # set once the search has ended
    allowances: list[float] = []  # what each of the fast preset's first generations may cost


class Trial(Record, frozen=True):
    job: str
    stage: Stage
    number: int  # a search's candidate number, or a finalist's repeat
    generation: int | None
    architecture: Architecture
    epochs: int
    outcome: Outcome
    worker: str
    elapsed: float


class FinalPlan(Record, frozen=True):
    finalists: tuple[Architecture, ...]
    repeats: int
    epochs: int
    searched: int  # the number of search trials from which the finalists were chosen
    short: bool = False  # the stage that ends `start`, which keeps to its time limit
    heat: bool = False  # a longer round follows
    defender: Architecture | None = None  # a heat's starting network, which wins a near tie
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
    architecture: Architecture
    jobs: tuple[str, ...]  # the repeats that finished, in order
    failed: int  # each of these counts as a validation error of 1
    validation: Spread
    test: Spread | None


class ModelScore(Record, frozen=True):
    """The exported model: the winner's repeat with the lowest validation error."""

    job: str
    repeat: int
    validation_error: float
    test_error: float
    test_interval: tuple[float, float]  # 95 %
    test_images: int
    class_errors: dict[str, float | None]  # None for a class without test images


class Finals(Record, frozen=True):
    plan: FinalPlan
    finalists: tuple[Finalist, ...]  # by mean validation error, so the winner is first
    model: ModelScore
    sha256: str | None = None  # of the model's weights; evofarm 0.2 stored none
