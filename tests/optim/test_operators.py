"""Each operator of MBO and MBO-ABCFE, against examples worked by hand from the paper."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from evo_optim.algorithms.base import FollowUp, Problem
from evo_optim.algorithms.mbo import Mbo
from evo_optim.algorithms.mbo_abcfe import MboAbcfe
from tests.optim.dice import Dice

# Sorted best first. With p = 5/12, land 1 has ceil(25/12) = 3 butterflies and land 2 has 2.
POINTS = np.array([[1.0, 2], [3, 4], [5, 6], [7, 8], [9, 10]])


def box(population=5, generations=50):
    return Problem(np.array([0.0, -10]), np.array([10.0, 10]), population, generations)


def test_defaults_are_table_1():
    mbo = MboAbcfe()
    assert mbo.land1_size(50) == 21
    assert mbo.land1_size(12) == 5  # exactly 5, whatever rounding makes of 5/12
    assert (mbo.exhaustion_limit(box(50, 50)), mbo.last_discard(box(50, 50))) == (4, 33)
    assert (mbo.exhaustion_limit(box(50, 100)), mbo.last_discard(box(50, 100))) == (8, 67)
    assert (mbo.migration_period, mbo.adjusting_rate, mbo.max_step) == (1.2, 5 / 12, 1)
    assert (mbo.modification_rate, mbo.alpha, mbo.gamma, mbo.beta0) == (0.8, 0.5, 1, 0.2)


def test_equation_11_scales_a_draw_to_the_box():
    assert_allclose(box().sample(2, Dice([[0.25, 0.25], [0, 0.9]])), [[2.5, -5], [0, 8]])


def test_migration_equations_4_and_5():
    # r = 1.2 rand <= 5/12 holds for 0.34 (0.408) and not for 0.35 (0.42).
    land = [[0.34, 0.35], [0.0, 0.9], [0.4, 0.1]]
    donor = [[0.99, 0.0], [0.4, 0.6], [0.49, 0.0]]  # rows 2 and 3, 1 and 4, 3 and 0
    assert_array_equal(Mbo().migrate(POINTS, Dice([land, donor])), [[5, 8], [3, 10], [7, 2]])


def test_adjusting_equations_6_to_10():
    source = [[0.41, 0.42], [0.9, 0.9]]  # only the first is at most p, and copies the best
    donor = [[0.0, 0.7], [0.2, 0.2]]  # rows 4, then 3 and 3
    flies = [[0.9, 0.41], [0.42, 0.9]]  # only the second row is over BAR
    angle = [[0.25, 0.25], [0.25, 0.75]]  # tan(pi u) is 1, 1, 1, -1
    dice = Dice([source, donor, flies, angle], [0.5, 2.2])  # S = 1 and 3
    # alpha = 1 / 2^2, so the steps are (3 - 0.5) / 4 and (-3 - 0.5) / 4.
    assert_allclose(Mbo().adjust(POINTS, 2, 50, dice), [[1, 10], [7.625, 7.125]])
    assert dice.mean == 100


def test_the_firefly_move_equation_12():
    points = np.array([[1.0, 2], [2, 2], [2, 3], [7, 8], [9, 10]])
    kappa = [[1.0, 0.5], [0.5, 0.5], [0.5, 0.25]]
    flown = MboAbcfe().fly(points, np.arange(5.0), 0.1, box(), Dice([0.9, 0.9, 0.1], kappa))
    near, far = 0.2 * math.exp(-1), 0.2 * math.exp(-2)  # both are drawn to the first butterfly
    # The best only wanders, by 0.1 (1 - 0.5) 10. The third wanders by 0.1 (0.25 - 0.5) 20.
    assert_allclose(flown, [[1.5, 2], [2 - near, 2], [2 - far, 3 - far - 0.5]])


def test_an_equal_butterfly_does_not_attract():
    dice = Dice([0.5] * 3, [0.5] * 6)
    assert_array_equal(MboAbcfe().fly(POINTS / 9, np.ones(5), 0.1, box(), dice), POINTS[:3] / 9)


def test_the_modification_rate_and_fap_choose_for_each_coordinate():
    own, flown, migrated = (np.full((1, 4), value) for value in (1.0, 2, 3))
    dice = Dice([[0.8, 0.8, 0.81, 0.81], [0.49, 0.5, 0.49, 0.5]])
    assert_array_equal(MboAbcfe().modify(own, flown, migrated, dice), [[2, 3, 1, 1]])


def test_alpha_shrinks_by_equation_14():
    alphas = [MboAbcfe().alpha_at(generation, 2) for generation in (1, 2, 3)]
    assert alphas == pytest.approx([0.5, 0.5 / 300, 0.5 / 90_000])


def watched(algorithm, problem):
    """A search whose every generation begins by showing its sorted population."""
    seen = []

    class Watched(type(algorithm), frozen=True):
        def migrate(self, points, rng):
            seen.append(points.copy())
            return super().migrate(points, rng)

    parameters = {name: getattr(algorithm, name) for name in algorithm.__struct_fields__}
    return Watched(**parameters).search(problem, np.random.default_rng(0)), seen


def test_mbo_keeps_two_elites_in_place_of_the_worst_offspring():
    search, seen = watched(Mbo(), box())
    old = next(search)
    new = search.send(np.array([5.0, 1, 4, 2, 3]))
    search.send(np.array([9.0, 1.5, 8, 7, 6]))
    assert_array_equal(seen[1], [old[1], new[1], old[3], new[4], new[3]])


def test_abcfe_selects_greedily_and_sends_scouts_for_the_exhausted_until_dmt():
    search, seen = watched(MboAbcfe(exhaustion=2, discard_until=2), box())
    old = next(search).copy()
    first = search.send(np.array([1.0, 2, 3, 4, 5]))
    second = search.send(np.array([9.0, 2, 2.5, 9, 9]))  # only the third improves; a tie does not
    assert_array_equal(seen[1], [old[0], old[1], first[2], old[3], old[4]])

    scouts = search.send(np.array([9.0, 9, 9, 3.5, 9]))  # only the fourth improves
    assert isinstance(scouts, FollowUp)
    assert len(scouts.points) == 2  # the second and fifth; the best has failed twice too, but stays
    search.send(np.array([8.0, 0.5]))
    assert_array_equal(seen[2], [scouts.points[1], old[0], first[2], second[3], scouts.points[0]])

    for _ in range(5):
        assert not isinstance(search.send(np.full(5, 9.0)), FollowUp)
