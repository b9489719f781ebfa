"""A model in words: each branch as the conditions under which it is open."""

import math
from typing import NamedTuple

import numpy as np

from evo_coordinator.dendritic.inputs import Category, Input, Scaled
from evo_coordinator.dendritic.model import Model
from evo_coordinator.dendritic.neuron import Branch, Neuron, Numbers

_ACROSS = np.linspace(0, 1, 201)


class Condition(NamedTuple):
    column: str
    test: str
    span: str  # of the input, in the column's own units
    gate: Numbers  # the synapse's output across that span


class Rule(NamedTuple):
    gain: float
    conditions: list[Condition]


class Reading(NamedTuple):
    """One neuron."""

    outcome: str
    threshold: float
    rules: list[Rule]


def read_neurons(model: Model) -> list[Reading]:
    if model.classes:
        outcomes = [f"{model.target} = {label}" for label in model.classes[-len(model.neurons) :]]
    else:
        low, high = model.scale
        outcomes = [f"{model.target} > {_rounded((low + high) / 2, high - low or 1)}"]
    return [
        Reading(outcome, neuron.soma_threshold, [_rule(model, neuron, b) for b in neuron.branches])
        for outcome, neuron in zip(outcomes, model.neurons, strict=True)
    ]


def describe(model: Model) -> list[str]:
    lines = []
    for reading in read_neurons(model):
        if not reading.rules:
            lines.append(f"{reading.outcome}: no branch is left, so the output is constant.")
            continue
        lines.append(f"{reading.outcome} as these branches add up past {reading.threshold:.2f}:")
        for rule in reading.rules:
            tests = " and ".join(f"{one.column} {one.test}" for one in rule.conditions)
            lines.append(f"  {rule.gain:.2f} if {tests or 'always'}")
    return lines


def _rule(model: Model, neuron: Neuron, branch: Branch) -> Rule:
    gates = [synapse.gate(_ACROSS, neuron.steepness) for synapse in branch.synapses]
    peak = branch.gain * math.prod(gate.max() for gate in gates)
    conditions = []
    for synapse, gate in zip(branch.synapses, gates, strict=True):
        # A synapse switches half way, or sooner if its branch then fires the soma alone.
        level = (gate[0] + gate[-1]) / 2
        if model.classes and peak > 0 and neuron.soma_threshold / peak > gate.min() / gate.max():
            level = min(level, gate.max() * neuron.soma_threshold / peak)
        conditions.append(_condition(model.encoding.inputs[synapse.input], gate, level))
    return Rule(branch.gain, conditions)


def _condition(source: Input, gate: Numbers, level: float) -> Condition:
    rises = gate[-1] >= gate[0]
    if isinstance(source, Scaled):
        middle = _ACROSS[abs(gate - level).argmin()]
        width = source.high - source.low
        low, edge, high = (_rounded(source.low + at * width, width) for at in (0, middle, 1))
        return Condition(source.column, f"{'>' if rises else '<'} {edge}", f"{low} to {high}", gate)
    value = source.value if isinstance(source, Category) else ""
    test = f"{'is' if rises else 'is not'} {value or 'missing'}"
    return Condition(source.column, test, "no, yes", np.where(_ACROSS < 0.5, gate[0], gate[-1]))


def _rounded(value: float, width: float) -> str:
    """To about a hundredth of the column's span."""
    return f"{round(float(value), 1 - int(np.floor(np.log10(width / 2)))) + 0.0:.10g}"
