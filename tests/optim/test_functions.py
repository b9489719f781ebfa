import json
from pathlib import Path

import numpy as np
import pytest
from numpy import pi
from numpy.testing import assert_allclose

from evo_optim.problems import spring
from evo_optim.problems.catalogue import FUNCTIONS, PROBLEMS, moved
from evo_optim.problems.constraints import constrained

# Written by benchmarks/optimizers_functions.py, from the libraries that it names.
INDEPENDENT = json.loads(Path(__file__).with_name("independent_values.json").read_text())
WORKED = {
    "penalized-1": ([1, 13], pi / 2 * (10 + 0.25 * 11 + 12.25) + 100 * 3**4),
    "penalized-2": ([0.5, -6.25], 0.1 * (1 + 0.25 * 1.5 + 7.25**2 * 2) + 100 * 1.25**4),
    "perm": ([2, 4], (1.5 + 2.5) ** 2 + (1.5 * 3 + 4.5 * 3) ** 2),
    "wavy": ([24 + pi / 2, 24 - pi / 2], 3 * pi / 2 + pi / 2),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_value_from_elsewhere(name):
    point, value = WORKED.get(name) or INDEPENDENT[name][1:]
    function = FUNCTIONS[name](len(point), np.random.default_rng(0)).function
    assert function(np.array([point], float)) == pytest.approx([value], rel=1e-12)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_minimum_is_at_the_optimum_however_it_is_moved(name):
    rng = np.random.default_rng(0)
    for n in 2, 7, 20, 200:
        plain = FUNCTIONS[name](n, rng)
        for form in [plain, *(moved(plain, *how, rng) for how in ((1, 0), (0, 1), (1, 1)))]:
            assert ((form.lower <= form.optimum) & (form.optimum <= form.upper)).all()
            near = form.optimum + 1e-3 * rng.standard_normal((9, n))
            points = np.vstack([form.optimum, near, rng.uniform(form.lower, form.upper, (30, n))])
            with np.errstate(all="ignore"):
                values = np.fmin(form.function(points), np.inf)
            assert 0 <= values[0] < 1e-10
            assert values[0] == values.min() < values.max()


def test_a_shift_moves_and_a_rotation_turns():
    plain, rng = FUNCTIONS["sphere"](5, None), np.random.default_rng(0)
    points = rng.uniform(-5, 5, (9, 5))
    one, same, other = (moved(plain, True, True, np.random.default_rng(s)) for s in (1, 1, 2))
    assert_allclose(one.function(points), ((points - one.optimum) ** 2).sum(1))
    assert one.optimum.tolist() == same.optimum.tolist() != other.optimum.tolist()
    assert np.ptp(one.optimum) > 1  # off the diagonal
    squares = FUNCTIONS["sum-squares"](5, None)
    assert (moved(squares, False, True, rng).function(points) != squares.function(points)).all()


def test_the_spring_s_best_known_design():
    best = spring.OPTIMUM[None]
    assert spring.weight(best) == pytest.approx(0.012665, abs=5e-7)
    assert_allclose(spring.excesses(best), [[0, 0, -4.0538, -0.72773]], atol=5e-5)
    form = moved(PROBLEMS["spring"](3, None), True, True, rng := np.random.default_rng(0))
    assert 0.012665 < form.function(rng.uniform(form.lower, form.upper, (20_000, 3))).min() < 0.03


def test_feasible_points_come_first_then_by_their_violation():
    excesses = np.array([[0, -1], [-1, -1], [1e-20, -9], [2e-20, 0], [1, 1], [np.inf, 0]])
    assert (np.diff(constrained(np.array([5, 1e150, 9, 0, -9, -99]), excesses)) > 0).all()
