"""How costly a network each generation may have, in reference seconds an image.

The first generation is cheap, and the budget grows to what the final stage can train properly.
Only the farm's measured speed comes from the clock. The run keeps each budget for the replay.
"""

import math

import numpy as np
from numpy.typing import NDArray

from evo_coordinator.durations import seconds_per_image
from evo_coordinator.presets.fast.space import WIDE
from evo_coordinator.presets.fast.starts import starting_values, thinnest
from evo_coordinator.store.folder import OpenRun
from evo_shared.protocol.job import ModelDescription

GROWING_GENERATIONS = 5
FIRST_SHARE = 1 / 8
FINAL_EPOCHS, FINAL_TRIALS = 24, 20  # a final training is at least so many of each
FINAL_TIME = 0.55  # the share of the run's time that it may take
NOMINAL_SECONDS = 600  # stands in for a run without a time limit
SMALLEST, LARGEST = 1.01, 2  # times the cost of a starting network at its thinnest, and at its full
_SMALLEST_USEFUL = 7e-8  # for each pixel; below this a network gets worse but hardly cheaper


def decode(run: OpenRun, points: NDArray[np.float64], generation: int) -> list[ModelDescription]:
    """Each point's network, shrunk to the generation's budget and the size limits."""
    shape, limits = run.settings.recipe.data.shape, run.settings.limits
    allowed = cost_budget(run, generation)

    def fits(network: ModelDescription) -> bool:
        return network.image_seconds(shape) <= allowed and not limits.excess(network, shape)

    return WIDE.narrowed(run.settings.genes).decode(points, fits)


def cost_budget(run: OpenRun, generation: int) -> float:
    decided, growing = run.state.cost_budgets, min(GROWING_GENERATIONS, run.settings.schedule)
    generation = min(generation, growing)
    if generation < len(decided):
        return decided[generation]
    recipe, until = run.settings.recipe, run.state.until
    shape, start = recipe.data.shape, starting_values(recipe.data)[0]
    # Below `least`, fewer epochs do more good than a smaller network. Data repays up to `most`.
    least = SMALLEST * WIDE.build(thinnest(start)).image_seconds(shape)
    most = LARGEST * WIDE.build(start).image_seconds(shape)
    images = recipe.data.size("train")
    images *= max(FINAL_EPOCHS, round(FINAL_TRIALS * recipe.epochs * recipe.fraction))
    seconds = NOMINAL_SECONDS if until is None else until * _speed(run)
    last = min(max(FINAL_TIME * seconds / images, least), most)
    first = min(max(FIRST_SHARE * last, _SMALLEST_USEFUL * shape.height * shape.width, least), last)
    allowed = float(f"{first * (last / first) ** (generation / growing):.3g}")
    if generation == len(decided):
        decided.append(allowed)
    return allowed


def _speed(run: OpenRun) -> float:
    """Against the reference core, in whole doublings, so that like machines decide alike."""
    recipe, best = run.settings.recipe, run.ledger.best(4)
    expected = sum(trial.architecture.image_seconds(recipe.data.shape) for trial in best)
    measured = sum(seconds_per_image(trial, recipe) for trial in best)
    return 2.0 ** int(math.log2(expected / measured)) if measured else 1.0
