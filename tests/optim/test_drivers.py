"""The contract that every algorithm keeps under the one loop."""

import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evo_optim.algorithms import ALGORITHMS, make_algorithm
from evo_optim.algorithms.base import Problem, generations_within
from evo_optim.drivers import Stop, optimize, spend
from evo_shared.errors import InputError

every_algorithm = pytest.mark.parametrize("name", ALGORITHMS)
SLOW = {"tpe": 8}  # so many times fewer evaluations


def run(name, function, stop, population=10, seed=0, dimensions=4, starts=None):
    batches = []

    def objective(points, generation):
        batches.append((generation, points.copy()))
        return function(points, generation)

    population = max(2, population // SLOW.get(name, 1))
    problem = Problem(np.full(dimensions, -5.0), np.full(dimensions, 3.0), population, 60, starts)
    return optimize(make_algorithm(name, {}), problem, objective, stop, seed), batches


def sphere(points, _):
    return (points**2).sum(1)


@every_algorithm
@settings(derandomize=True, max_examples=15, deadline=None)
@given(population=st.integers(2, 30), budget=st.integers(1, 300), seed=st.integers(0, 2**32))
def test_bounds_budget_seed_and_best(name, population, budget, seed):
    budget = budget // SLOW.get(name, 1) or 1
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
    short, long = (run(name, sphere, Stop(generations))[1] for generations in (10, 30))
    assert (short[-1][0], long[-1][0]) == (10, 30)
    assert all(np.array_equal(a, b) for (_, a), (_, b) in zip(short, long, strict=False))


@every_algorithm
def test_seeds_differ(name):
    first, second = (run(name, sphere, Stop(1), seed=seed)[1][-1][1] for seed in (0, 1))
    assert not np.array_equal(first, second)


@every_algorithm
@pytest.mark.parametrize("population", [2, 3, 4])
@pytest.mark.parametrize("dimensions", [1, 3])
def test_tiny_populations_and_extreme_losses(name, population, dimensions):
    rng = np.random.default_rng(0)
    extremes = [np.nan, np.inf, -np.inf, 1e308, -1e308, 5e-324, 0.0]
    best, batches = run(
        name, lambda p, _: rng.choice(extremes, len(p)), Stop(12), population, 0, dimensions
    )
    points = np.concatenate([batch for _, batch in batches])
    assert -5 <= points.min() <= points.max() <= 3
    assert best.loss == -np.inf


@every_algorithm
def test_of_tied_points_the_first_stays_the_best(name):
    best, batches = run(name, lambda p, _: np.ones(len(p)), Stop(25))
    assert np.array_equal(best.point, batches[0][1][0])
    assert best.progress == [(len(batches[0][1]), 1.0)]


@every_algorithm
def test_it_begins_with_the_first_generation(name):
    starts = np.array([[1.0, 2, 3, -5]])
    first = run(name, sphere, Stop(1), 16, starts=starts)[1][0][1]
    problem = Problem(np.full(4, -5.0), np.full(4, 3.0), len(first), 60, starts)
    assert np.array_equal(first, problem.first_generation(np.random.default_rng(0)))


@pytest.mark.parametrize("name", ["tpe", "cma-es"])
def test_the_libraries_learn_from_starting_points(name):
    """Only the starts tell where the needle is."""
    starts = 2.5 + 0.01 * np.arange(6)[:, None] * np.ones(6)
    problem = Problem(np.full(6, -5.0), np.full(6, 3.0), 16, 60, starts)
    search = make_algorithm(name, {}).search(problem, np.random.default_rng(0))
    points = next(search)
    assert search.send(np.where(points.min(1) > 2.4, 0.0, 1.0)).mean() > 0  # uniform gives -1


@every_algorithm
def test_a_fixed_coordinate_stays_fixed(name):
    problem = Problem(np.array([-5.0, 0.1, -5]), np.array([3.0, 0.1, 3]), 6, 1)
    seen = set()
    spend(
        30, make_algorithm(name, {}), problem, lambda p, g: seen.update(p[:, 1]) or sphere(p, g), 0
    )
    assert seen == {0.1}


@every_algorithm
def test_schedules_end_with_the_budget(name):
    algorithm, budget = make_algorithm(name, {}), 1000 // SLOW.get(name, 1) ** 2
    best = spend(budget, algorithm, Problem(np.zeros(30), np.ones(30), 10, 1), sphere, 0)
    planned = generations_within(budget, algorithm, 10)
    assert best.evaluations == budget
    assert 0.95 * planned <= best.generation <= planned  # scouts take a little


@pytest.mark.parametrize("name", sorted(ALGORITHMS.keys() - {"random", "tpe"}))
def test_it_beats_random_search_by_far_on_the_sphere(name):
    ours, random = (run(n, sphere, Stop(160), 20, dimensions=8)[0] for n in (name, "random"))
    assert ours.loss < random.loss / (4 if name == "ga" else 10)  # its steps are never small


@pytest.mark.parametrize(
    ("name", "loss"), [("mbo", 0.11586988), ("mbo-abcfe", 0.0039607046), ("random", 1.610686)]
)
def test_released_algorithms_keep_their_streams(name, loss):
    """Stored runs resume by replaying them."""
    assert run(name, sphere, Stop(40))[0].loss == pytest.approx(loss, rel=1e-6)


@pytest.mark.parametrize(
    ("name", "parameters", "message"),
    [
        ("mbo-abcf", {}, "did you mean 'mbo-abcfe'"),
        ("mbo", {"migration_ratio": 2}, "migration_ratio: expected float <= 1"),
        ("de", {"weight": float("nan")}, "weight: expected float"),
        ("mbo", {"elite": 1}, "did you mean 'elites'"),
    ],
)
def test_wrong_names_and_parameters(name, parameters, message):
    with pytest.raises(InputError, match=message):
        make_algorithm(name, parameters)


def test_a_missing_library_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "optuna", None)
    with pytest.raises(InputError, match=r"evofarm\[optimizers\]"):
        make_algorithm("tpe", {})
