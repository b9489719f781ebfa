"""Removes dead or repeated branches and constant synapses, as the training rows show them."""

import numpy as np
from msgspec.structs import replace

from evo_lab.dendritic.neuron import Branch, Neuron, Numbers, Synapse, sigmoid

_NO_ERROR = 1e-3  # of the variance explained: a perfect fit may lose a little too


def prune(
    neuron: Neuron, inputs: Numbers, targets: Numbers, weights: Numbers, tolerance: float
) -> Neuron:
    """Parts go for as long as the error stays within `tolerance` of the whole neuron's."""
    if not tolerance:
        return neuron
    shares = weights / weights.sum()
    pruner = _Pruner(neuron, inputs, targets, shares)
    first = pruner.error(0)
    explained = max(float(shares @ (targets - shares @ targets) ** 2) - first, 1e-12)
    # A share of the error alone could be all that a weak signal explains.
    slack = tolerance * min(first, explained) + _NO_ERROR * explained
    for part in (0.01, 0.1, 0.3, 1):  # in rounds, so that what matters least goes first
        for j in list(pruner.branches):
            if not pruner.remove_branch(j, first + part * slack):
                pruner.remove_synapses(j, first + part * slack)
    strongest = sorted(pruner.branches, key=lambda j: -pruner.products[j].std())
    branches = tuple(pruner.branches[j] for j in strongest)
    return replace(neuron, branches=branches, soma_threshold=pruner.threshold)


class _Pruner:
    def __init__(self, neuron: Neuron, inputs: Numbers, targets: Numbers, shares: Numbers) -> None:
        self.neuron, self.inputs, self.targets, self.shares = neuron, inputs, targets, shares
        self.branches, self.threshold = dict(enumerate(neuron.branches)), neuron.soma_threshold
        self.products = [one.product(inputs, neuron.steepness) for one in neuron.branches]
        self.membrane = np.sum(self.products, axis=0)

    def error(self, change: Numbers | float) -> float:
        outputs = sigmoid(self.neuron.soma_steepness * (self.membrane + change - self.threshold))
        return float(self.shares @ (outputs - self.targets) ** 2)

    def remove_branch(self, j: int, limit: float) -> bool:
        """It merges with another of the same shape, or else gives way to a constant."""
        product, shape = self.products[j], _shape(self.branches[j])
        for other, twin in self.branches.items():
            if other != j and _shape(twin) == shape:
                both = _merged(twin, self.branches[j])
                joint = both.product(self.inputs, self.neuron.steepness)
                if self.error(change := joint - self.products[other] - product) <= limit:
                    self.branches[other], self.products[other] = both, joint
                    self.membrane += change
                    break
        else:
            mean = float(self.shares @ product)
            if self.error(mean - product) > limit:
                return False
            self.membrane -= product
            self.threshold -= mean
        del self.branches[j]
        return True

    def remove_synapses(self, j: int, limit: float) -> None:
        """Each gives way to a constant, which joins the branch's gain."""
        for synapse in self.branches[j].synapses:
            product, branch = self.products[j], self.branches[j]
            rest = product / synapse.gate(self.inputs[:, synapse.input], self.neuron.steepness)
            constant = float(self.shares @ product) / max(float(self.shares @ rest), 1e-9)
            if self.error(change := constant * rest - product) <= limit:
                others = tuple(one for one in branch.synapses if one is not synapse)
                self.branches[j] = Branch(branch.gain * constant, others)
                self.products[j] = constant * rest
                self.membrane += change


def _shape(branch: Branch) -> list[tuple[int, bool]]:
    return [(one.input, one.weight > 0) for one in branch.synapses]


def _merged(first: Branch, second: Branch) -> Branch:
    gain = first.gain + second.gain
    part = second.gain / (gain or 1)
    synapses = (
        Synapse(
            a.input,
            a.weight + part * (b.weight - a.weight),
            a.threshold + part * (b.threshold - a.threshold),
        )
        for a, b in zip(first.synapses, second.synapses, strict=True)
    )
    return Branch(gain, tuple(synapses))
