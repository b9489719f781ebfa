"""The MBO-ABCFE paper's test functions, of one point per row. Each has the minimum 0.

docs/lab.md says where they depart from the paper's misprinted Table 2.
"""

from collections.abc import Callable

import numpy as np
from numpy import pi

from evo_optim.algorithms.base import Losses, Points, Random

Function = Callable[[Points], Losses]
SCHWEFEL_OPTIMUM = 420.9687463599821
_SCHWEFEL_DEPTH = 418.9828872724338


def _i(x: Points) -> Points:
    return np.arange(1.0, x.shape[1] + 1)


def _sum(x: Points) -> Losses:
    total: Losses = x.sum(1)
    return total


def _fourth(x: Points) -> Points:
    return np.square(np.square(x))  # `** 4` is a general power, and far slower


def _sin2(x: Points) -> Points:
    return np.square(np.sin(x))


def _wall(x: Points, edge: float) -> Losses:
    """The penalized functions' u, with k = 100 and m = 4."""
    return 100 * _sum(_fourth(np.maximum(np.abs(x) - edge, 0)))


def ackley(x: Points) -> Losses:
    n = x.shape[1]
    funnel: Losses = np.expm1(-0.2 * np.sqrt(sphere(x) / n))
    ripples: Losses = np.expm1(_sum(np.cos(2 * pi * x)) / n - 1)
    return -20 * funnel - np.e * ripples


def alpine(x: Points) -> Losses:
    return _sum(np.abs(x * (np.sin(x) + 0.1)))


def brown(x: Points) -> Losses:
    a, b = x[:, :-1] ** 2, x[:, 1:] ** 2
    return _sum(a ** (b + 1) + b ** (a + 1))


def dixon_price(x: Points) -> Losses:
    return (x[:, 0] - 1) ** 2 + _sum(_i(x)[1:] * (2 * x[:, 1:] ** 2 - x[:, :-1]) ** 2)


def fletcher_powell(optimum: Points, rng: Random) -> Function:
    """It has random coefficients, so each call makes another function."""
    a, b = rng.uniform(-100, 100, (2, len(optimum), len(optimum)))
    sines, cosines = np.sin(optimum), np.cos(optimum)
    return lambda x: sphere((sines - np.sin(x)) @ a.T + (cosines - np.cos(x)) @ b.T)


def griewank(x: Points) -> Losses:
    product: Losses = np.cos(x / np.sqrt(_i(x))).prod(1)
    return sphere(x) / 4000 + (1 - product)


def levy(x: Points) -> Losses:
    w = 1 + (x - 1) / 4
    middle = _sum((w[:, :-1] - 1) ** 2 * (1 + 10 * _sin2(pi * w[:, :-1] + 1)))
    return _sin2(pi * w[:, 0]) + middle + (w[:, -1] - 1) ** 2 * (1 + _sin2(2 * pi * w[:, -1]))


def pathological(x: Points) -> Losses:
    a, b = x[:, :-1], x[:, 1:]
    return _sum(0.5 + (_sin2(np.sqrt(100 * a**2 + b**2)) - 0.5) / (1 + 0.001 * _fourth(a - b)))


def penalized_1(x: Points) -> Losses:
    y = 1 + (x + 1) / 4
    waves, squares = 10 * _sin2(pi * y), (y - 1) ** 2
    inner = waves[:, 0] + _sum(squares[:, :-1] * (1 + waves[:, 1:])) + squares[:, -1]
    total: Losses = pi / x.shape[1] * inner + _wall(x, 10)
    return total


def penalized_2(x: Points) -> Losses:
    waves, squares = _sin2(3 * pi * x), (x - 1) ** 2
    last = squares[:, -1] * (1 + _sin2(2 * pi * x[:, -1]))
    inner = waves[:, 0] + _sum(squares[:, :-1] * (1 + waves[:, 1:])) + last
    total: Losses = 0.1 * inner + _wall(x, 5)
    return total


def perm(x: Points) -> Losses:
    """With beta = 0.5. From about 80 dimensions, most of its values overflow to infinity."""
    i = _i(x)
    ratios, powers, total = x / i, np.ones_like(x), np.zeros(len(x))
    # Capped, so that a coordinate at its optimum adds 0 and not NaN.
    for weights in np.minimum(i ** i[:, None], 1e300) + 0.5:
        powers *= ratios
        total += np.square((powers - 1) @ weights)
    return total


def powell(x: Points) -> Losses:
    """Over blocks of four coordinates. Zeros fill a last, short block."""
    if short := -x.shape[1] % 4:
        x = np.hstack([x, np.zeros((len(x), short))])
    a, b, c, d = (x[:, first::4] for first in range(4))
    return _sum((a + 10 * b) ** 2 + 5 * (c - d) ** 2 + _fourth(b - 2 * c) + 10 * _fourth(a - d))


def quartic(x: Points) -> Losses:
    """Without noise. On a wider box it is called Holzman's."""
    return _fourth(x) @ _i(x)


def rastrigin(x: Points) -> Losses:
    return _sum(x**2 + 10 * (1 - np.cos(2 * pi * x)))


def rosenbrock(x: Points) -> Losses:
    return 100 * sphere(x[:, 1:] - x[:, :-1] ** 2) + sphere(x[:, :-1] - 1)


def schwefel_2_26(x: Points) -> Losses:
    return _sum(_SCHWEFEL_DEPTH - x * np.sin(np.sqrt(np.abs(x))))


def schwefel_1_2(x: Points) -> Losses:
    return sphere(x.cumsum(1))


def schwefel_2_22(x: Points) -> Losses:
    product: Losses = np.abs(x).prod(1)
    return _sum(np.abs(x)) + product


def schwefel_2_21(x: Points) -> Losses:
    largest: Losses = np.abs(x).max(1)
    return largest


def sphere(x: Points) -> Losses:
    total: Losses = np.vecdot(x, x)
    return total


def step(x: Points) -> Losses:
    return sphere(np.floor(x + 0.5))


def sum_squares(x: Points) -> Losses:
    return x**2 @ _i(x)


def zakharov(x: Points) -> Losses:
    square = (x @ _i(x) / 2) ** 2
    return sphere(x) + square + square**2


def wavy(x: Points) -> Losses:
    return _sum(np.abs((x - 24) * (2 + np.sin(x - 24))))
