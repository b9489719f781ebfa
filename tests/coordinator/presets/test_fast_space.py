import math

import msgspec
import numpy as np
import pytest

from evo_coordinator.presets import from_gray
from evo_coordinator.presets.fast.ending import favouring_the_start
from evo_coordinator.presets.fast.space import WIDE
from evo_coordinator.presets.fast.starts import starting_values
from evo_coordinator.run.pruning import Pruner, rung_epochs
from evo_coordinator.store.records import Finalist, FinalPlan, Finals, Spread
from evo_shared.errors import InputError
from evo_shared.protocol.architecture import Architecture
from evo_shared.protocol.dataset import DatasetInfo
from evo_shared.protocol.description import Shape
from evo_shared.protocol.job import Outcome
from tests.support.samples import MNIST, SMALL


def points(space, count=1000):
    return np.random.default_rng(0).uniform(0, space.levels, (count, len(space.levels)))


def test_every_genome_is_a_valid_network_and_survives_its_gray_string():
    alike = WIDE.narrowed({"stage*.filters": [16], "stage*.kernel": [3], "stage*.pool": [1, 2]})
    for network in WIDE.decode(points(WIDE)) + alike.decode(points(alike)):
        assert msgspec.json.decode(msgspec.json.encode(network), type=Architecture) == network
        assert from_gray(WIDE.to_gray(network)) == network


def test_a_published_network_has_no_new_field_in_its_json():
    stored = msgspec.to_builtins(SMALL)
    assert list(stored) == ["conv", "fc", "batch_size", "optimizer", "learning_rate"]
    assert list(stored["conv"][0]) == ["filters", "kernel", "activation", "pool"]


@pytest.mark.parametrize("most", [500, 20_000, 1_000_000])
def test_a_network_is_shrunk_only_when_it_does_not_fit(most):
    def fits(network):
        return network.cost(MNIST).parameters <= most

    rows = points(WIDE, 100)
    for whole, shrunk in zip(WIDE.decode(rows), WIDE.decode(rows, fits), strict=True):
        assert fits(shrunk)
        assert (shrunk == whole) == fits(whole)
        assert shrunk.augmentation == whole.augmentation


def test_narrowed_genes_hold_even_when_a_network_is_shrunk():
    space = WIDE.narrowed(
        {"stage*.filters": ["64", 32], "norm": ["True"], "learning_rate": ["1e-3"]}
    )
    for fits in (lambda _: True), (lambda _: False):
        networks = space.decode(points(space, 50), fits)
        assert {conv.filters for n in networks for conv in n.conv} <= {32, 64}
        assert {(n.conv[0].norm, n.learning_rate) for n in networks} == {(True, 0.001)}


@pytest.mark.parametrize(
    ("genes", "message"),
    [
        ({"flips": ["none"]}, "did you mean 'flip'"),
        ({"stage2.kernel": [3, 7]}, "stage2.kernel can be 3, 5; not 7"),
        ({"norm": []}, "not nothing"),
    ],
)
def test_a_wrong_gene_is_named(genes, message):
    with pytest.raises(InputError, match=message):
        WIDE.narrowed(genes)


@pytest.mark.parametrize("size", [(1, 1), (8, 8), (28, 28), (9, 200), (64, 64), (224, 224)])
@pytest.mark.parametrize("images", [20, 50_000])
def test_starting_networks_are_points_of_the_space_for_any_data(size, images):
    data = DatasetInfo(Shape(*size, 3, 2), ("a", "b"), (0,) * 3, (1,) * 3, {"train": (images, 1)})
    starts = starting_values(data)
    networks = WIDE.decode(np.array([WIDE.nearest(start, WIDE) for start in starts]))
    assert networks == [WIDE.build(start) for start in starts]
    assert len(set(networks)) == len(starts)
    assert {n.augmentation.flip == "none" for n in networks} == {True, False}


def test_rungs_lie_before_the_end():
    assert [rung_epochs(epochs) for epochs in (1, 2, 5, 8)] == [(), (1,), (1, 2), (1, 3)]


def test_the_loss_orders_by_rung_and_then_by_error():
    race = Pruner((1, 3), 1000)
    best_first = [
        Outcome("ok", 0.1, rung_errors=(0.9, 0.9)),
        Outcome("ok", 1.0, rung_errors=(0.0, 0.0)),
        Outcome("pruned", rung_errors=(0.9, 0.0)),
        Outcome("pruned", rung_errors=(0.1, 1.0)),
        Outcome("pruned", rung_errors=(0.0,)),
        Outcome("pruned", rung_errors=(0.5,)),
    ]
    assert np.all(np.diff([race.loss(outcome) for outcome in best_first]) > 0)
    assert math.isnan(race.loss(Outcome("diverged", rung_errors=(0.1,))))


def test_bars_spare_the_leaders_and_do_not_depend_on_the_order_of_results():
    random = np.random.default_rng(0)
    outcomes = [
        Outcome("ok", e, rung_errors=(a, b))
        for e, a, b in (random.random((30, 3)) / 4).round(2).tolist()
    ]
    races = [Pruner((1, 3), 1000) for _ in range(2)]
    assert [rung.threshold for rung in races[0].rungs()] == [1, 1]
    races[0].learn(outcomes)
    races[1].learn(reversed(outcomes))
    assert races[0].rungs() == races[1].rungs()
    leader = min(outcomes, key=lambda outcome: outcome.error)
    assert all(
        e < rung.threshold < 1 for e, rung in zip(leader.rung_errors, races[0].rungs(), strict=True)
    )


@pytest.mark.parametrize(("error", "wins"), [(0.1029, True), (0.1031, False)])
def test_the_starting_network_wins_a_near_tie(error, wins):
    found, start = WIDE.decode(points(WIDE, 2))
    finalists = [
        Finalist(network, (), 0, Spread(mean, None, mean, mean, mean), None)
        for network, mean in [(found, 0.1), (start, error)]
    ]
    with_start, without = (
        Finals(FinalPlan((), 1, 1, 1, starting_network=network), finalists, None)
        for network in (start, None)
    )
    assert favouring_the_start(with_start, 10_000)[0].architecture == (start if wins else found)
    assert favouring_the_start(without, 10_000) == finalists
