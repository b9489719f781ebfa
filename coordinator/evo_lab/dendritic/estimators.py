"""The neuron as scikit-learn's classifier and regressor."""

import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from evo_lab.dendritic.columns import DataColumn, array_column, unnamed
from evo_lab.dendritic.examples import Examples, without_ids
from evo_lab.dendritic.fitting import fit_model
from evo_lab.dendritic.ids import why_id
from evo_lab.dendritic.model import Label, NeuronModel, read_model
from evo_lab.dendritic.neuron import Numbers
from evo_lab.dendritic.rules import describe
from evo_lab.dendritic.settings import FitSettings
from evo_shared.checking import checked
from evo_shared.errors import InputError

_DEFAULT = FitSettings()
_ANY_CELLS: dict[str, Any] = {"dtype": None, "ensure_all_finite": False}


class _WrongValueError(InputError, ValueError):
    """scikit-learn's users catch ValueError."""


@contextmanager
def _as_value_errors() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise _WrongValueError(error) from None


def _warn(message: str) -> None:
    warnings.warn(message, UserWarning, stacklevel=2)


@dataclass(kw_only=True, eq=False, repr=False)
class _Dendritic(BaseEstimator):  # type: ignore[misc]
    branches: int = _DEFAULT.branches
    steepness: float = _DEFAULT.steepness
    max_inputs: int = _DEFAULT.max_inputs
    algorithm: str = _DEFAULT.algorithm
    parameters: Mapping[str, Any] | None = None
    population: int = _DEFAULT.population
    generations: int = _DEFAULT.generations
    polish: int = _DEFAULT.polish
    prune: float = _DEFAULT.prune
    keep: Sequence[str] = ()
    random_state: int | np.random.RandomState | None = None
    n_jobs: int | None = None
    model_: NeuronModel = field(init=False)

    def describe(self) -> str:
        """The pruned neurons as rules, in the columns' own units."""
        check_is_fitted(self)
        return "\n".join(describe(self.model_))

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> Path:
        """Write the model as JSON and its drawing as SVG beside it. Returns the drawing's path."""
        from evo_lab.dendritic.saving import save_model

        check_is_fitted(self)
        return save_model(self.model_, Path(path), overwrite)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _settings(self) -> FitSettings:
        values = {name: getattr(self, name, None) for name in FitSettings.__struct_fields__}
        values["parameters"], values["seed"] = dict(self.parameters or {}), self.random_state
        if not isinstance(self.random_state, int | np.integer):
            values["seed"] = check_random_state(self.random_state).randint(2**31)
        plain = {k: v.item() if isinstance(v, np.generic) else v for k, v in values.items()}
        return checked(plain, FitSettings, "parameter")

    @_as_value_errors()
    def _fit(self, X: NDArray[Any], values: Numbers, target: object, classes: list[Label]) -> Self:
        names = list(getattr(self, "feature_names_in_", unnamed(X.shape[1])))
        columns, keep = _columns(names, X), np.atleast_1d(self.keep).tolist()
        if not hasattr(self, "feature_names_in_"):
            # Without headings, ids and amounts look alike, and the caller chose these numbers.
            numeric = [c for c in columns if c.name not in keep and not c.is_text()]
            keep += [column.name for column in numeric]
            for column in numeric if len(columns) > 1 else ():
                if reason := why_id(column):
                    _warn(f"{column.name!r} is used, though {reason}.")
        columns = without_ids(columns, keep, _warn)
        name = target if isinstance(target, str) else "y"
        while name in names:
            name += "_"
        text = [column.name for column in columns if column.is_text()]
        values = array_column(name, values).numbers
        examples = Examples([*names, name], name, columns, text, values, tuple(classes))
        self.model_ = fit_model(examples, self._settings(), self.n_jobs)
        return self

    @_as_value_errors()
    def _predict(self, X: ArrayLike) -> Numbers:
        check_is_fitted(self)
        cells = validate_data(self, X, reset=False, **_ANY_CELLS)
        return self.model_.predict(_columns(self.model_.features, cells), _warn)


def _columns(names: Sequence[str], cells: NDArray[Any]) -> list[DataColumn]:
    return [array_column(name, values) for name, values in zip(names, cells.T, strict=True)]


class DendriticClassifier(ClassifierMixin, _Dendritic):  # type: ignore[misc]
    """A dendritic neuron for two classes, or one for each of more. See docs/dendritic.md.

    X may hold text and missing values, and needs no scaling.
    """

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        cells, labels = validate_data(self, X, y, **_ANY_CELLS)
        check_classification_targets(labels)
        self.classes_, places = np.unique(labels, return_inverse=True)
        if len(self.classes_) < 2:
            raise _WrongValueError("y has only one class, so there is nothing to learn")
        name = getattr(y, "name", None)
        return self._fit(cells, places.astype(float), name, self.classes_.tolist())

    def predict_proba(self, X: ArrayLike) -> Numbers:
        return self._predict(X)

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        places = self._predict(X).argmax(axis=1)
        return np.asarray(self.classes_[places])


class DendriticRegressor(RegressorMixin, _Dendritic):  # type: ignore[misc]
    """A dendritic neuron for a number. See docs/dendritic.md.

    X may hold text and missing values, and neither X nor y needs scaling.
    """

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        cells, values = validate_data(self, X, y, y_numeric=True, **_ANY_CELLS)
        return self._fit(cells, values.astype(float), getattr(y, "name", None), [])

    def predict(self, X: ArrayLike) -> Numbers:
        return self._predict(X)


def load_neuron(path: str | os.PathLike[str]) -> DendriticClassifier | DendriticRegressor:
    """A fitted estimator from the JSON of `save` or of `evo-coord dnm fit`."""
    model = read_model(Path(path))
    estimator = DendriticClassifier() if model.classes else DendriticRegressor()
    estimator.model_, estimator.n_features_in_ = model, len(model.features)
    if model.classes:
        estimator.classes_ = np.array(model.classes)
    if not set(model.features) <= set(unnamed(len(model.columns))):
        estimator.feature_names_in_ = np.array(model.features, object)
    return estimator
