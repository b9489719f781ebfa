"""The paper's 14 tasks. Eight are generated; the others are read from a folder."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from evo_lab.dendritic.columns import DataColumn, Indices
from evo_lab.dendritic.neuron import Numbers, sigmoid
from evo_lab.dendritic.sheets import read_sheet
from evo_optim.problems.functions import griewank, rosenbrock, sphere
from evo_shared.errors import InputError

_UCI = "https://archive.ics.uci.edu/dataset"
Grid = tuple[float, float, float]  # first, step, last


class TrainTest(NamedTuple):
    inputs: Numbers
    targets: Numbers
    test_inputs: Numbers
    test_targets: Numbers


@dataclass(frozen=True)
class TaskData:
    inputs: Numbers
    targets: Numbers
    train: slice | None = None  # None draws 70 % for each run
    test: slice | None = None

    def split(self, seed: int) -> TrainTest:
        """Filled and scaled by the training rows. Targets that lie in [0, 1] stay as they are."""
        train: Indices | slice
        test: Indices | slice
        if self.train and self.test:
            train, test = self.train, self.test
        else:
            order = np.random.default_rng([seed, 1]).permutation(len(self.targets))
            train, test = np.split(order, [round(0.7 * len(order))])
        filled = np.where(np.isnan(self.inputs), np.nanmedian(self.inputs[train], 0), self.inputs)
        inputs, targets = _scaled(filled, train), self.targets
        if targets[train].min() < 0 or targets[train].max() > 1:
            targets = _scaled(targets, train)
        return TrainTest(inputs[train], targets[train], inputs[test], targets[test])


def _scaled(values: Numbers, train: Indices | slice) -> Numbers:
    span = np.ptp(values[train], axis=0)
    return np.asarray((values - values[train].min(axis=0)) / np.where(span > 0, span, 1))


@dataclass(frozen=True)
class PaperTask:
    make: Callable[..., TaskData]  # from the file's columns, if there is a file
    classifies: bool = False
    file: str | None = None
    shape: tuple[int, int] = (0, 0)  # the file's fewest rows, and its columns (0 for any number)
    source: str = ""

    def load(self, folder: Path | None) -> TaskData | None:
        """None if the folder lacks the file."""
        if self.file is None:
            return self.make()
        if folder is None or not (path := folder / self.file).exists():
            return None
        columns, (rows, width) = read_sheet(path).columns, self.shape
        if len(columns[0]) < rows or width not in (0, len(columns)):
            wanted = f"{rows:,} rows" + (f" of {width} columns" if width else "")
            raise InputError(f"{path} should have {wanted}, as {self.source} has")
        try:
            found = self.make(columns)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        if not np.ptp(found.targets) > 0 or (np.isnan(found.inputs).mean(axis=0) > 0.1).any():
            raise InputError(f"{path} lacks values, or has a target that never varies")
        return found


_ALL = slice(None)


def _parity() -> TaskData:
    bits = np.array(list(itertools.product((0.0, 1.0), repeat=3)))
    return TaskData(bits, bits.sum(axis=1) % 2, _ALL, _ALL)


def _numbers(columns: Sequence[DataColumn]) -> Numbers:
    return np.column_stack([column.require_numbers() for column in columns])


def _balloons(columns: Sequence[DataColumn]) -> TaskData:
    table = np.column_stack([np.unique(c.text(), return_inverse=True)[1] > 0 for c in columns])
    return TaskData(table[:, :-1].astype(float), table[:, -1].astype(float), _ALL, _ALL)


def _iris(columns: Sequence[DataColumn]) -> TaskData:
    others = np.array([float("setosa" not in name.lower()) for name in columns[4].text()])
    return TaskData(_numbers(columns[:4]), others, _ALL, _ALL)


def _cancer(columns: Sequence[DataColumn]) -> TaskData:
    table = _numbers(columns[1:])
    return TaskData(table[:, :-1], 1.0 * (table[:, -1] == 4))


def _heart(columns: Sequence[DataColumn]) -> TaskData:
    """As the authors have it: whole rows only, without sex, blood sugar and the resting ECG."""
    table = _numbers(columns)
    table = table[~np.isnan(table).any(axis=1)]
    return TaskData(np.delete(table, [1, 5, 6, 13], axis=1), (table[:, -1] > 0).astype(float))


def _sampled(
    function: Callable[[Numbers], Numbers], dimensions: int, train: Grid, test: Grid
) -> TaskData:
    axes = (np.arange(first, last + 1e-9, step) for first, step, last in (train, test))
    grids = [np.array(list(itertools.product(axis, repeat=dimensions))) for axis in axes]
    points, count = np.concatenate(grids), len(grids[0])
    return TaskData(points, function(points).ravel(), slice(count), slice(count, None))


def _delayed(series: Numbers, delays: Sequence[int], train: int) -> TaskData:
    start = max(delays)
    inputs = np.column_stack([series[start - delay : -delay] for delay in delays])
    return TaskData(inputs, series[start:], slice(train), slice(train, None))


def mackey_glass(length: int = 1000, substeps: int = 10) -> Numbers:
    """dx/dt = 0.2 x(t-17) / (1 + x(t-17)^10) - 0.1 x from x(0) = 1.2, by the trapezoidal rule."""
    h, delay = 1 / substeps, 17 * substeps
    x = [0.0] * delay + [1.2]
    for _ in range((length - 1) * substeps):
        drive = sum(0.1 * past / (1 + past**10) for past in (x[-delay - 1], x[-delay]))
        x.append((x[-1] * (1 - 0.05 * h) + h * drive) / (1 + 0.05 * h))
    return np.array(x[delay::substeps])


def _gas_furnace(columns: Sequence[DataColumn]) -> TaskData:
    rate, co2 = _numbers(columns).T
    return TaskData(np.column_stack([co2[3:-1], rate[:-4]]), co2[4:], slice(140), slice(140, None))


def _eeg(columns: Sequence[DataColumn]) -> TaskData:
    return _delayed(columns[0].require_numbers()[:2500], (8, 4, 2, 1), 1000)


def _function(
    function: Callable[[Numbers], Numbers], dimensions: int, train: Grid, test: Grid
) -> PaperTask:
    return PaperTask(partial(_sampled, function, dimensions, train, test))


_TURN = 2 * np.pi
TASKS = {
    "xor": PaperTask(_parity, True),
    "balloons": PaperTask(_balloons, True, "balloons.data", (16, 5), f"{_UCI}/13/balloons"),
    "iris": PaperTask(_iris, True, "iris.data", (150, 5), f"{_UCI}/53/iris"),
    "cancer": PaperTask(
        _cancer,
        True,
        "breast-cancer-wisconsin.data",
        (683, 11),
        f"{_UCI}/15/breast+cancer+wisconsin+original",
    ),
    "heart": PaperTask(
        _heart, True, "processed.cleveland.data", (297, 14), f"{_UCI}/45/heart+disease"
    ),
    "sigmoid": _function(sigmoid, 1, (-3, 0.1, 3), (-3, 0.05, 3)),
    "cosine": _function(
        lambda x: np.cos(np.pi * x / 2) ** 7, 1, (1.25, 0.05, 2.75), (1.25, 0.04, 2.75)
    ),
    "sine": _function(lambda x: np.sin(2 * x), 1, (-_TURN, 0.1, _TURN), (-_TURN, 0.05, _TURN)),
    "sphere": _function(lambda x: sphere(x) / 8, 2, (-2, 0.2, 2), (-2, 0.1, 2)),
    "rosenbrock": _function(rosenbrock, 5, (-5, 3, 4), (-5, 2, 5)),
    "griewank": _function(lambda x: griewank(x) / 2, 2, (-2, 0.2, 2), (-2, 0.1, 2)),
    "mackey-glass": PaperTask(lambda: _delayed(mackey_glass(), (19, 13, 7, 1), 450)),
    "eeg": PaperTask(_eeg, False, "eeg.csv", (2500, 0), "one channel of an EEG recording"),
    "box-jenkins": PaperTask(
        _gas_furnace, False, "gas-furnace.csv", (296, 2), "https://openmv.net/info/gas-furnace"
    ),
}
