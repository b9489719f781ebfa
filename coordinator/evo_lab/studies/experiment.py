"""Algorithms on test functions at equal numbers of evaluations: the runs of `bench` and `tune`."""

from collections.abc import Iterable, Sequence
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace

from evo_coordinator.data.processes import Pool
from evo_lab.studies.results import Results, RunResult, thinned
from evo_lab.studies.running import run_seed, run_study
from evo_optim import own_code
from evo_optim.algorithms import make_algorithm
from evo_optim.algorithms.base import Losses, Points, Problem, Random
from evo_optim.algorithms.own import OwnAlgorithm
from evo_optim.drivers import spend
from evo_optim.problems import catalogue, own
from evo_optim.problems.catalogue import FUNCTIONS, PROBLEMS, SPRING
from evo_optim.problems.constraints import INFEASIBLE
from evo_optim.problems.functions import Function
from evo_shared.checking import unknown
from evo_shared.errors import InputError
from evo_shared.record import Record

VALUE, CONVERGENCE = "value", "convergence"  # a run's figure and its curve


class Task(Record, frozen=True, kw_only=True):
    function: str
    dimensions: int
    evaluations: int
    bounds: tuple[float, float] | None = None  # in place of the function's own
    shift: bool = False
    rotate: bool = False
    vectorized: bool = False  # of a user's own function

    @property
    def name(self) -> str:
        return SPRING if self.function == SPRING else f"{self.function} {self.dimensions}-D"

    def check(self) -> None:
        if self.bounds:
            own.box([self.bounds])
            if self.bounds[0] == self.bounds[1]:
                raise InputError("the bounds are equal, so there is nothing to search")
        if not own_code.is_own(self.function):
            if self.function not in PROBLEMS:
                raise unknown("function", self.function, PROBLEMS)
            if self.dimensions < 2:
                raise InputError(f"{self.function} needs at least 2 dimensions")
        elif not callable(own_code.load(self.function)):
            raise InputError(f"{self.function} is not a function")
        elif not self.bounds:
            raise InputError(f"{self.function} needs a box, such as --bounds -5 5")
        elif self.shift or self.rotate:
            raise InputError(f"{self.function} has no known optimum to shift or rotate about")

    def instance(self, rng: Random) -> tuple[Function, Points, Points]:
        """The function, and the corners of its box."""
        lower, upper = np.outer(self.bounds or (0, 0), np.ones(self.dimensions))
        if own_code.is_own(self.function):
            return self._own_function(), lower, upper
        benchmark = PROBLEMS[self.function](self.dimensions, rng)
        if self.bounds and self.function != SPRING:
            benchmark = benchmark._replace(lower=lower, upper=upper)
        if self.shift or self.rotate:
            benchmark = catalogue.moved(benchmark, self.shift, self.rotate, rng)
        return benchmark.function, benchmark.lower, benchmark.upper

    def _own_function(self) -> Function:
        function = own_code.load(self.function)

        def guarded(points: Points) -> Losses:
            with own_code.blamed(self.function):
                return own.values_of(function, points, self.vectorized, self.function)

        return guarded


class Method(Record, frozen=True):
    algorithm: str
    parameters: dict[str, Any]
    stream: int = 0  # methods of one stream meet the same instances and first generations

    def made(self) -> object:
        """The object whose attributes are the parameters."""
        algorithm = make_algorithm(self.algorithm, self.parameters)
        return algorithm.inner if isinstance(algorithm, OwnAlgorithm) else algorithm

    def checked(self) -> "Method":
        """With values in place of a command line's text."""
        made = self.made()
        return replace(
            self, parameters={k: getattr(made, k, v) for k, v in self.parameters.items()}
        )


class Experiment(Record, frozen=True):
    tasks: dict[str, Task]
    methods: dict[str, Method]
    population: int
    seed: int

    def __call__(self, task_name: str, method_name: str, number: int) -> RunResult:
        task, method = self.tasks[task_name], self.methods[method_name]
        algorithm = make_algorithm(method.algorithm, method.parameters)
        instance_seed, seed = (run_seed(self.seed, method.stream, number, use) for use in (0, 1))
        function, lower, upper = task.instance(np.random.default_rng(instance_seed))
        problem = Problem(lower, upper, self.population, generations=1)
        with np.errstate(all="ignore"):  # what overflows ranks last
            best = spend(task.evaluations, algorithm, problem, lambda x, _: function(x), seed)
        failed = INFEASIBLE if task.function == SPRING else np.inf
        curve = [(at, loss if loss < failed else np.inf) for at, loss in best.progress]
        return RunResult({VALUE: curve[-1][1]}, {CONVERGENCE: thinned(curve, task.evaluations)})

    def run(self, folder: Path, command: str, runs: int, pool: Pool) -> Results:
        settings = {"command": command, "population": self.population, "seed": self.seed}
        for task in self.tasks.values():
            task.check()
            own.require_room(self.population, task.dimensions)
            for field in Task.__struct_fields__:
                settings[f"{field} for {task.name}"] = getattr(task, field)
        for name, method in self.methods.items():
            settings[f"method {name}"] = method.checked()
        named = {task.function for task in self.tasks.values()}
        for name in filter(own_code.is_own, named | {m.algorithm for m in self.methods.values()}):
            settings[f"code of {name}"] = own_code.fingerprint(name)
        return run_study(folder, settings, self, product(self.tasks, self.methods), runs, pool)


def make_tasks(
    functions: Iterable[str], dimensions: Sequence[int], evaluations: int | None, **more: Any
) -> dict[str, Task]:
    """`all` is the 25 functions. The usual budget is the paper's: 8,000 at 20-D, 16,000 at 40-D."""
    names = [one for name in functions for one in (FUNCTIONS if name == "all" else [name])]
    tasks = []
    for wanted, name in product(dimensions, names):
        size = 3 if name == SPRING else wanted
        budget = evaluations or 400 * max(size, 20)
        tasks.append(Task(function=name, dimensions=size, evaluations=budget, **more))
    return {task.name: task for task in tasks}
