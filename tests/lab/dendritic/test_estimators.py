import re
from pathlib import Path

import numpy as np
import pytest
from sklearn import datasets
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split
from sklearn.utils.estimator_checks import parametrize_with_checks

import evofarm
from tests.lab.dendritic.helpers import QUICK, patients


@parametrize_with_checks(
    [evofarm.DendriticClassifier(**QUICK), evofarm.DendriticRegressor(**QUICK)]
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("table", "least"),
    [
        (datasets.load_iris(return_X_y=True), 0.9),
        (datasets.load_breast_cancer(return_X_y=True), 0.93),
        (datasets.make_moons(400, noise=0.15, random_state=0), 0.93),
        (datasets.make_classification(600, 300, class_sep=1.5, random_state=0), 0.9),
    ],
    ids=["three classes", "30 columns", "not linear", "300 columns"],
)
def test_the_defaults_learn(table, least):
    X, X_test, y, y_test = train_test_split(*table, random_state=0)
    assert evofarm.DendriticClassifier(random_state=0).fit(X, y).score(X_test, y_test) > least


def test_a_rare_class_is_learned_and_not_overstated():
    table = datasets.make_classification(3000, 5, weights=[0.97], flip_y=0, random_state=1)
    X, X_test, y, y_test = train_test_split(*table, random_state=0)
    found = evofarm.DendriticClassifier(random_state=0).fit(X, y).predict_proba(X_test)[:, 1]
    assert roc_auc_score(y_test, found) > 0.9
    assert found.mean() == pytest.approx(y.mean(), abs=0.015)


def test_a_regression_in_any_units_with_an_outlier():
    X, y = datasets.make_friedman1(600, 6, random_state=0)
    X, X_test, y, y_test = train_test_split(X * 1e-9, y * 1e9 - 3e10, random_state=0)
    X[0, 3] = 99999
    assert evofarm.DendriticRegressor(random_state=0).fit(X, y).score(X_test, y_test) > 0.9


def test_text_and_missing_values_and_a_saved_model():
    cells = np.array(patients()[1:], object)
    X, y = cells[:, 1:4], cells[:, 4]
    X[X == ""] = None
    model = evofarm.DendriticClassifier(random_state=0).fit(X, y)
    assert model.score(X, y) > 0.97
    assert "column 3 is not north" in model.describe()
    assert model.save("m.json") == Path("m.svg")
    loaded = evofarm.load_neuron("m.json")
    np.testing.assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
    assert list(loaded.predict(X)) == list(model.predict(X))
    with pytest.raises(evofarm.InputError, match="exists"):
        model.save("m.json")
    with pytest.warns(UserWarning, match="'east', which training did not see"):
        model.predict([[9.0, 3000, "east"]])


def test_a_band_of_one_input_is_learned_and_read_as_one():
    X = np.linspace(0, 100, 200)[:, None]
    model = evofarm.DendriticClassifier(random_state=0).fit(X, abs(X[:, 0] - 50) < 20)
    assert list(model.predict([[25], [35], [65], [75]])) == [False, True, True, False]
    edges = re.search(r"column 1 from (.*) to (.*)", model.describe()).groups()
    assert list(map(float, edges)) == pytest.approx([30, 70], abs=3)


def test_ids_in_an_array_are_not_used_in_silence():
    X = np.column_stack([np.arange(40), np.random.default_rng(0).random(40)])
    with pytest.warns(UserWarning, match="'column 1' is used, though it counts the rows"):
        evofarm.DendriticRegressor(**QUICK).fit(X, X[:, 1])


def test_the_seed_decides_and_threads_do_not():
    X, y = datasets.load_iris(return_X_y=True)
    first, again, other = (
        evofarm.DendriticClassifier(random_state=seed, n_jobs=jobs, **QUICK).fit(X, y).model_
        for seed, jobs in ((1, 1), (1, 2), (2, 1))
    )
    assert first == again != other


@pytest.mark.parametrize(
    ("options", "cell", "words"),
    [
        ({"branches": 0}, 1, "branches: expected int >= 1"),
        ({"algorithm": "gradient"}, 1, "did you mean 'gradient-descent'"),
        ({"parameters": {"wieght": 1}}, 1, "did you mean 'weight'"),
        ({}, np.inf, "row 0 has 'inf' in 'column 1'"),
    ],
)
def test_mistakes_are_value_errors(options, cell, words):
    with pytest.raises(ValueError, match=words):
        evofarm.DendriticRegressor(**options).fit([[cell], [2.0], [3.0]], [1, 2, 3])


FIXTURE = Path(__file__).parents[2] / "fixtures/neuron-1/model.json"


def test_a_model_of_format_1_still_opens():
    """The values are worked by hand from the file."""
    estimator = evofarm.load_neuron(FIXTURE)
    assert list(estimator.feature_names_in_) == ["dose", "site"]
    del estimator.feature_names_in_  # so that a list will do for a data frame
    found = estimator.predict_proba([[5, "north"], [None, "North"], [99, "south"]])[:, 1]
    assert list(estimator.classes_) == ["ill", "well"]
    membranes = (
        np.array([1 / 2 * 3 / 4, 1 / 2 * 3 / 4, 3 / 4 * 1 / 4]) + 0.5 * np.array([1, 3, 1]) / 4
    )
    assert found == pytest.approx(1 / (1 + np.exp(-4 * (membranes - 0.5))))


def test_a_synapse_that_never_closes_is_not_read_as_a_condition():
    weak = FIXTURE.read_text().replace(
        '2, "weight": 1.0, "threshold": 0.5', '2, "weight": 1, "threshold": -1'
    )
    Path("m.json").write_text(weak)
    assert " and site is north\n" in evofarm.load_neuron(FIXTURE).describe()
    assert (
        " (more if site is north)\n  0.50 if dose is missing"
        in evofarm.load_neuron("m.json").describe()
    )


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('"format": 1', '"format": 2, "new": 0', "has model format 2"),
        ('"input": 2', '"input": 3', "a synapse has no input"),
        ('"high": 10', '"high": 0', "low must be less"),
        ('"value": "north"', '"value": "east"', "do not fit its categories"),
        ('"well"', '"well", "other"', "do not match the classes"),
        ('"target": "outcome"', '"target": "dose"', "not among the columns"),
        ('"gain": 0.5', '"gain": 1e99', "gain"),
        ("}\n", "", "is not a dendritic model"),
    ],
)
def test_a_damaged_model_is_refused(old, new, words):
    assert old in FIXTURE.read_text()
    Path("m.json").write_text(FIXTURE.read_text().replace(old, new))
    with pytest.raises(evofarm.InputError, match=words):
        evofarm.load_neuron("m.json")


def test_a_weak_signal_survives_pruning():
    rng = np.random.default_rng(0)
    X = rng.random((20_000, 7))
    signal = X[:, :3].sum(axis=1)
    model = evofarm.DendriticRegressor(random_state=0, generations=20)
    model.fit(X, signal + rng.normal(0, 4, len(X)))
    assert model.score(X, signal) > 0.8
