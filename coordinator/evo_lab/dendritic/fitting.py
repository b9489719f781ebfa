"""From a table's training rows to a model. docs/dendritic.md gives each step's reason."""

import math
from functools import partial

import numpy as np
from joblib import Parallel, delayed
from msgspec.structs import replace
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import LogisticRegression

from evo_lab.dendritic.columns import Indices
from evo_lab.dendritic.examples import Examples
from evo_lab.dendritic.inputs import learn_encoding
from evo_lab.dendritic.model import NeuronModel
from evo_lab.dendritic.neuron import Neuron, Numbers, whole_neuron
from evo_lab.dendritic.objective import Objective
from evo_lab.dendritic.pruning import prune
from evo_lab.dendritic.settings import FitSettings, Hyperparameters
from evo_lab.dendritic.training import GradientDescent, make_trainer, require_room, train
from evo_shared.errors import InputError

MAX_CLASSES = 1000
_MARGIN = 0.15  # a regression's targets keep clear of 0 and 1, which the soma cannot reach
_CLASS_SOMA, _REGRESSION_SOMA = 10.0, 5.0  # k_s
_FIRST_SLOPE = 3.0  # the greatest k w of the first generation
_POLISH_STEP = 0.3  # of k w
_PENALTY = 1.0  # on the sum of k |w|, over the number of rows
_SAMPLE_ROWS = 2048
_FEW_INPUTS = 6  # each gets two synapses on a branch, which can then be open in a band


def fit_model(examples: Examples, settings: FitSettings, jobs: int | None = None) -> NeuronModel:
    """`jobs` threads train the neurons of several classes."""
    if not examples.columns:
        raise InputError("no column is left to learn from")
    if len(examples.classes) > MAX_CLASSES:
        raise InputError(f"{len(examples.classes):,} classes are over the limit of {MAX_CLASSES:,}")
    encoding = learn_encoding(examples.columns, examples.text)
    inputs, values, classes = encoding.encode(examples.columns), examples.values, examples.classes
    require_room(settings.population, settings.branches, min(inputs.shape[1], settings.max_inputs))
    if classes:
        scale = 0.0, 1.0
        places = range(len(classes)) if len(classes) > 2 else [1]
        neurons = Parallel(jobs if len(places) > 1 else 1, prefer="threads")(
            delayed(_class_neuron)(inputs, 1.0 * (values == place), settings) for place in places
        )
    else:
        span = float(np.ptp(values)) / (1 - 2 * _MARGIN)
        low = float(values.min()) - _MARGIN * span
        scale = low, low + span
        targets = (values - low) / span if span else values * 0 + 0.5
        neurons = [_neuron(inputs, targets, np.ones(len(values)), _REGRESSION_SOMA, settings)]
    return NeuronModel(
        columns=tuple(examples.names),
        target=examples.target,
        classes=classes,
        scale=scale,
        encoding=encoding,
        neurons=tuple(neurons),
    )


def _class_neuron(inputs: Numbers, targets: Numbers, settings: FitSettings) -> Neuron:
    """Both sides count alike in training. The soma is then refitted to give probabilities."""
    share = float(targets.mean())
    weights = np.where(targets, 1 / share, 1 / (1 - share))
    neuron = _neuron(inputs, targets, weights, _CLASS_SOMA, settings)
    soma = LogisticRegression(C=100).fit(neuron.membrane(inputs)[:, None], targets)
    if (slope := soma.coef_.item()) < 1e-6:
        return _constant(share, settings)
    return replace(neuron, soma_steepness=slope, soma_threshold=-soma.intercept_.item() / slope)


def _constant(output: float, settings: FitSettings) -> Neuron:
    return Neuron((), settings.steepness, 1.0, math.log(1 / output - 1))


def _neuron(
    inputs: Numbers, targets: Numbers, weights: Numbers, soma: float, settings: FitSettings
) -> Neuron:
    trainer = make_trainer(settings.algorithm, settings.parameters)
    if not inputs.size or not np.ptp(targets):
        return _constant(float(targets.mean()), settings)
    rng = np.random.default_rng([settings.seed, 1])
    sample = inputs, targets, weights
    if len(inputs) > _SAMPLE_ROWS:
        drawn = rng.choice(len(inputs), _SAMPLE_ROWS, p=weights / weights.sum())
        sample = inputs[drawn], targets[drawn], np.ones(_SAMPLE_ROWS)
    chosen = _most_informative(*sample, settings.max_inputs, rng)
    if len(chosen) <= _FEW_INPUTS:
        chosen = chosen.repeat(2)
    hyper, seen = Hyperparameters(settings.branches, settings.steepness, soma), sample[0][:, chosen]
    objective = Objective(hyper, inputs[:, chosen], targets, weights)
    # The search needs only to come near if the polish, which sees every row, follows it.
    searched = Objective(hyper, seen, *sample[1:]) if settings.polish else objective
    starts = _open_neurons(hyper, seen.mean(axis=0), settings.population, rng)
    point = train(searched, trainer, settings, starts).point
    rows = weights.sum() ** 2 / (weights**2).sum()  # what the weighted rows are worth
    sparse = partial(_penalised, objective, _PENALTY * settings.steepness / rows)
    polish = GradientDescent(min(_POLISH_STEP / settings.steepness, 0.1))
    point = polish.descend(sparse, point, settings.polish).point
    neuron = whole_neuron(hyper, point, chosen.tolist())
    return prune(neuron, inputs, targets, weights, settings.prune)


def _most_informative(
    inputs: Numbers, targets: Numbers, weights: Numbers, most: int, rng: np.random.Generator
) -> Indices:
    """Ranked by trees, which see inputs that matter only together."""
    if inputs.shape[1] <= most:
        return np.arange(inputs.shape[1])
    trees = ExtraTreesRegressor(
        30, min_samples_leaf=3, max_features=0.5, random_state=rng.integers(2**31)
    )
    importances = trees.fit(inputs, targets, weights).feature_importances_
    return np.sort(np.argsort(-importances, kind="stable")[:most])


def _open_neurons(
    hyper: Hyperparameters, typical: Numbers, count: int, rng: np.random.Generator
) -> Numbers:
    """Neurons at their soma's threshold on a typical row. Uniform ones would have dead branches."""
    shape = count, hyper.branches, len(typical)
    weights = rng.uniform(-1, 1, shape) * _FIRST_SLOPE / hyper.steepness
    gate = (hyper.soma_threshold / hyper.branches) ** (1 / len(typical))
    thresholds = weights * typical + math.log(1 / gate - 1) / hyper.steepness
    return np.stack([weights, thresholds], axis=1).reshape(count, -1).clip(-1, 1)


def _penalised(objective: Objective, strength: float, point: Numbers) -> tuple[float, Numbers]:
    """log(error) + strength * sum |w|. It flattens the synapses that the rows do not support."""
    error, gradient = objective.with_gradient(point)
    weights = point[: len(point) // 2]
    gradient[: len(weights)] += error * strength * np.sign(weights)
    return math.log(error + 1e-30) + strength * float(abs(weights).sum()), gradient
