"""The description of an evolved CNN."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from evo_shared.protocol.description import Cost, Description, LayerSummary, Shape
from evo_shared.record import Record

Activation = Literal["relu", "linear"]
LayerKind = Literal["rnn", "lstm", "dense", "gru"]
Regularization = Literal["none", "l1", "l2", "l1l2"]
PaperOptimizer = Literal[  # in the order of the paper's gene
    "sgd", "momentum", "nesterov", "adagrad", "adamax", "adam", "adadelta", "rmsprop"
]
OptimizerName = Literal[PaperOptimizer, "adamw"]
Schedule = Literal["constant", "cosine", "one-cycle"]
Flip = Literal["none", "horizontal", "both"]
_GATES = {"rnn": 1, "gru": 3, "lstm": 4}


class SizedLayer(Struct, gc=False):  # `status` sizes every trial, and a NamedTuple is slow to make
    """A layer on images of one shape."""

    inputs: int  # channels or features
    output: tuple[int, ...]  # height, width, channels; or steps, units
    parameters: int
    products: int  # multiply-adds for one image
    activations: int = 0  # of a convolution, before its pool
    window: tuple[int, int] = (1, 1)  # of its pool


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


class Architecture(Description, frozen=True, omit_defaults=True):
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

    def sized(self, shape: Shape) -> list[SizedLayer]:
        """The convolutions, the hidden layers and the output layer."""
        layers, size = [], (shape.height, shape.width, shape.channels)
        for conv in self.conv:
            layers.append(layer := _sized_conv(conv, *size))
            size = layer.output  # type: ignore[assignment]
        steps, features = (1, size[2]) if self.global_pool else (size[0], size[1] * size[2])
        for hidden in self.fc:
            layers.append(layer := _sized_hidden(hidden.kind, hidden.units, steps, features))
            steps, features = layer.output
        # After a recurrent layer, only the last step is read.
        return [*layers, _sized_hidden("dense", shape.classes, 1 if self.fc else steps, features)]

    def cost(self, shape: Shape) -> Cost:
        parameters = products = activations = 0
        for layer in self.sized(shape):
            parameters += layer.parameters
            products += layer.products
            activations += layer.activations
        return Cost(parameters, 2 * products, activations, self.batch_size)

    def image_seconds(self, shape: Shape) -> float:
        """The fast preset sizes its networks by this, so its runs resume only while it stands."""
        cost = self.cost(shape)
        if any(conv.norm or conv.pool == 1 for conv in self.conv):
            step = 6e-5 * len(self.conv) + 1e-9 * cost.parameters
            image = 6.5e-12 * cost.flops + 7e-10 * cost.activations
        else:  # gradients are sparse after a pool, so much of the nominal work is skipped
            step = 3e-4 + 1e-10 * cost.parameters
            image = 3e-12 * cost.flops + 2e-10 * cost.activations
        warping = 4e-9 * shape.height * shape.width * (self.augmentation is not None)
        return image + warping + step / self.batch_size

    def describe_training(self) -> str:
        sentences = (
            f"Trained by {self.optimizer} at a learning rate of {self.learning_rate:g}, "
            f"in batches of {self.batch_size}.",
            f"The rate followed a {self.schedule} schedule." * (self.schedule != "constant"),
            f"Weight decay: {self.weight_decay}." * (self.weight_decay > 0),
            f"Label smoothing: {self.label_smoothing}." * (self.label_smoothing > 0),
            f"Augmentation: {self.augmentation.describe()}." if self.augmentation else "",
        )
        return _words(*sentences)

    def describe_layers(self, shape: Shape) -> list[LayerSummary]:
        found = [LayerSummary("maps", "Input", [], (shape.height, shape.width, shape.channels), 0)]
        sizes = iter(self.sized(shape))
        for conv, size in zip(self.conv, sizes, strict=False):
            details = ["norm"] * conv.norm + [conv.activation] + ["residual"] * conv.residual
            details += ["pool {}\xd7{}".format(*size.window)] * (size.window != (1, 1))
            title = f"Conv {conv.kernel}\xd7{conv.kernel}"
            found.append(LayerSummary("maps", title, details, size.output, size.parameters))
        if self.global_pool:
            found.append(LayerSummary("units", "Global pool", ["mean"], size.output[-1:], 0))
        for fc, size in zip(self.fc, sizes, strict=False):
            details = [fc.activation, *[fc.regularization] * (fc.regularization != "none")]
            details += [f"dropout {fc.dropout:g}"] * (fc.dropout > 0)
            output, parameters = size.output, size.parameters
            if fc.kind == "dense":
                found.append(LayerSummary("units", "Dense", details, output[-1:], parameters))
            else:
                title = fc.kind.upper()
                found.append(LayerSummary("recurrent", title, details, output, parameters))
        size = next(sizes)
        found.append(
            LayerSummary("units", "Output", ["softmax"], size.output[-1:], size.parameters)
        )
        return found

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


def _sized_conv(conv: ConvLayer, height: int, width: int, channels: int) -> SizedLayer:
    down, across = min(conv.pool, height), min(conv.pool, width)
    output = height // down, width // across, conv.filters
    weights, pixels = conv.filters * channels * conv.kernel**2, height * width
    parameters = weights + conv.filters * (1 + conv.norm)
    values = conv.filters * pixels
    return SizedLayer(channels, output, parameters, weights * pixels, values, (down, across))


def _sized_hidden(kind: LayerKind, units: int, steps: int, features: int) -> SizedLayer:
    if kind == "dense":
        weights = steps * features * units
        return SizedLayer(steps * features, (1, units), weights + units, weights)
    rows = _GATES[kind] * units
    weights = rows * (features + units)
    return SizedLayer(features, (steps, units), weights + 2 * rows, weights * steps)


def _amounts(**values: float) -> list[str]:
    return [f"{name}{value:g}" for name, value in values.items() if value]


def _words(*words: str) -> str:
    return " ".join(word for word in words if word not in ("", "linear", "none", "constant"))
