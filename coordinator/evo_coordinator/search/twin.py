"""The best network's more augmented twin.

A short trial undervalues augmentation, so a search drifts towards less than a long training wants.
The starting networks showed which changes suit the data, and the twin has those back.
"""

import math
from collections.abc import Sequence
from typing import get_args

from msgspec.structs import replace

from evo_coordinator.folder import OpenRun
from evo_coordinator.records import Finalist, Trial
from evo_coordinator.search.starts import STARTS
from evo_shared.architecture import Architecture, Augmentation, Flip

HARMLESS = 1.1  # times the lowest error, plus a standard error, in the short first round


def with_twin(run: OpenRun, best: list[Trial]) -> list[Trial]:
    """The twin follows the best network, and borrows its trial for the timing."""
    starts = [t for t in run.ledger.trials("search")[:STARTS] if t.outcome.error is not None]
    if not (run.settings.starts and starts):
        return best
    start = min(starts, key=lambda trial: trial.outcome.error or 0.0)
    twin = _augmented(best[0].architecture, start.architecture)
    if twin == best[0].architecture:
        return best
    others = [trial for trial in best[1:] if trial.architecture != twin]
    return [best[0], replace(best[0], architecture=twin), *others]


def twin_first(finalists: Sequence[Finalist], images: int) -> list[Finalist]:
    """A twin takes the lead from its original, unless it did clearly worse."""
    leader, error = finalists[0].architecture, finalists[0].validation.mean
    bar = HARMLESS * error + math.sqrt(error * (1 - error) / images)

    def is_harmless_twin(finalist: Finalist) -> bool:
        network = finalist.architecture
        return leader != network == _augmented(leader, network) and finalist.validation.mean <= bar

    return sorted(finalists, key=is_harmless_twin, reverse=True)


def _augmented(network: Architecture, like: Architecture) -> Architecture:
    """With the larger of each kind of change."""
    if like.augmentation is None:
        return network
    own, other = network.augmentation or Augmentation(), like.augmentation
    both = Augmentation(
        max(own.shift, other.shift),
        max(own.rotate, other.rotate),
        max(own.zoom, other.zoom),
        max(own.flip, other.flip, key=get_args(Flip).index),
    )
    return replace(network, augmentation=both)
