"""What a candidate network is, as plain validated JSON."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

Activation = Literal["relu", "linear"]
LayerKind = Literal["rnn", "lstm", "dense"]
Regularization = Literal["none", "l1", "l2", "l1l2"]
OptimizerName = Literal[
    "sgd", "momentum", "nesterov", "adagrad", "adamax", "adam", "adadelta", "rmsprop"
]


class Record(Struct, frozen=True, forbid_unknown_fields=True):
    """An immutable value whose types and ranges are checked whenever it is decoded."""


class ConvLayer(Record, frozen=True):
    """A same-padded convolution, then max-pooling with a window clamped to the map."""

    filters: Annotated[int, Meta(ge=1, le=4096)]
    kernel: Annotated[int, Meta(ge=1, le=31)]
    activation: Activation
    pool: Annotated[int, Meta(ge=1, le=64)]


class HiddenLayer(Record, frozen=True):
    """A dense layer, or a recurrent one that reads the map's rows as time steps."""

    kind: LayerKind
    units: Annotated[int, Meta(ge=1, le=16384)]
    activation: Activation
    regularization: Regularization
    dropout: Annotated[float, Meta(ge=0, lt=1)]


class Architecture(Record, frozen=True):
    """A network and how it is trained."""

    conv: Annotated[tuple[ConvLayer, ...], Meta(min_length=1, max_length=16)]
    fc: Annotated[tuple[HiddenLayer, ...], Meta(min_length=1, max_length=8)]
    batch_size: Annotated[int, Meta(ge=1, le=4096)]
    optimizer: OptimizerName
    learning_rate: Annotated[float, Meta(gt=0, le=1e9)]

    def describe(self) -> str:
        """One line, such as `conv64x5/2 relu > dense1024 relu drop0.5 | adamax 0.001 batch100`."""
        layers = [
            [f"conv{conv.filters}x{conv.kernel}/{conv.pool}", conv.activation] for conv in self.conv
        ] + [
            [f"{fc.kind}{fc.units}", fc.activation, fc.regularization, f"drop{fc.dropout:g}"]
            for fc in self.fc
        ]
        unsaid = {"linear", "none", "drop0"}
        body = " > ".join(" ".join(w for w in words if w not in unsaid) for words in layers)
        return f"{body} | {self.optimizer} {self.learning_rate:g} batch{self.batch_size}"


class Shape(Record, frozen=True):
    """What a network takes in and gives out."""

    height: Annotated[int, Meta(ge=1, le=4096)]
    width: Annotated[int, Meta(ge=1, le=4096)]
    channels: Annotated[int, Meta(ge=1, le=64)]
    classes: Annotated[int, Meta(ge=2, le=10_000)]
