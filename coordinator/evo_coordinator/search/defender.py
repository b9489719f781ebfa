"""The best starting network at its full size, which the search's winner has to beat.

Short trials on few images can favour networks that a long training on all of them does not.
"""

import math
from collections.abc import Sequence

from msgspec.structs import replace

from evo_coordinator.records import Finalist, Trial
from evo_coordinator.search.allowance import GROWING_GENERATIONS
from evo_coordinator.search.candidates import Candidates
from evo_coordinator.search.session import Session
from evo_coordinator.search.starts import starting_values
from evo_coordinator.work import image_seconds
from evo_shared.architecture import Architecture


def tried_starts(session: Session) -> list[Trial]:
    count = len(starting_values(session.run.settings.recipe.data))
    return [t for t in session.run.ledger.trials("search") if t.number < count and not t.generation]


def defender(session: Session, best: Trial) -> Trial | None:
    """It comes as the search's best trial, with the seconds that it would have taken."""
    candidates, shape = Candidates(session), session.run.settings.recipe.data.shape
    if (starts := candidates.problem.starts) is None:
        return None
    tried = tried_starts(session)
    scored = [(t.outcome.error, t.number) for t in tried if t.outcome.error is not None]
    if tried and not scored:
        return None
    place = min(scored)[1] if scored else 0  # a very short search ends before it gets to them
    [network] = candidates.decode(starts[[place]], GROWING_GENERATIONS)
    longer = image_seconds(network, shape) / image_seconds(best.architecture, shape)
    outcome = replace(best.outcome, seconds=longer * best.outcome.seconds)
    return replace(best, architecture=network, outcome=outcome)


def defended(
    finalists: Sequence[Finalist], network: Architecture | None, images: int
) -> list[Finalist]:
    """The defender leads, unless it is more than a standard error behind."""
    error = finalists[0].validation.mean
    bar = error + math.sqrt(error * (1 - error) / images)
    return sorted(finalists, key=lambda f: f.architecture != network or f.validation.mean > bar)
