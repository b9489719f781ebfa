"""CPU time at equal evaluations against NiaPy, mealpy and SciPy, in turns on one core.

taskset -c 1 python benchmarks/optimizers_speed.py --niapy PYTHON --mealpy PYTHON

Each PYTHON has that library installed: mealpy needs an older NumPy than evofarm's. The objective
is the sphere, in the quickest form that each library takes, so the optimizer is what is timed.
"""

import argparse
import os
import statistics
import subprocess
import sys
import time
from contextlib import ExitStack
from operator import attrgetter

import numpy as np

POPULATION, EDGE = 50, 5.12
RIVALS = {
    "mbo": ["niapy basic.MonarchButterflyOptimization"],
    "de": ["niapy basic.DifferentialEvolution", "mealpy DE.OriginalDE", "scipy rand1bin"],
    "jade": ["mealpy DE.JADE"],
    "shade": [
        "niapy modified.SuccessHistoryAdaptiveDifferentialEvolution",
        "mealpy SHADE.OriginalSHADE",
    ],
    "firefly": ["niapy basic.FireflyAlgorithm", "mealpy FFA.OriginalFFA"],
    "abc": ["niapy basic.ArtificialBeeColonyAlgorithm", "mealpy ABC.OriginalABC"],
    "pso": ["niapy basic.ParticleSwarmAlgorithm", "mealpy PSO.OriginalPSO"],
    "bbo": ["mealpy BBO.OriginalBBO", "mealpy BBO.DevBBO"],
}


def evofarm(name, dimensions, evaluations, seed):
    from evofarm import minimize

    bounds = [(-EDGE, EDGE)] * dimensions
    options = {"population": POPULATION, "evaluations": evaluations, "seed": seed}
    name, _, per_point = name.partition("/")
    function = (lambda x: x.dot(x)) if per_point else (lambda x: np.vecdot(x, x))
    found = minimize(function, bounds, name, vectorized=not per_point, **options)
    return found.nfev, found.fun


def niapy(name, dimensions, evaluations, seed):
    from niapy import algorithms
    from niapy.problems import Problem
    from niapy.task import Task

    class Sphere(Problem):
        def _evaluate(self, x):
            return x.dot(x)

    task = Task(Sphere(dimensions, -EDGE, EDGE), max_evals=evaluations)
    size = {} if "Random" in name else {"population_size": POPULATION}
    _, value = attrgetter(name)(algorithms)(seed=seed, **size).run(task)
    return task.evals, value


def mealpy(name, dimensions, evaluations, seed):
    import mealpy

    bounds = mealpy.FloatVar([-EDGE] * dimensions, [EDGE] * dimensions)
    problem = {"obj_func": lambda x: x.dot(x), "bounds": bounds, "minmax": "min", "log_to": None}
    model = attrgetter(name)(mealpy)(epoch=evaluations // POPULATION, pop_size=POPULATION)
    best = model.solve(problem, termination={"max_fe": evaluations}, seed=seed)
    return model.nfe_counter, best.target.fitness


def scipy(name, dimensions, evaluations, seed):
    from scipy.optimize import differential_evolution

    rng = np.random.default_rng(seed)
    found = differential_evolution(
        lambda x: np.vecdot(x, x, axis=0),
        [(-EDGE, EDGE)] * dimensions,
        strategy=name,
        maxiter=evaluations // POPULATION - 1,
        init=rng.uniform(-EDGE, EDGE, (POPULATION, dimensions)),
        mutation=0.5,
        recombination=0.9,
        tol=0,
        polish=False,
        rng=rng,
        vectorized=True,
        updating="deferred",
    )
    return (found.nit + 1) * POPULATION, found.fun


def serve():
    for line in sys.stdin:
        library, name, *numbers = line.split()
        began = time.process_time()
        evaluations, value = globals()[library](name, *map(int, numbers))
        print((time.process_time() - began) / evaluations, value, flush=True)


def compare(arguments):
    with ExitStack() as stack:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        servers = {
            library: stack.enter_context(
                subprocess.Popen(
                    [getattr(arguments, library, sys.executable), "-P", __file__, "--serve"],
                    env=os.environ | {"OMP_NUM_THREADS": "1"},
                    **pipes,
                )
            )
            for library in ("evofarm", "niapy", "mealpy", "scipy")
        }

        def measure(entrant, evaluations, seed):
            server = servers[entrant.split()[0]]
            print(entrant, arguments.dimensions, evaluations, seed, file=server.stdin, flush=True)
            return [float(word) for word in server.stdout.readline().split()]

        for name in arguments.algorithms:
            entrants = [f"evofarm {name}", f"evofarm {name}/per-point", *RIVALS[name]]
            for entrant in entrants:
                measure(entrant, 4 * POPULATION, 0)  # imports
            turns = [
                [measure(entrant, arguments.evaluations, seed) for entrant in entrants]
                for seed in range(arguments.repeats)
            ]
            medians = [
                [*map(statistics.median, zip(*runs, strict=True))]
                for runs in zip(*turns, strict=True)
            ]
            for entrant, (seconds, value) in zip(entrants, medians, strict=True):
                print(
                    f"{entrant:60}{1e3 * seconds * arguments.evaluations:8.1f} ms"
                    f"{seconds / medians[0][0]:7.1f}x   best {value:.2g}",
                    flush=True,
                )


if __name__ == "__main__" and sys.argv[1:] == ["--serve"]:
    serve()
elif __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--niapy", required=True)
    parser.add_argument("--mealpy", required=True)
    parser.add_argument("--algorithms", nargs="+", choices=RIVALS, default=RIVALS)
    parser.add_argument("--dimensions", type=int, default=20)
    parser.add_argument("--evaluations", type=int, default=8000)
    parser.add_argument("--repeats", type=int, default=7)
    compare(parser.parse_args())
