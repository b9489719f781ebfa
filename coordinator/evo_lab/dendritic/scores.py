"""Scores on held-out rows, and the plain models that every neuron stands beside."""

import numpy as np
from sklearn import metrics
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from evo_lab.dendritic.examples import Examples
from evo_lab.dendritic.model import NeuronModel
from evo_lab.dendritic.neuron import Numbers

NEURON = "dendritic neuron"
Scores = dict[str, float | None]


def baselines(
    inputs: Numbers, targets: Numbers, test_inputs: Numbers, classifies: bool
) -> dict[str, Numbers]:
    """Each one's values for the test rows, or its probabilities of the classes."""
    # The library's leaves of 20 rows would leave a small table unsplit.
    leaf = int(np.clip(len(inputs) // 20, 1, 20))
    boosting = {"min_samples_leaf": leaf, "early_stopping": False, "random_state": 0}
    if classifies:
        name, linear = "logistic regression", LogisticRegression(max_iter=10_000)
        trees, output = HistGradientBoostingClassifier(**boosting), "predict_proba"
    else:
        name, linear = "linear regression", RidgeCV(np.logspace(-4, 3, 8))
        trees, output = HistGradientBoostingRegressor(**boosting), "predict"
    models = {name: make_pipeline(StandardScaler(), linear), "gradient boosting": trees}
    return {k: getattr(m.fit(inputs, targets), output)(test_inputs) for k, m in models.items()}


def beside_baselines(model: NeuronModel, train: Examples, test: Examples) -> dict[str, Numbers]:
    """The baselines get every input, unclipped."""
    inputs, test_inputs = (model.encoding.encode(e.columns, clip=False) for e in (train, test))
    if not inputs.size:  # no column varies
        inputs, test_inputs = np.zeros((len(train), 1)), np.zeros((len(test), 1))
    plain = baselines(inputs, train.values, test_inputs, bool(train.classes))
    return {NEURON: model.predict(test.columns), **plain}


def held_out_scores(model: NeuronModel, train: Examples, test: Examples) -> dict[str, Scores]:
    predictions = beside_baselines(model, train, test)
    if train.classes:
        shares = np.bincount(train.values.astype(np.intp)) / len(train)
        predictions["most frequent class"] = np.tile(shares, (len(test), 1))
        return {name: class_scores(test.values, found) for name, found in predictions.items()}
    predictions["mean"] = np.full(len(test), train.values.mean())
    spread = float(test.values.var())
    return {
        name: errors(test.values, found)
        | {"r2": float(metrics.r2_score(test.values, found)) if spread else None}
        for name, found in predictions.items()
    }


def class_scores(actual: Numbers, probabilities: Numbers) -> Scores:
    """Balanced accuracy and AUC are means over the classes that the rows hold."""
    right, present = probabilities.argmax(axis=1) == actual, np.unique(actual).astype(np.intp)
    areas = (metrics.roc_auc_score(actual == c, probabilities[:, c]) for c in present)
    return {
        "accuracy": float(right.mean()),
        "balanced_accuracy": float(np.mean([right[actual == c].mean() for c in present])),
        "auc": float(np.mean(list(areas))) if len(present) > 1 else None,
    }


def errors(actual: Numbers, predicted: Numbers) -> Scores:
    return {
        "rmse": float(metrics.root_mean_squared_error(actual, predicted)),
        "mae": float(metrics.mean_absolute_error(actual, predicted)),
    }
