from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from evo_coordinator.records import Finalist, Spread, Trial
from evo_coordinator.search.twin import twin_first, with_twin
from evo_shared.architecture import Augmentation
from evo_shared.job import Outcome
from tests.support.samples import SMALL

SHIFTED = replace(SMALL, augmentation=Augmentation(shift=0.08))
FLIPPED = replace(SMALL, batch_size=7, augmentation=Augmentation(shift=0.04, flip="horizontal"))
TWIN = replace(SMALL, augmentation=Augmentation(shift=0.08, flip="horizontal"))


def trial(network, error):
    return Trial("", "search", 0, 0, network, 8, Outcome("ok", error), "", 0.0)


def heat(best, starts, used=True):
    ledger = SimpleNamespace(trials=lambda _: [trial(*start) for start in starts])
    run = SimpleNamespace(ledger=ledger, settings=SimpleNamespace(starts=used))
    return [one.architecture for one in with_twin(run, [trial(network, 0.1) for network in best])]


def test_the_twin_has_the_best_starts_augmentation_too():
    flips_help, flips_harm = [(SMALL, 0.3), (FLIPPED, 0.2)], [(SMALL, 0.2), (FLIPPED, 0.3)]
    assert heat([SHIFTED, SMALL], flips_help) == [SHIFTED, TWIN, SMALL]
    assert heat([SHIFTED, SMALL, TWIN], flips_help) == [SHIFTED, TWIN, SMALL]
    assert heat([SHIFTED, SMALL], flips_harm) == [SHIFTED, SMALL]
    assert heat([SHIFTED, SMALL], flips_help, used=False) == [SHIFTED, SMALL]


@pytest.mark.parametrize(
    ("rival", "error", "winner"),
    [
        (TWIN, 0.112, TWIN),
        (TWIN, 0.114, SHIFTED),
        (FLIPPED, 0.101, SHIFTED),
        (SMALL, 0.101, SHIFTED),
    ],
)
def test_only_a_twin_wins_with_a_slightly_higher_error(rival, error, winner):
    finalists = [
        Finalist(network, (), 0, Spread(mean, None, mean, mean, mean), None)
        for network, mean in [(SHIFTED, 0.1), (rival, error)]
    ]
    assert twin_first(finalists, 10_000)[0].architecture == winner
