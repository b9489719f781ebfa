"""A trained neuron: branches that multiply their synapses, and a soma that adds the branches."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from evo_lab.dendritic.settings import Hyperparameters, Steepness
from evo_shared.record import Record

Numbers = NDArray[np.float64]
Bounded = Annotated[float, Meta(ge=-1e9, le=1e9)]


def sigmoid(values: Numbers) -> Numbers:
    odds: Numbers = np.exp(-values.clip(-40, 40))
    return 1 / (1 + odds)


class Synapse(Record, frozen=True):
    input: Annotated[int, Meta(ge=0)]
    weight: Bounded
    threshold: Bounded

    def gate(self, values: Numbers, steepness: float) -> Numbers:
        return sigmoid(steepness * (self.weight * values - self.threshold))  # Eq. 1


class Branch(Record, frozen=True):
    gain: Annotated[float, Meta(ge=0, le=1e9)]  # stands for the parts that were pruned
    synapses: tuple[Synapse, ...]

    def product(self, inputs: Numbers, steepness: float) -> Numbers:
        product = np.full(len(inputs), self.gain)
        for synapse in self.synapses:
            product *= synapse.gate(inputs[:, synapse.input], steepness)  # Eq. 3
        return product


class Neuron(Record, frozen=True):
    branches: tuple[Branch, ...]
    steepness: Steepness
    soma_steepness: Annotated[float, Meta(gt=0, le=1e9)]
    soma_threshold: Bounded

    def membrane(self, inputs: Numbers) -> Numbers:
        products = (branch.product(inputs, self.steepness) for branch in self.branches)
        return sum(products, np.zeros(len(inputs)))  # Eq. 4

    def output(self, inputs: Numbers) -> Numbers:
        return sigmoid(self.soma_steepness * (self.membrane(inputs) - self.soma_threshold))  # Eq. 5


def whole_neuron(hyper: Hyperparameters, point: Numbers, inputs: Sequence[int] = ()) -> Neuron:
    """The neuron of a point of the search, with every synapse. `inputs` renumbers them."""
    pairs = np.moveaxis(point.reshape(2, hyper.branches, -1), 0, -1).tolist()
    inputs = inputs or range(len(pairs[0]))
    branches = tuple(
        Branch(1.0, tuple(Synapse(inputs[i], *pair) for i, pair in enumerate(branch)))
        for branch in pairs
    )
    return Neuron(branches, hyper.steepness, hyper.soma_steepness, hyper.soma_threshold)
