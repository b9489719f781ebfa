"""The other algorithms' operators, against worked examples and plain loops."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from evo_optim.algorithms import bee_colony, de, jade, make_algorithm, shade
from evo_optim.algorithms.base import FollowUp, Problem
from tests.optim.dice import Dice


def started(name, starts, seed=0, **parameters):
    starts = np.array(starts, float)
    edge = np.full(starts.shape[1], 100.0)
    problem = Problem(-edge, edge, len(starts), 50, starts)
    search = make_algorithm(name, parameters).search(problem, np.random.default_rng(seed))
    next(search)
    return search


@pytest.mark.parametrize("size", [4, 5, 9])
def test_de_s_donors_are_distinct_and_uniform(size):
    donors = de.draw_donors(size, 3000, np.random.default_rng(0))
    own = np.broadcast_to(np.arange(size), (3000, 1, size))
    assert np.diff(np.sort(np.concatenate([own, donors], 1), 1), axis=1).all()
    for row in range(3):
        assert_allclose(np.bincount(donors[:, row, 0])[1:] / 3000, 1 / (size - 1), atol=0.03)


def test_de_reflects_at_the_bounds():
    # The last point's donors give 90 + (80 - 0) = 170, which is reflected to 30, or 10 or -10.
    searches = (started("de", [[90], [80], [0], [5]], seed, weight=1) for seed in range(40))
    assert {search.send(np.zeros(4))[3, 0] for search in searches} == {30, 10, -10}


def test_jade_s_pair_is_distinct_and_reaches_the_archive():
    rng = np.random.default_rng(0)
    first, second = np.array([jade.draw_pair(3, 5, rng) for _ in range(300)]).transpose(1, 0, 2)
    assert ((first != second) & (first != np.arange(3)) & (second != np.arange(3))).all()
    assert (set(first[:, 0]), set(second[:, 0])) == ({1, 2}, {1, 2, 3, 4})


def test_jade_s_f_has_the_law_of_drawing_again():
    rng = np.random.default_rng(0)
    plain = 0.2 + 0.1 * rng.standard_cauchy(6000)
    assert stats.ks_2samp(jade.draw_weights(0.2, 5000, rng), plain[plain > 0].clip(max=1))[1] > 0.05


def test_jade_s_mutation():
    points, archive = np.array([[4.0], [1], [2]]), np.array([[10.0]])
    dice = Dice([0, 0.9, 0], [[0.9, 0, 0], [0.9, 0, 0]])
    mutants = jade.mutate(points, np.array([3.0, 1, 2]), archive, np.full(3, 0.5), 2, dice)
    # 4 + (1 - 4 + 2 - 10) / 2, 1 + (2 - 1 + 4 - 2) / 2 and 2 + (1 - 2 + 4 - 1) / 2
    assert_allclose(mutants, [[-1.5], [2.5], [3]])


@pytest.mark.parametrize(
    ("module", "parameters", "weight", "rate"),
    [
        (jade, {}, 0.9 * 0.5 + 0.1 * (0.04 + 0.64) / 1.0, 0.9 * 0.5 + 0.1 * 0.3),
        (shade, {"memory": 1}, (0.04 + 3 * 0.64) / (0.2 + 3 * 0.8), (0.1 + 3 * 0.5) / 4),
    ],
)
def test_f_and_cr_are_learned_from_successes(monkeypatch, module, parameters, weight, rate):
    means = []
    for name, values in ("draw_weights", [0.2, 0.8, 1]), ("draw_crossover_rates", [0.1, 0.5, 1]):
        monkeypatch.setattr(
            module, name, lambda mean, *_, v=values: means.append(np.mean(mean)) or np.array(v)
        )
    search = started(module.__name__.rpartition(".")[2], [[1], [2], [3]], **parameters)
    search.send(np.array([5.0, 5, 5]))
    search.send(np.array([4.0, 2, 6]))  # gains of 1 and 3, and a failure
    assert_allclose(means, [0.5, 0.5, weight, rate])


def test_gcmbo_costs_79_evaluations_and_keeps_the_better_of_each_pair():
    gcmbo = make_algorithm("gcmbo", {})
    assert gcmbo.cost(50) == len(started("gcmbo", np.zeros((50, 2))).send(np.zeros(50))) == 79
    assert_allclose(gcmbo.crossover_rates(np.array([1.0, 2, 5])), [0.8, 0.85, 1])
    assert_allclose(gcmbo.crossover_rates(np.array([3.0, 3])), [0.8, 0.8])

    kept = []

    class Watched(type(gcmbo), frozen=True):
        def succeed(self, points, losses, offspring, new_losses):
            kept.extend([offspring, new_losses])
            return points, losses

    problem = Problem(np.zeros(9), np.ones(9), 4, 50)
    search = Watched().search(problem, np.random.default_rng(0))
    parents = next(search)
    batch = search.send(np.array([1.0, 2, 3, 4]))
    search.send(np.array([1.5, 0, 7, 9, 8, 6]))
    assert_array_equal(kept[0], [parents[0], batch[1], batch[2], batch[5]])
    assert_array_equal(kept[1], [1, 0, 7, 6])


@pytest.mark.parametrize("beta", [0.4, 1.0, 1.7])
def test_fireflies_move_at_once_as_they_would_one_by_one(beta):
    rng = np.random.default_rng(0)
    points, steps = rng.normal(size=(2, 7, 3))
    losses = np.array([1.0, 2, 2, 3, 4, 4, np.inf])
    expected = points.copy()
    for i in range(7):
        variance = 0
        for j in np.flatnonzero(losses < losses[i])[::-1]:
            pull = beta * np.exp(-0.3 * ((points[i] - points[j]) ** 2).sum())
            expected[i] += pull * (points[j] - expected[i])
            variance = variance * (1 - pull) ** 2 + 1
        expected[i] += np.sqrt(variance or 1) * steps[i]
    firefly = make_algorithm("firefly", {"beta": beta, "gamma": 0.3, "box_units": False})
    assert_allclose(firefly.fly(points, losses, steps), expected)


@pytest.mark.parametrize(("box_units", "distance"), [(True, 2 / 200), (False, 8**0.5)])
def test_the_firefly_s_units(box_units, distance):
    search = started("firefly", [[0, 0], [2, 2]], alpha=0, gamma=1, box_units=box_units)
    assert_allclose(search.send(np.array([0.0, 1]))[1], 2 - 2 * np.exp(-(distance**2)))


def test_bbo_s_rates_follow_rank():
    points = np.arange(4.0)[:, None] * np.ones(20_000)
    moved = make_algorithm("bbo", {"blend": 1}).migrate(points, np.random.default_rng(0))
    shares = [np.bincount(row.astype(int), minlength=4) / 20_000 for row in moved]
    # Habitat i takes i/3 of its coordinates from the others, whose weights are 3, 2, 1 and 0.
    expected = [
        [1, 0, 0, 0],
        [1 / 4, 2 / 3, 1 / 12, 0],
        [0.4, 4 / 15, 1 / 3, 0],
        [1 / 2, 1 / 3, 1 / 6, 0],
    ]
    assert_allclose(shares, expected, atol=0.01)


def test_a_particle_s_first_two_steps():
    problem = Problem(np.zeros(1), np.full(1, 100.0), 2, 9, np.array([[10.0], [50]]))
    pso = make_algorithm("pso", {"inertia": 0.5, "cognitive": 1, "social": 2})
    search = pso.search(problem, Dice([0, 0], [1, 1, 1, 0.5], [1, 0.5, 1, 0.1]))
    next(search)
    assert_allclose(
        search.send(np.array([1.0, 2])), [[10], [30]]
    )  # -40, held to a fifth of the box
    # It got worse: 0.5 (-20) + 0.5 (50 - 30) + 2 (0.1) (10 - 30) = -4.
    assert_allclose(search.send(np.array([1.0, 3])), [[10], [26]])


def test_bees_forage_and_recruit():
    points, problem = np.array([[1.0, 2], [3, 8]]), Problem(np.zeros(2), np.full(2, 9.0), 2, 1)
    dice = Dice([[0, 0.9], [0, 0], [0.25, 1]])
    assert_allclose(bee_colony.forage(points, np.arange(2), problem, dice), [[2, 2], [3, 9]])
    # Fitness is 2, 1, 0.5 and 0, which share out 3.5.
    sources = bee_colony.recruit(np.array([-1, 0, 1, np.inf]), Dice([0.57, 0.58, 0.86, 0.999]))
    assert_array_equal(sources, [0, 1, 2, 2])


def test_a_spent_source_gets_one_scout():
    search = started("abc", [[1], [2], [3]], limit=1)
    search.send(np.zeros(3))
    onlookers, scout = search.send(np.ones(3)), search.send(np.ones(3))
    assert isinstance(onlookers, FollowUp)
    assert (len(onlookers.points), len(scout.points)) == (3, 1)


def test_cma_es_starts_afresh_once_it_has_converged():
    search, points, spreads = started("cma-es", np.eye(6, 2)), np.eye(6, 2), []
    for _ in range(300):
        points = search.send((points**2).sum(1))
        spreads.append(np.abs(points).max())
    assert min(spreads) < 1e-6
    assert max(spreads[np.argmax(np.array(spreads) < 1e-6) :]) > 10
