"""How costly a network the fast preset lets each generation have, in reference seconds an image.

The first generation is cheap, and the allowance grows to what the final stage can train properly.
Only the farm's measured speed comes from the clock. The course keeps each allowance for the replay.
"""

import math

from evo_coordinator.search.session import Session
from evo_coordinator.search.timing import seconds_per_image
from evo_coordinator.work import image_seconds

GROWING_GENERATIONS = 5
FIRST_SHARE = 1 / 8
FINAL_EPOCHS, FINAL_TRIALS = 24, 20  # a final training is at least so many of each
FINAL_TIME = 0.55  # the share of the run's time that it may take
NOMINAL_SECONDS = 600  # stands in for a run without a time limit
_SMALLEST_USEFUL = 7e-8  # for each pixel; below this a network gets worse but hardly cheaper


def allowance(session: Session, generation: int, least: float, most: float) -> float:
    """Below `least`, fewer epochs do more good than a smaller network. Data repays up to `most`."""
    decided, settings = session.course.allowances, session.run.settings
    growing = min(GROWING_GENERATIONS, settings.schedule)
    generation = min(generation, growing)
    if generation < len(decided):
        return decided[generation]
    recipe, until = settings.recipe, session.course.until
    images = recipe.data.size("train")
    images *= max(FINAL_EPOCHS, round(FINAL_TRIALS * recipe.epochs * recipe.fraction))
    seconds = NOMINAL_SECONDS if until is None else until * _speed(session)
    last = min(max(FINAL_TIME * seconds / images, least), most)
    smallest = _SMALLEST_USEFUL * recipe.data.shape.height * recipe.data.shape.width
    first = min(max(FIRST_SHARE * last, smallest, least), last)
    allowed = float(f"{first * (last / first) ** (generation / growing):.3g}")
    if generation == len(decided):
        decided.append(allowed)
    return allowed


def _speed(session: Session) -> float:
    """Against the reference core, in whole doublings, so that like machines decide alike."""
    recipe, best = session.run.settings.recipe, session.run.ledger.best(4)
    expected = sum(image_seconds(trial.architecture, recipe.data.shape) for trial in best)
    measured = sum(seconds_per_image(trial, recipe) for trial in best)
    return 2.0 ** int(math.log2(expected / measured)) if measured else 1.0
