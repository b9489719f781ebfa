"""What a user asks of a run, with the preset's defaults for the rest."""

from typing import Any, Literal, NamedTuple

from msgspec import Struct

from evo_coordinator.presets import PRESETS
from evo_coordinator.run.pruning import rung_epochs
from evo_coordinator.store.records import PresetName, Recipe
from evo_optim import MAX_GENERATIONS
from evo_optim.algorithms import make_algorithm
from evo_optim.algorithms.base import generations_within
from evo_optim.own_code import is_own
from evo_shared.protocol.dataset import DatasetInfo
from evo_shared.protocol.job import Metric

PATIENCE = 30
UNEQUAL_RATIO = 1.5  # of the largest class to the smallest; MNIST has 1.26


class SearchPlan(NamedTuple):
    algorithm: str
    population: int
    schedule: int
    generations: int
    patience: int
    seconds: float | None


class Request(Struct, frozen=True):
    """The options of `start` that shape the search, already checked. None is the default."""

    source: str  # the dataset as the user named it
    command: str  # repeats the run
    preset: PresetName
    metric: Metric | Literal["auto"]
    algorithm: str | None
    parameters: dict[str, Any]
    gene_choices: dict[str, list[Any]]
    population: int | None
    generations: int | None
    patience: int | None
    evaluations: int | None
    seconds: float | None
    epochs: int | None
    fraction: float | None
    racing: bool | None
    starts: bool
    max_parameters: int
    max_flops: int
    seed: int
    finalize: bool

    def plan_search(self) -> SearchPlan:
        """A wrong algorithm, parameter or gene is refused here."""
        preset, seconds = PRESETS[self.preset], self.seconds
        name = preset.algorithm if self.algorithm is None else self.algorithm
        algorithm = make_algorithm(name, self.parameters)
        preset.space.narrowed(self.gene_choices)
        population = self.population or preset.population
        schedule = generations = preset.generations
        if self.generations is not None:
            schedule = generations = self.generations
        elif self.evaluations is not None:
            schedule = generations_within(self.evaluations, algorithm, population)
            # Nobody knows how many evaluations a generation of the user's own algorithm takes.
            generations = MAX_GENERATIONS if is_own(name) else min(schedule, MAX_GENERATIONS)
        elif preset.seconds:
            generations, seconds = MAX_GENERATIONS, seconds or preset.seconds
        patience = self.patience
        if patience is None:
            patience = 0 if self.evaluations else PATIENCE
        return SearchPlan(name, population, max(schedule, 1), generations, patience, seconds)

    def recipe(self, data: DatasetInfo, dataset_digest: str) -> Recipe:
        preset = PRESETS[self.preset]
        epochs, fraction = preset.trial_size(data.size("train"))
        epochs, fraction = self.epochs or epochs, self.fraction or fraction
        racing = preset.racing if self.racing is None else self.racing
        metric, rungs = self.metric_for(data), rung_epochs(epochs) if racing else ()
        return Recipe(dataset_digest, data, metric, epochs, fraction, self.seed, rungs)

    def metric_for(self, data: DatasetInfo) -> Metric:
        if self.metric != "auto":
            return self.metric
        counts = data.counts["train"]
        return "balanced" if max(counts) > UNEQUAL_RATIO * min(counts) else "error"
