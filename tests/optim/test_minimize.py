import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import Bounds, LinearConstraint, NonlinearConstraint

from evo_optim.algorithms import ALGORITHMS
from evo_optim.problems import spring
from evofarm import InputError, minimize

BOX = [(-5, 5)] * 2


def bowl(x):
    return ((x - 1) ** 2).sum(-1)


def test_vectorized_or_not_and_either_kind_of_bounds():
    plain = minimize(bowl, BOX, "de", population=np.int64(20), evaluations=2000)
    rows = minimize(
        bowl, Bounds([-5, -5], 5), "de", population=20, evaluations=2000, vectorized=True
    )
    assert_array_equal(plain.x, rows.x)
    assert_allclose(plain.x, 1, atol=1e-6)
    assert (plain.nfev, plain.nit, plain.success, plain.maxcv) == (2000, 99, True, 0)


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.sampled_from(sorted(ALGORITHMS.keys() - {"tpe"})), st.integers(1, 90), st.booleans())
def test_the_point_has_its_value_whatever_the_function_does(name, budget, constrain):
    rng, calls = np.random.default_rng(budget), []

    def unruly(x):
        calls.append((x.tolist(), np.nan if x[0] < 0 else bowl(x) + rng.random()))
        x[:] = 1e9
        return calls[-1][1]

    limits = [lambda x: x[1]] * constrain
    found = minimize(unruly, BOX, name, population=6, evaluations=budget, constraints=limits)
    assert len(calls) == found.nfev == budget
    assert repr((found.x.tolist(), found.fun)) in [repr((x, float(y))) for x, y in calls]
    allowed = [y for x, y in calls if x[0] >= 0 and not (constrain and x[1] > 0)]
    assert found.success == bool(allowed)
    assert not allowed or found.fun == min(allowed)


@pytest.mark.parametrize(
    "constraint",
    [
        lambda x: x[0] + x[1] - 1,
        [lambda x: [x[0] + x[1] - 1, -np.inf]],
        {"type": "ineq", "fun": lambda x, most: most - x.sum(), "args": (1,)},
        {"type": "eq", "fun": lambda x: x.sum() - 1},
        NonlinearConstraint(np.sum, -np.inf, 1),
        LinearConstraint([[1, 1], [1, 0]], [1, -3], [1, np.inf]),
    ],
)
def test_every_kind_of_constraint(constraint):
    found = minimize(bowl, BOX, "de", population=30, evaluations=6000, constraints=constraint)
    assert found.success
    assert_allclose(found.x, 0.5, atol=2e-3)


def test_the_spring():
    bounds = list(zip(spring.LOWER, spring.UPPER, strict=True))
    found = minimize(
        spring.weight,
        bounds,
        "de",
        evaluations=15_000,
        vectorized=True,
        constraints=spring.excesses,
    )
    assert round(found.fun, 6) == 0.012665
    assert spring.excesses(found.x[None]).max() <= 0


def test_without_a_feasible_point_the_nearest_is_a_failure():
    found = minimize(bowl, BOX, "pso", evaluations=1000, constraints=lambda x: 7 - x[0])
    assert (found.success, found.maxcv, found.x[0], found.fun) == (False, 2, 5, bowl(found.x))
    assert "constraints" in found.message


def test_a_starting_point_and_parameters():
    assert minimize(bowl, BOX, x0=[1, 1], evaluations=1).fun == 0
    frozen = {"parameters": {"max_speed": np.float64(0)}}
    assert minimize(bowl, BOX, "pso", **frozen).fun == minimize(bowl, BOX, evaluations=50).fun


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"bounds": [(0, 1), (2, 1)]}, r"\(2, 1\) of coordinate 1 are crossed"),
        ({"bounds": [(0, np.inf)]}, "finite"),
        ({"bounds": [(0, None)]}, "finite"),
        ({"bounds": (0, 1)}, "pair for each"),
        ({"bounds": []}, "pair for each"),
        ({"bounds": [(0, 1), (2,)]}, "pair for each"),
        ({"bounds": [(0, 1)] * 3000, "population": 10_000}, "at most 20,000,000"),
        ({"algorithm": "SHADE"}, "did you mean 'shade'"),
        ({"algorithm": "firefly", "population": 2001}, "at most 2,000"),
        ({"parameters": {"firefly_rate": 2}}, "firefly_rate: expected float <= 1"),
        ({"population": 1}, "population: expected int >= 2"),
        ({"evaluations": 0}, "evaluations: expected int >= 1"),
        ({"x0": [9, 0]}, "within the bounds"),
        ({"function": 3}, "has to be a function"),
        ({"function": lambda x: x}, "2 numbers for a point"),
        ({"function": lambda x: None}, "not real numbers"),
        ({"function": lambda x: 1j}, "not real numbers"),
        ({"function": lambda x: x[x > 0]}, "unequal shapes"),
        ({"function": np.sum, "vectorized": True}, r"shape \(\) for points of shape \(50, 2\)"),
        ({"function": lambda x: x.sum(0), "vectorized": True, "population": 2}, "per row"),
        ({"constraints": [3]}, "a constraint is"),
        ({"constraints": NonlinearConstraint(np.sum, [0, 0], 1)}, "2 limits for 1 values"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(InputError, match=message):
        minimize(**{"function": bowl, "bounds": BOX} | arguments)


def test_it_imports_nothing_heavy():
    program = (
        "import sys, evofarm; evofarm.minimize(sum, [(0, 1)], evaluations=99)\n"
        "print({'torch', 'celery', 'scipy', 'optuna', 'matplotlib'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"
