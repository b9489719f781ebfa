from itertools import pairwise

import msgspec
import numpy as np
import pytest
from msgspec.structs import replace

from evo_coordinator.presets import from_gray
from evo_coordinator.presets.paper_space import PAPER
from evo_shared.errors import InputError
from evo_shared.protocol.architecture import Architecture
from evo_shared.protocol.description import Limits, Shape
from evo_shared.protocol.job import job_seed
from evo_worker.models.cnn import Network
from tests.support.samples import MNIST, SMALL

POINTS = np.random.default_rng(0).uniform(0, PAPER.levels, (3000, 31))
NETWORKS = PAPER.decode(np.concatenate([POINTS, [PAPER.levels, 0 * PAPER.levels]]))


def test_every_genome_is_a_valid_network_within_the_limits_and_survives_its_gray_string():
    for network in NETWORKS:
        assert msgspec.json.decode(msgspec.json.encode(network), type=Architecture) == network
        assert Limits().excess(network, MNIST) is None
        assert len(PAPER.to_gray(network)) == 69
        assert from_gray(PAPER.to_gray(network)) == network


def test_the_space_is_the_papers():
    seen = {}
    for network in NETWORKS:
        for name, value in PAPER.gene_values(network).items():
            seen.setdefault(name, set()).add(value)
    assert len(seen) == 31
    assert (seen["conv.layers"], seen["fc.layers"]) == ({1, 2, 3, 4}, {1, 2})
    assert seen["conv4.filters"] == {2, 4, 8, 16, 32, 64, 128, 256}
    assert seen["conv1.kernel"] == seen["conv3.pool"] == set(range(2, 10))
    assert seen["fc2.units"] == {8, 16, 32, 64, 128, 256, 512, 1024}
    assert seen["fc1.kind"] == {"rnn", "lstm", "dense"}
    assert seen["batch_size"] == {25, 50, 100, 200}
    assert len(seen["optimizer"]) == len(seen["learning_rate"]) == 8


def test_the_largest_network_is_within_the_limits():
    conv, fc = "100" + "100" + "0" + "000", "11" + "100" + "0" + "00" + "0"
    for depth in ("00", "10"):
        largest = from_gray(depth + conv * 4 + "1" + fc * 2 + "10" + "000" + "000")
        assert (largest.conv[0].filters, largest.fc[0].units, largest.batch_size) == (
            256,
            1024,
            200,
        )
        assert Limits().excess(largest, MNIST) is None


def test_neighbouring_levels_differ_in_one_bit():
    genomes = [PAPER.to_gray(replace(SMALL, learning_rate=r)) for r in PAPER.genes["learning_rate"]]
    assert [genome[-3:] for genome in genomes[:4]] == ["000", "001", "011", "010"]
    assert all((int(a, 2) ^ int(b, 2)).bit_count() == 1 for a, b in pairwise(genomes))


def test_any_69_bits_are_a_network_and_nothing_else_is():
    for bits in np.random.default_rng(1).integers(0, 2, (300, 69)):
        assert from_gray("".join(map(str, bits))).conv
    for wrong in ("0" * 68, "2" * 69):
        with pytest.raises(InputError, match=r"69 or \d+ zeros and ones"):
            from_gray(wrong)


def test_unused_genes_change_neither_network_nor_seed():
    points = POINTS[:2].copy()
    points[:, 0] = 0.5  # one convolution
    points[1, :5], points[1, 17:] = points[0, :5], points[0, 17:]
    first, second = PAPER.decode(points)
    assert first == second
    assert len({job_seed(*key) for key in [(0, first, 0), (0, second, 0)]}) == 1
    assert len({job_seed(*key) for key in [(0, first, 0), (1, first, 0), (0, first, 1)]}) == 3


@pytest.mark.parametrize("shape", [MNIST, Shape(9, 40, 3, 4), Shape(1, 1, 1, 2)])
def test_the_computed_size_is_the_networks(shape):
    small = [n for n in NETWORKS[:100] if n.cost(shape).parameters < 300_000]
    assert len(small) > 20
    for network in small:
        counted = sum(parameter.numel() for parameter in Network(network, shape).parameters())
        assert network.cost(shape).parameters == counted
