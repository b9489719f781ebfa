"""`evofarm.minimize`: any algorithm on a user's own function."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from msgspec import Meta, Struct
from numpy.typing import ArrayLike

from evo_optim import MAX_POPULATION
from evo_optim.algorithms import make_algorithm
from evo_optim.algorithms.base import Losses, Points, Problem
from evo_optim.drivers import spend
from evo_optim.problems import own
from evo_optim.problems.constraints import constrained
from evo_shared.checking import checked
from evo_shared.errors import InputError

EQUALITY_TOLERANCE = 1e-4
Constraint = Callable[[Points], Points]  # a row of excesses for each point


@dataclass(frozen=True)
class Minimum:
    """Named as in SciPy's `OptimizeResult`."""

    x: Points
    fun: float  # what the function returned at x
    nfev: int
    nit: int  # generations after the first
    success: bool  # x is feasible, and its value is neither NaN nor +infinity
    message: str
    maxcv: float  # the largest violation of a constraint at x


class _Arguments(Struct):
    algorithm: str
    population: Annotated[int, Meta(ge=2, le=MAX_POPULATION)]
    evaluations: Annotated[int, Meta(ge=1)]
    seed: Annotated[int, Meta(ge=0)]


def minimize(
    function: Callable[[Any], Any],
    bounds: Any,
    algorithm: str = "mbo-abcfe",
    *,
    population: int = 50,
    evaluations: int = 8000,
    seed: int = 0,
    vectorized: bool = False,
    constraints: Any = (),
    parameters: Mapping[str, object] | None = None,
    x0: ArrayLike | None = None,
) -> Minimum:
    """The lowest value found in exactly so many evaluations. NaN ranks last.

    `bounds` are a (low, high) pair for each coordinate, or SciPy's `Bounds`. If `vectorized`, the
    function and the constraints take one point per row. A constraint is a function whose values
    have to be at most 0, or one of SciPy's kinds. `x0` is a point, or rows, to start from.
    """
    given = {"algorithm": algorithm, "population": population, "evaluations": evaluations}
    arguments = checked(_plain(given | {"seed": seed}), _Arguments, "argument")
    method = make_algorithm(algorithm, _plain(parameters or {}))
    lower, upper = own.box(bounds)
    own.require_room(arguments.population, len(lower))
    if not callable(function):
        raise InputError("the first argument has to be a function")
    several = isinstance(constraints, Iterable) and not isinstance(constraints, Mapping)
    limits = [_constraint(one, vectorized) for one in (constraints if several else [constraints])]
    leader: tuple[float, float, float] | None = None  # the best point's loss, value and violation

    def objective(points: Points, _: int) -> Losses:
        nonlocal leader
        losses = values = own.values_of(function, points, vectorized, "the function")
        if limits:
            excesses = np.hstack([limit(points) for limit in limits])
            losses = constrained(values, excesses)
        losses = np.fmin(losses, np.inf)
        n = losses.argmin()
        if leader is None or losses[n] < leader[0]:
            leader = losses[n], values[n], excesses[n].max(initial=0) if limits else 0
        return losses

    problem = Problem(lower, upper, arguments.population, 1, _starts(x0, lower, upper))
    best = spend(arguments.evaluations, method, problem, objective, arguments.seed)
    assert leader is not None
    _, value, violation = map(float, leader)
    failure = "no point had a finite value" * (not value < np.inf)
    if violation:
        failure = "no point met the constraints"
    message = failure or "used its evaluations"
    return Minimum(
        best.point, value, best.evaluations, best.generation, not failure, message, violation
    )


def _plain(values: Mapping[str, object]) -> dict[str, object]:
    return {k: v.item() if isinstance(v, np.generic) else v for k, v in values.items()}


def _starts(x0: ArrayLike | None, lower: Points, upper: Points) -> Points | None:
    if x0 is None:
        return None
    starts = np.array(x0, np.float64, ndmin=2)
    if starts.shape[1:] != lower.shape or not ((lower <= starts) & (starts <= upper)).all():
        raise InputError(f"x0 has to have {len(lower)} coordinates, all within the bounds")
    return starts


def _constraint(given: Any, vectorized: bool) -> Constraint:
    if callable(given):
        function, low, high = given, -np.inf, 0.0
    elif isinstance(given, Mapping) and given.get("type") in ("eq", "ineq") and "fun" in given:
        low, high = 0.0, 0.0 if given["type"] == "eq" else np.inf

        def function(x: Points) -> Any:
            return given["fun"](x, *given.get("args", ()))
    elif hasattr(given, "A"):
        function, low, high, vectorized = lambda x: x @ given.A.T, given.lb, given.ub, True
    elif hasattr(given, "fun"):
        function, low, high = given.fun, given.lb, given.ub
    else:
        raise InputError(
            "a constraint is a function whose values have to be at most 0, "
            "or SciPy's NonlinearConstraint, LinearConstraint or dictionary"
        )
    slack = EQUALITY_TOLERANCE * np.equal(low, high)

    def excesses(points: Points) -> Points:
        values = own.rows_of(function, points, vectorized, "a constraint")
        if slack.size not in (1, values.shape[1]):
            raise InputError(f"a constraint has {slack.size} limits for {values.shape[1]} values")
        with np.errstate(invalid="ignore"):  # an infinite value at an infinite limit
            beyond: Points = np.fmax(low - values, values - high) - slack
        return beyond

    return excesses
