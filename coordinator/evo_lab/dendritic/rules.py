"""A model in words: each branch as the conditions under which it is open."""

import math
from typing import NamedTuple

import numpy as np

from evo_lab.dendritic.inputs import Category, Input, Scaled
from evo_lab.dendritic.model import NeuronModel
from evo_lab.dendritic.neuron import Branch, Neuron, Numbers

_ACROSS = np.linspace(0, 1, 201)


class Condition(NamedTuple):
    column: str
    test: str
    span: str  # of the input, in the column's own units
    gate: Numbers  # the synapse's output across that span


class Rule(NamedTuple):
    gain: float
    conditions: list[Condition]


class RuleSet(NamedTuple):
    """One neuron."""

    outcome: str
    threshold: float
    rules: list[Rule]


def read_neurons(model: NeuronModel) -> list[RuleSet]:
    if model.classes:
        outcomes = [f"{model.target} = {label}" for label in model.classes[-len(model.neurons) :]]
    else:
        low, high = model.scale
        outcomes = [f"{model.target} > {_rounded((low + high) / 2, high - low or 1)}"]
    return [
        RuleSet(outcome, neuron.soma_threshold, [_rule(model, neuron, b) for b in neuron.branches])
        for outcome, neuron in zip(outcomes, model.neurons, strict=True)
    ]


def describe(model: NeuronModel) -> list[str]:
    lines = []
    for reading in read_neurons(model):
        if not reading.rules:
            lines.append(f"{reading.outcome}: no branch is left, so the output is constant.")
            continue
        lines.append(f"{reading.outcome} as these branches add up past {reading.threshold:.2f}:")
        lines += [f"  {_sentence(rule)}" for rule in reading.rules]
    return lines


def _sentence(rule: Rule) -> str:
    """A synapse that cannot even halve its branch is no condition of it, only a nudge."""
    needs: list[str] = []
    nudges: list[str] = []
    for column, test, _, gate in rule.conditions:
        (needs if 2 * gate.min() < gate.max() else nudges).append(f"{column} {test}")
    when = f"if {' and '.join(needs)}" if needs else "always"
    return f"{rule.gain:.2f} {when}" + (f" (more if {', '.join(nudges)})" if nudges else "")


def _rule(model: NeuronModel, neuron: Neuron, branch: Branch) -> Rule:
    """Two synapses on one input make one condition."""
    gates: dict[Input, Numbers] = {}
    for synapse in branch.synapses:
        source = model.encoding.inputs[synapse.input]
        across = _ACROSS if isinstance(source, Scaled) else _ACROSS.round()
        gates[source] = synapse.gate(across, neuron.steepness) * gates.get(source, 1.0)
    peak = branch.gain * math.prod(gate.max() for gate in gates.values())
    conditions = []
    for source, gate in gates.items():
        # A condition holds from half way, or sooner if its branch then fires the soma alone.
        level = (gate.min() + gate.max()) / 2
        alone = gate.max() * neuron.soma_threshold / max(peak, 1e-9)
        if model.classes and gate.min() < alone < level:
            level = alone
        conditions.append(_condition(source, gate, _ACROSS[gate >= level]))
    return Rule(branch.gain, conditions)


def _condition(source: Input, gate: Numbers, opened: Numbers) -> Condition:
    if not isinstance(source, Scaled):
        value = source.value if isinstance(source, Category) else ""
        test = f"{'is not' if opened[0] == 0 else 'is'} {value or 'missing'}"
        return Condition(source.column, test, "no, yes", gate)
    width = source.high - source.low
    low, first, last, high = (
        _rounded(source.low + at * width, width) for at in (0, opened[0], opened[-1], 1)
    )
    test = f"> {first}" if opened[-1] == 1 else f"< {last}"
    if opened[0] > 0 and opened[-1] < 1:
        test = f"from {first} to {last}"
    return Condition(source.column, test, f"{low} to {high}", gate)


def _rounded(value: float, width: float) -> str:
    """To about a hundredth of the column's span."""
    return f"{round(float(value), 1 - int(np.floor(np.log10(width / 2)))) + 0.0:.10g}"
