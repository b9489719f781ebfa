"""The contract that every algorithm keeps under the one loop."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evo_coordinator.algorithms import ALGORITHMS, make_algorithm
from evo_coordinator.algorithms.base import Problem
from evo_coordinator.search.loop import Stop, optimize
from evo_shared.errors import InputError

every_algorithm = pytest.mark.parametrize("name", ALGORITHMS)


def run(name, function, stop, population=10, seed=0, dimensions=4):
    batches = []

    def objective(points, generation):
        batches.append((generation, points.copy()))
        return function(points, generation)

    problem = Problem(np.full(dimensions, -5.0), np.full(dimensions, 3.0), population, 60)
    return optimize(make_algorithm(name, {}), problem, objective, stop, seed), batches


def sphere(points, _):
    return (points**2).sum(1)


@every_algorithm
@settings(derandomize=True, max_examples=25, deadline=None)
@given(population=st.integers(2, 30), budget=st.integers(1, 300), seed=st.integers(0, 2**32))
def test_bounds_budget_seed_and_best(name, population, budget, seed):
    stop = Stop(10**6, evaluations=budget)
    best, batches = run(name, sphere, stop, population, seed)
    points = np.concatenate([batch for _, batch in batches])
    assert len(points) == best.evaluations == budget
    assert -5 <= points.min() <= points.max() <= 3
    assert best.loss == sphere(points, 0).min() == sphere(best.point[None], 0)[0]
    again = np.concatenate([batch for _, batch in run(name, sphere, stop, population, seed)[1]])
    assert np.array_equal(points, again)


@every_algorithm
def test_nan_ranks_last(name):
    best, _ = run(name, lambda p, g: np.where(p[:, 0] < 1, np.nan, sphere(p, g)), Stop(30))
    assert best.point[0] >= 1
    assert run(name, lambda p, _: np.full(len(p), np.nan), Stop(30))[0].loss == np.inf


@every_algorithm
def test_the_search_stops_after_so_many_generations_without_improvement(name):
    best, batches = run(name, lambda p, g: np.full(len(p), max(7.0 - g, 0)), Stop(100, patience=30))
    assert (best.reason, best.generation, batches[-1][0]) == ("patience", 37, 37)


@every_algorithm
def test_a_later_stop_extends_the_same_search(name):
    short, long = (run(name, sphere, Stop(generations))[1] for generations in (30, 80))
    assert (short[-1][0], long[-1][0]) == (30, 80)
    assert all(np.array_equal(a, b) for (_, a), (_, b) in zip(short, long, strict=False))


def test_abcfe_beats_random_search_by_far_on_the_sphere():
    ours, random = (run(n, sphere, Stop(60), 50, dimensions=20)[0] for n in ("mbo-abcfe", "random"))
    assert ours.loss < random.loss / 10


@pytest.mark.parametrize(
    ("name", "parameters", "message"),
    [
        ("mbo-abcf", {}, "did you mean 'mbo-abcfe'"),
        ("mbo", {"migration_ratio": 2}, "migration_ratio: expected float <= 1"),
        ("mbo", {"elite": 1}, "did you mean 'elites'"),
    ],
)
def test_wrong_names_and_parameters(name, parameters, message):
    with pytest.raises(InputError, match=message):
        make_algorithm(name, parameters)
