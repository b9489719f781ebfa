"""Evolve, train and export convolutional networks. docs/python.md describes this API."""

from evo_shared.errors import EvofarmError, FarmError, InputError
from evo_shared.version import VERSION
from evofarm.api import Run, load_run, predict, search

__version__ = VERSION
__all__ = ["EvofarmError", "FarmError", "InputError", "Run", "load_run", "predict", "search"]
