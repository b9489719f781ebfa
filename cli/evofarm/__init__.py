"""Evolve, train and export convolutional networks. docs/python.md describes this API."""

from importlib import import_module
from typing import TYPE_CHECKING

from evo_shared.errors import EvofarmError, FarmError, InputError
from evo_shared.version import VERSION
from evofarm.api import Run, load_run, predict, search

if TYPE_CHECKING:
    from evo_lab.dendritic.estimators import DendriticClassifier, DendriticRegressor, load_neuron
    from evo_optim.minimizing import minimize

__version__ = VERSION
__all__ = [
    "DendriticClassifier",
    "DendriticRegressor",
    "EvofarmError",
    "FarmError",
    "InputError",
    "Run",
    "load_neuron",
    "load_run",
    "minimize",
    "predict",
    "search",
]


def __getattr__(name: str) -> object:
    """These need NumPy or scikit-learn, which every command would otherwise wait for."""
    if name not in __all__:
        raise AttributeError(f"module 'evofarm' has no attribute {name!r}")
    home = "evo_optim.minimizing" if name == "minimize" else "evo_lab.dendritic.estimators"
    return getattr(import_module(home), name)
