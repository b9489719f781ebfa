"""The named problems: their boxes and optima, and their shifted and rotated forms."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from evo_optim.algorithms.base import Losses, Points, Random
from evo_optim.problems import functions as f
from evo_optim.problems import spring
from evo_optim.problems.functions import Function

SPRING = "spring"
_CENTRAL = 0.8  # the part of the box into which an optimum is shifted


class Benchmark(NamedTuple):
    function: Function
    lower: Points
    upper: Points
    optimum: Points
    confined: bool = False  # outside its box it falls below its minimum


Maker = Callable[[int, Random], Benchmark]  # of the number of dimensions


def _cube(
    function: Function, high: float, low: float | None = None, at: float = 0, confined: bool = False
) -> Maker:
    lower = -high if low is None else low
    return lambda n, _: Benchmark(
        function, lower * np.ones(n), high * np.ones(n), at * np.ones(n), confined
    )


def _dixon_price(n: int, rng: Random) -> Benchmark:
    optimum = 2 ** (0.5 ** np.arange(n) - 1)
    return _cube(f.dixon_price, 50)(n, rng)._replace(optimum=optimum)


def _fletcher_powell(n: int, rng: Random) -> Benchmark:
    optimum = rng.uniform(-np.pi, np.pi, n)
    return _cube(f.fletcher_powell(optimum, rng), np.pi)(n, rng)._replace(optimum=optimum)


def _perm(n: int, rng: Random) -> Benchmark:
    return _cube(f.perm, n)(n, rng)._replace(optimum=np.arange(1.0, n + 1))


# F1 to F25, on the boxes that fit the paper's results.
FUNCTIONS: dict[str, Maker] = {
    "ackley": _cube(f.ackley, 30),
    "alpine": _cube(f.alpine, 10),
    "brown": _cube(f.brown, 4, low=-1),
    "dixon-price": _dixon_price,
    "fletcher-powell": _fletcher_powell,
    "griewank": _cube(f.griewank, 600),
    "holzman": _cube(f.quartic, 10),
    "levy": _cube(f.levy, 10, at=1),
    "pathological": _cube(f.pathological, 100),
    "penalized-1": _cube(f.penalized_1, 50, at=-1),
    "penalized-2": _cube(f.penalized_2, 50, at=1),
    "perm": _perm,
    "powell": _cube(f.powell, 5, low=-4),
    "quartic": _cube(f.quartic, 1.28),
    "rastrigin": _cube(f.rastrigin, 5.12),
    "rosenbrock": _cube(f.rosenbrock, 2.048, at=1),
    "schwefel-2.26": _cube(f.schwefel_2_26, 512, at=f.SCHWEFEL_OPTIMUM, confined=True),
    "schwefel-1.2": _cube(f.schwefel_1_2, 65.536),
    "schwefel-2.22": _cube(f.schwefel_2_22, 10),
    "schwefel-2.21": _cube(f.schwefel_2_21, 100),
    "sphere": _cube(f.sphere, 5.12),
    "step": _cube(f.step, 5.12),
    "sum-squares": _cube(f.sum_squares, 10),
    "zakharov": _cube(f.zakharov, 10, low=-5),
    "wavy": _cube(f.wavy, 100, at=24),
}
PROBLEMS: dict[str, Maker] = FUNCTIONS | {
    SPRING: lambda *_: Benchmark(spring.spring, spring.LOWER, spring.UPPER, spring.OPTIMUM, True)
}


def moved(plain: Benchmark, shift: bool, rotate: bool, rng: Random) -> Benchmark:
    """The optimum goes to a random place, and the landscape turns about it. The minimum stays."""
    width, n = plain.upper - plain.lower, len(plain.lower)
    place = plain.lower + width * (0.5 + _CENTRAL * (rng.random(n) - 0.5))
    optimum, turn = place if shift else plain.optimum, None
    if rotate:
        q, r = np.linalg.qr(rng.standard_normal((n, n)))
        # The signs make it uniform over rotations. It turns shares of the box, whatever its shape.
        turn = q * np.sign(r.diagonal()) * width / width[:, None]

    def function(x: Points) -> Losses:
        z = plain.optimum + (x - optimum if turn is None else (x - optimum) @ turn)
        if not plain.confined:
            return plain.function(z)
        inside = np.minimum(np.maximum(z, plain.lower), plain.upper)
        return plain.function(inside) * (1 + f.sphere((z - inside) / width))

    return plain._replace(function=function, optimum=optimum)
