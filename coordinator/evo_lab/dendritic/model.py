"""A trained model with its preprocessing, and its JSON file."""

from collections.abc import Iterable
from pathlib import Path

import msgspec
import numpy as np

from evo_lab.dendritic.columns import DataColumn
from evo_lab.dendritic.inputs import Encoding, Finite, Notify, quiet
from evo_lab.dendritic.neuron import Neuron, Numbers
from evo_shared.errors import InputError
from evo_shared.record import Record

FORMAT = 1
MAX_MODEL_BYTES = 256 << 20
Label = str | bool | int | float


class NeuronModel(Record, frozen=True, kw_only=True):
    format: int = FORMAT
    columns: tuple[str, ...]  # the training table's, in order, with the target
    target: str
    classes: tuple[Label, ...] = ()  # none in a regression
    scale: tuple[Finite, Finite] = (0.0, 1.0)  # a regression's value at outputs of 0 and 1
    encoding: Encoding
    neurons: tuple[Neuron, ...]  # one for each class; of two classes, only for the second

    def __post_init__(self) -> None:
        if len(self.classes) == 1 or len(set(self.classes)) < len(self.classes):
            raise ValueError("there must be two or more different classes")
        if len(self.neurons) != (len(self.classes) if len(self.classes) > 2 else 1):
            raise ValueError("the neurons do not match the classes")
        if self.target not in self.columns or not set(self.encoding.columns) <= set(self.features):
            raise ValueError("the target or an input is not among the columns")
        branches = (branch for neuron in self.neurons for branch in neuron.branches)
        if any(s.input >= len(self.encoding.inputs) for b in branches for s in b.synapses):
            raise ValueError("a synapse has no input")

    @property
    def features(self) -> list[str]:
        return [name for name in self.columns if name != self.target]

    def predict(self, columns: Iterable[DataColumn], notify: Notify = quiet) -> Numbers:
        """Each row's value or, in a classification, its probability of each class."""
        inputs = self.encoding.encode(columns, notify)
        outputs = np.column_stack([neuron.output(inputs) for neuron in self.neurons])
        if not self.classes:
            return self.scale[0] + outputs[:, 0] * (self.scale[1] - self.scale[0])
        if len(self.classes) == 2:
            return np.column_stack([1 - outputs, outputs])
        return np.asarray(outputs / outputs.sum(axis=1, keepdims=True))

    def to_json(self) -> str:
        return msgspec.json.format(msgspec.json.encode(self)).decode() + "\n"


class _Versioned(msgspec.Struct):
    format: int


def read_model(path: Path) -> NeuronModel:
    try:
        if path.stat().st_size > MAX_MODEL_BYTES:
            raise InputError(f"{path} is over the limit of {MAX_MODEL_BYTES >> 20} MiB for a model")
        text = path.read_text("utf-8-sig")
        if (found := msgspec.json.decode(text, type=_Versioned).format) != FORMAT:
            raise InputError(f"{path} has model format {found}; this evofarm reads {FORMAT}")
        return msgspec.json.decode(text, type=NeuronModel)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise InputError(f"{path} is not a dendritic model: {error}") from None
