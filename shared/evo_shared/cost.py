"""A network's size and work, from its architecture alone."""

from typing import NamedTuple

from evo_shared.architecture import Architecture, Record, Shape

_GATES = {"rnn": 1, "gru": 3, "lstm": 4}


class Cost(NamedTuple):
    parameters: int
    flops: int  # one image's forward pass, two per multiply-add, padding included
    activations: int  # values that the convolutions put out for one image


def network_cost(architecture: Architecture, shape: Shape) -> Cost:
    height, width, channels = shape.height, shape.width, shape.channels
    parameters = products = activations = 0
    for conv in architecture.conv:
        weights = conv.filters * channels * conv.kernel**2
        parameters += weights + conv.filters * (1 + conv.norm)
        products += weights * height * width
        activations += conv.filters * height * width
        height, width = height // min(conv.pool, height), width // min(conv.pool, width)
        channels = conv.filters
    steps, features = (1, channels) if architecture.global_pool else (height, width * channels)
    if not architecture.fc:
        features *= steps
    for layer in architecture.fc:
        if layer.kind == "dense":
            weights, biases, steps = steps * features * layer.units, layer.units, 1
        else:
            rows = _GATES[layer.kind] * layer.units
            weights, biases = rows * (features + layer.units), 2 * rows
        parameters += weights + biases
        products += weights * steps
        features = layer.units
    parameters += (features + 1) * shape.classes
    return Cost(parameters, 2 * (products + features * shape.classes), activations)


class Limits(Record, frozen=True):
    """The largest candidate that is trained. On 28x28 images the whole published space fits."""

    parameters: int = 100_000_000
    flops: int = 20_000_000_000
    batch_activations: int = 500_000_000

    def excess(self, architecture: Architecture, shape: Shape) -> str | None:
        """What is over its limit, if anything."""
        cost = network_cost(architecture, shape)
        batch_activations = cost.activations * architecture.batch_size
        for name, value, limit in (
            ("parameters", cost.parameters, self.parameters),
            ("FLOPs per image", cost.flops, self.flops),
            ("activations per batch", batch_activations, self.batch_activations),
        ):
            if value > limit:
                return f"{value:,} {name}, over the limit of {limit:,}"
        return None
