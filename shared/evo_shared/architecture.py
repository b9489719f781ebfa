"""What a candidate network is, as plain validated JSON."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

Activation = Literal["relu", "linear"]
LayerKind = Literal["rnn", "lstm", "dense", "gru"]
Regularization = Literal["none", "l1", "l2", "l1l2"]
OptimizerName = Literal[
    "sgd", "momentum", "nesterov", "adagrad", "adamax", "adam", "adadelta", "rmsprop", "adamw"
]
Schedule = Literal["constant", "cosine", "one-cycle"]
Flip = Literal["none", "horizontal", "both"]


class Record(Struct, frozen=True, forbid_unknown_fields=True):
    """An immutable value whose types and ranges are checked whenever it is decoded."""


# Defaults are left out of the JSON, so a published network's hash does not depend on them.
class ConvLayer(Record, frozen=True, omit_defaults=True):
    """A same-padded convolution, a max-pool clamped to the map, the norm, and the activation."""

    filters: Annotated[int, Meta(ge=1, le=4096)]
    kernel: Annotated[int, Meta(ge=1, le=31)]
    activation: Activation
    pool: Annotated[int, Meta(ge=1, le=64)]
    norm: bool = False  # batch normalisation, which takes the bias's place
    residual: bool = False  # the layer's input is added to its output

    def describe(self) -> str:
        pool = f"/{self.pool}" * (self.pool > 1)
        name = f"{'+' * self.residual}conv{self.filters}x{self.kernel}{pool}"
        return _words(name, "norm" * self.norm, self.activation)


class HiddenLayer(Record, frozen=True):
    """A dense layer, or a recurrent one that reads the map's rows as time steps."""

    kind: LayerKind
    units: Annotated[int, Meta(ge=1, le=16384)]
    activation: Activation
    regularization: Regularization
    dropout: Annotated[float, Meta(ge=0, lt=1)]

    def describe(self) -> str:
        dropout = f"drop{self.dropout:g}" * (self.dropout > 0)
        return _words(f"{self.kind}{self.units}", self.activation, self.regularization, dropout)


class Augmentation(Record, frozen=True, omit_defaults=True):
    """The most by which a training image is changed, either way."""

    shift: Annotated[float, Meta(ge=0, le=0.5)] = 0.0  # of the side, rounded to whole pixels
    rotate: Annotated[float, Meta(ge=0, le=180)] = 0.0  # degrees
    zoom: Annotated[float, Meta(ge=0, le=0.5)] = 0.0
    flip: Flip = "none"

    def describe(self) -> str:
        amounts = _amounts(shift=self.shift, rotate=self.rotate, zoom=self.zoom)
        return _words(*amounts, f"flip-{self.flip}" * (self.flip != "none"))


class Architecture(Record, frozen=True, omit_defaults=True):
    """A network and how it is trained."""

    conv: Annotated[tuple[ConvLayer, ...], Meta(min_length=1, max_length=16)]
    fc: Annotated[tuple[HiddenLayer, ...], Meta(max_length=8)]
    batch_size: Annotated[int, Meta(ge=1, le=4096)]
    optimizer: OptimizerName
    learning_rate: Annotated[float, Meta(gt=0, le=1e9)]  # the schedule's peak
    global_pool: bool = False  # the last map is averaged to one pixel
    schedule: Schedule = "constant"
    weight_decay: Annotated[float, Meta(ge=0, le=100)] = 0.0
    label_smoothing: Annotated[float, Meta(ge=0, lt=1)] = 0.0
    augmentation: Augmentation | None = None

    def __post_init__(self) -> None:
        if self.weight_decay and self.optimizer != "adamw":
            raise ValueError("only the optimizer adamw has a weight_decay")
        for before, conv in zip((None, *self.conv), self.conv, strict=False):
            if conv.residual and not (before and before.filters == conv.filters and conv.pool == 1):
                raise ValueError("a residual layer has a pool of 1, and the filters of the last")

    def describe(self) -> str:
        """One line, such as `conv64x5/2 relu > dense1024 relu drop0.5 | adamax 0.001 batch100`."""
        layers = [conv.describe() for conv in self.conv] + ["mean"] * self.global_pool
        training = _words(
            f"{self.optimizer} {self.learning_rate:g} batch{self.batch_size}",
            self.schedule,
            *_amounts(decay=self.weight_decay, smooth=self.label_smoothing),
            self.augmentation.describe() if self.augmentation else "",
        )
        return f"{' > '.join(layers + [fc.describe() for fc in self.fc])} | {training}"


class Shape(Record, frozen=True):
    """What a network takes in and gives out."""

    height: Annotated[int, Meta(ge=1, le=4096)]
    width: Annotated[int, Meta(ge=1, le=4096)]
    channels: Annotated[int, Meta(ge=1, le=64)]
    classes: Annotated[int, Meta(ge=2, le=10_000)]


def _amounts(**values: float) -> list[str]:
    return [f"{name}{value:g}" for name, value in values.items() if value]


def _words(*words: str) -> str:
    return " ".join(word for word in words if word not in ("", "linear", "none", "constant"))
