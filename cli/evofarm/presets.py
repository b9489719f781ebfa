"""What each preset makes of the options that were not given."""

from typing import NamedTuple

from evo_coordinator.algorithms import make_algorithm
from evo_coordinator.algorithms.base import generations_within
from evo_coordinator.own_code import is_own
from evo_coordinator.search.spaces import SPACES
from evofarm.options import MAX_GENERATIONS, Options

PUBLISHED_GENERATIONS, PUBLISHED_PATIENCE = 100, 30
FAST_SECONDS = 600.0
FAST_SCHEDULE = 10  # about as many generations as its time holds
# A few images for many epochs overfit as the final training does, so they reward augmentation.
FAST_IMAGES, FAST_EPOCHS = 5000, 8
FAST_LEAST_SEEN, FAST_MOST_EPOCHS = 10_000, 30


class Defaults(NamedTuple):
    algorithm: str
    population: int
    racing: bool
    final_share: float  # of --time


PRESETS = {
    "paper": Defaults("mbo-abcfe", 50, racing=False, final_share=0.2),
    "fast": Defaults("ga", 8, racing=True, final_share=0.68),
}


class Search(NamedTuple):
    algorithm: str
    population: int
    schedule: int
    generations: int
    patience: int
    seconds: float | None


def settle_search(options: Options) -> Search:
    """A wrong algorithm, parameter or gene is refused here, before any data is read."""
    defaults, seconds = PRESETS[options.preset], options.seconds
    name = defaults.algorithm if options.algorithm is None else options.algorithm
    algorithm = make_algorithm(name, options.parameters)
    SPACES[options.preset].narrowed(options.gene_choices)
    population = options.population or defaults.population
    if options.generations is not None:
        schedule = generations = options.generations
    elif options.evaluations is not None:
        schedule = generations_within(options.evaluations, algorithm, population)
        # Nobody knows how many evaluations a generation of the user's own algorithm takes.
        generations = MAX_GENERATIONS if is_own(name) else min(schedule, MAX_GENERATIONS)
    elif options.preset == "fast":
        schedule, generations, seconds = FAST_SCHEDULE, MAX_GENERATIONS, seconds or FAST_SECONDS
    else:
        schedule = generations = PUBLISHED_GENERATIONS
    patience = options.patience
    if patience is None:
        patience = 0 if options.evaluations else PUBLISHED_PATIENCE
    return Search(name, population, max(schedule, 1), generations, patience, seconds)


def trial_size(options: Options, images: int) -> tuple[int, float]:
    """A candidate's epochs, and the part of the training images that it sees."""
    epochs, fraction = 5, 0.5
    if options.preset == "fast":
        epochs = min(max(FAST_EPOCHS, FAST_LEAST_SEEN // images), FAST_MOST_EPOCHS)
        fraction = min(FAST_IMAGES / images, 1.0)
    return options.epochs or epochs, options.fraction or fraction
