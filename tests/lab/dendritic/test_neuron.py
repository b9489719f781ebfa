import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evo_lab.dendritic.neuron import Branch, Synapse, whole_neuron
from evo_lab.dendritic.objective import Objective
from evo_lab.dendritic.pruning import prune
from evo_lab.dendritic.settings import Budget, Hyperparameters
from evo_lab.dendritic.training import make_trainer, train
from evo_optim.algorithms import ALGORITHMS

PROPERTY = settings(max_examples=40, derandomize=True, deadline=None)


def plain_loss(hyper, point, inputs, targets, weights=None):
    return np.average((whole_neuron(hyper, point).output(inputs) - targets) ** 2, weights=weights)


def test_a_neuron_worked_by_hand():
    """With k = ln 3, a synapse at w x - theta = 0, 1, -1, 2 gives 1/2, 3/4, 1/4, 9/10."""
    hyper = Hyperparameters(2, math.log(3), 5 * math.log(3), 0.4)
    point = np.array([1, 0, -1, 1, 1, -1, 0, -1.0])
    inputs = np.ones((1, 2))
    neuron = whole_neuron(hyper, point)
    assert neuron.membrane(inputs) == pytest.approx(1 / 2 * 3 / 4 + 1 / 4 * 9 / 10)  # 0.6
    assert neuron.output(inputs) == pytest.approx(3 / 4)
    assert Objective(hyper, inputs, np.ones(1))(point[None]) == pytest.approx(1 / 16, rel=1e-5)


@PROPERTY
@given(
    st.integers(1, 1200), st.integers(1, 6), st.integers(1, 5), st.floats(0.5, 25), st.integers(0)
)
def test_the_kernel_agrees_with_the_equations(rows, columns, branches, steepness, seed):
    rng = np.random.default_rng(seed)
    hyper, inputs = Hyperparameters(branches, steepness), rng.random((rows, columns))
    targets, weights = rng.random((2, rows))
    objective = Objective(hyper, inputs, targets, weights)
    points = rng.uniform(-1, 1, (3, objective.size))
    wanted = [plain_loss(hyper, point, inputs, targets, weights) for point in points]
    assert objective(points) == pytest.approx(wanted, abs=1e-5)

    loss, gradient = objective.with_gradient(points[0])
    step = 1e-6 * rng.normal(size=objective.size)
    after, before = (
        plain_loss(hyper, points[0] + s, inputs, targets, weights) for s in (step, -step)
    )
    assert loss == pytest.approx(wanted[0], abs=1e-5)
    assert 1e6 * gradient @ step == pytest.approx(1e6 * (after - before) / 2, abs=1e-4, rel=1e-3)


@pytest.mark.parametrize("threshold", [-1, 1])
def test_hundreds_of_steep_synapses_neither_overflow_nor_underflow(threshold):
    hyper, inputs = Hyperparameters(3, 1000, 1000), np.random.default_rng(0).random((70, 500))
    objective = Objective(hyper, inputs, np.zeros(70))
    point = np.repeat([-threshold, threshold], 1500).astype(float)
    loss, gradient = objective.with_gradient(point)
    assert loss == objective(point[None])[0] == pytest.approx(float(threshold < 0))
    assert not gradient.any()


@pytest.mark.parametrize("name", [*sorted(set(ALGORITHMS) - {"tpe", "cma-es"}), "gradient-descent"])
def test_every_algorithm_trains_it(name):
    inputs = np.linspace(0, 1, 40)[:, None]
    targets, hyper = 1.0 * (inputs[:, 0] > 0.5), Hyperparameters(3)
    objective, budget = Objective(hyper, inputs, targets), Budget(10, 40, 1)
    point, progress = train(objective, make_trainer(name, {}), budget)
    assert abs(point).max() <= 1
    assert progress[-1][0] <= budget.evaluations
    assert progress[-1][1] == pytest.approx(plain_loss(hyper, point, inputs, targets), rel=1e-4)
    assert progress[-1][1] < min(progress[0][1], 0.15)


def test_pruning_leaves_only_what_varies():
    weights = [[1, 0, 1], [1, -1, 0], [0, 0, 0]]
    thresholds = [[0.5, -0.1, -1], [0.5, -0.5, 1], [0.2, -1, -1]]  # alive, dead, constant
    neuron = whole_neuron(Hyperparameters(3, 10), np.array([weights, thresholds], float).ravel())
    inputs = np.random.default_rng(0).random((200, 3))
    pruned = prune(neuron, inputs, neuron.output(inputs), np.ones(200), 0.01)
    assert [[one.input for one in branch.synapses] for branch in pruned.branches] == [[0]]
    assert pruned.branches[0].gain == pytest.approx(1 / (1 + math.exp(-1)), abs=1e-3)
    assert pruned.output(inputs) == pytest.approx(neuron.output(inputs), abs=1e-3)


@PROPERTY
@given(st.integers(0), st.floats(0, 0.5))
def test_pruning_keeps_to_its_tolerance(seed, tolerance):
    rng = np.random.default_rng(seed)
    inputs, weights = rng.random((50, 3)), rng.random(50)
    neuron = whole_neuron(Hyperparameters(4), rng.uniform(-1, 1, 24))
    targets = neuron.output(inputs) + rng.normal(0, 0.05, 50)
    before, after = (
        np.average((one.output(inputs) - targets) ** 2, weights=weights)
        for one in (neuron, prune(neuron, inputs, targets, weights, tolerance))
    )
    assert after <= before * (1 + tolerance) + 1e-3 * np.cov(targets, aweights=weights)


def test_a_repeated_branch_is_merged():
    neuron = whole_neuron(Hyperparameters(3, 10), np.array([1, 1, 1, 0.5, 0.5, 0.5]))
    inputs = np.linspace(0, 1, 50)[:, None]
    pruned = prune(neuron, inputs, neuron.output(inputs), np.ones(50), 0.01)
    assert pruned.branches == (Branch(3, (Synapse(0, 1, 0.5),)),)
