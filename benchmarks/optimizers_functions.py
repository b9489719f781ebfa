"""Holds the test functions to independent libraries, wherever one has the same definition.

pip install --no-deps niapy opytimark optproblems diversipy enoppy deap
python benchmarks/optimizers_functions.py [--write tests/lab/independent_values.json]
"""

import argparse
import json
from pathlib import Path

import numpy as np
from deap import benchmarks as deap
from enoppy.paper_based.rwco_2020 import TensionCompressionSpringDesignProblem
from niapy import problems as niapy
from optproblems.continuous import FletcherPowell
from opytimark.markers import n_dimensional as opytimark

from evo_optim.problems import spring
from evo_optim.problems.catalogue import FUNCTIONS

TOLERANCE = 1e-9


def of_niapy(name):
    return "NiaPy", lambda x: getattr(niapy, name)(len(x)).evaluate(x)


def of_opytimark(name):
    return "opytimark", lambda x: getattr(opytimark, name)()(x)


def quartic(x):
    """Its noise is drawn again and taken off."""
    np.random.seed(0)
    noisy = opytimark.Quartic()(x)
    np.random.seed(0)
    return noisy - np.random.uniform()


def fletcher_powell(x):
    """With the coefficients that ours draws from the seed 0."""
    theirs, rng = FletcherPowell(len(x)), np.random.default_rng(0)
    theirs.alpha = rng.uniform(-np.pi, np.pi, len(x))
    theirs.a, theirs.b = rng.uniform(-100, 100, (2, len(x), len(x)))
    theirs.init_vector_e()
    return theirs.objective_function(x)


INDEPENDENT = {
    "ackley": of_niapy("Ackley"),
    "alpine": of_opytimark("Alpine1"),
    "brown": of_opytimark("Brown"),
    "dixon-price": of_opytimark("DixonPrice"),
    "fletcher-powell": ("optproblems", fletcher_powell),
    "griewank": of_niapy("Griewank"),
    "holzman": ("opytimark", quartic),
    "levy": of_opytimark("Levy"),
    "pathological": of_opytimark("Pathological"),
    "powell": of_niapy("Powell"),
    "quartic": ("opytimark", quartic),
    "rastrigin": of_niapy("Rastrigin"),
    "rosenbrock": of_niapy("Rosenbrock"),
    "schwefel-2.26": ("DEAP", lambda x: deap.schwefel(x)[0]),
    "schwefel-1.2": of_niapy("Ridge"),
    "schwefel-2.22": of_niapy("Schwefel222"),
    "schwefel-2.21": of_niapy("Schwefel221"),
    "sphere": of_niapy("Sphere"),
    "step": of_niapy("Step2"),
    "sum-squares": of_niapy("SumSquares"),
    "zakharov": of_niapy("Zakharov"),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", type=Path, help="their values at one point, for the tests")
    target, rng, kept, worst = parser.parse_args().write, np.random.default_rng(1), {}, {}
    for name, (library, theirs) in INDEPENDENT.items():
        for dimensions in 40, 20, 8:
            function, lower, upper, *_ = FUNCTIONS[name](dimensions, np.random.default_rng(0))
            points = rng.uniform(lower, upper, (30, dimensions)).round(2)
            values = np.array([theirs(x) for x in points], float)
            worst[name] = max(worst.get(name, 0), np.abs(function(points) / values - 1).max())
        kept[name] = [library, points[0].tolist(), values[0]]
        print(f"{name:16}{library:12}{worst[name]:.1g}")
    points, design = (
        rng.uniform(spring.LOWER, spring.UPPER, (90, 3)),
        TensionCompressionSpringDesignProblem(),
    )
    values = np.array([[*design.get_objs(x), *design.get_cons(x)] for x in points])
    worst["spring"] = np.abs(
        np.c_[spring.weight(points), spring.excesses(points)] / values - 1
    ).max()
    print(f"{'spring':16}{'enoppy':12}{worst['spring']:.1g}")
    print("No library has:", ", ".join(name for name in FUNCTIONS if name not in INDEPENDENT))
    if target:
        lines = [f"{json.dumps(name)}: {json.dumps(row)}" for name, row in kept.items()]
        target.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    raise SystemExit(int(max(worst.values()) > TOLERANCE))
