"""One run of the neuron under NiaPy's or mealpy's DE, which score one individual at a time.

benchmarks/dendritic_speed.py runs this in an environment that has those libraries.
"""

import json
import sys
import time

import numpy as np

BRANCHES, STEEPNESS, THRESHOLD, POPULATION, GENERATIONS = 10, 5, 0.5, 50, 250


def make_loss(inputs, targets):
    """As quick as we could make it in NumPy: float32, in place, and one division a branch."""
    columns = np.ascontiguousarray(inputs.T, np.float32)[:, None, :]
    targets = targets.astype(np.float32)

    def loss(point):
        scaled = (STEEPNESS * point).astype(np.float32).reshape(2, BRANCHES, -1)
        odds = scaled[0].T[:, :, None] * columns
        np.subtract(scaled[1].T[:, :, None], odds, out=odds)
        np.exp(odds, out=odds)
        odds += 1
        membrane = (1 / odds.prod(axis=0)).sum(axis=0)
        errors = 1 / (1 + np.exp(STEEPNESS * (THRESHOLD - membrane))) - targets
        return float(errors @ errors) / len(errors)

    return loss


def niapy(loss, size, seed):
    from niapy.algorithms.basic import DifferentialEvolution
    from niapy.problems import Problem
    from niapy.task import Task

    class Neuron(Problem):
        def _evaluate(self, x):
            return loss(x)

    task = Task(problem=Neuron(size, -1, 1), max_evals=POPULATION * (GENERATIONS + 1))
    search = DifferentialEvolution(POPULATION, 0.5, 0.9, seed=seed)
    return lambda: search.run(task)[1]


def mealpy(loss, size, seed):
    from mealpy import DE, FloatVar

    problem = {"obj_func": loss, "bounds": FloatVar([-1] * size, [1] * size), "log_to": None}
    search = DE.OriginalDE(epoch=GENERATIONS, pop_size=POPULATION, wf=0.5, cr=0.9)
    return lambda: search.solve(problem | {"minmax": "min"}, seed=seed).target.fitness


if __name__ == "__main__":
    library, file, seed = sys.argv[1:]
    inputs, targets = np.load(file).values()
    prepare = {"niapy": niapy, "mealpy": mealpy}[library]
    run = prepare(make_loss(inputs, targets), 2 * BRANCHES * inputs.shape[1], int(seed))
    np.seterr(over="ignore", under="ignore")
    began = time.process_time()
    found = float(run())
    print(json.dumps([time.process_time() - began, found]))
