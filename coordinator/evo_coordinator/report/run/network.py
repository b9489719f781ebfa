"""A network as the row of stages that templates/run/network.html draws."""

import math
from typing import Literal, NamedTuple

from msgspec.structs import replace

from evo_shared.architecture import Architecture, Shape
from evo_shared.cost import network_cost


class Stage(NamedTuple):
    look: Literal["maps", "units", "recurrent"]
    title: str
    details: list[str]
    output: tuple[int, ...]  # height, width, channels; steps, units; or units alone
    parameters: int

    @property
    def depth(self) -> int:
        """How many maps or units are drawn: one more for each doubling."""
        return min(1 + round(math.log2(self.output[-1])), 9)


def stages(architecture: Architecture, shape: Shape) -> list[Stage]:
    found = [Stage("maps", "Input", [], (shape.height, shape.width, shape.channels), 0)]

    def added(part: Architecture, classes: int = 0) -> int:
        """The parameters of the network's first part that no earlier stage holds."""
        total = network_cost(part, replace(shape, classes=classes)).parameters
        return total - sum(stage.parameters for stage in found)

    height, width = shape.height, shape.width
    for depth, conv in enumerate(architecture.conv, 1):
        down, across = min(conv.pool, height), min(conv.pool, width)
        height, width = height // down, width // across
        details = ["norm"] * conv.norm + [conv.activation] + ["residual"] * conv.residual
        details += [f"pool {down}\xd7{across}"] * (down * across > 1)
        parameters = added(replace(architecture, conv=architecture.conv[:depth], fc=()))
        title = f"Conv {conv.kernel}\xd7{conv.kernel}"
        found.append(Stage("maps", title, details, (height, width, conv.filters), parameters))
    if architecture.global_pool:
        height = 1
        found.append(Stage("units", "Global pool", ["mean"], (architecture.conv[-1].filters,), 0))
    for depth, layer in enumerate(architecture.fc, 1):
        details = [layer.activation]
        details += [layer.regularization] * (layer.regularization != "none")
        details += [f"dropout {layer.dropout:g}"] * (layer.dropout > 0)
        parameters = added(replace(architecture, fc=architecture.fc[:depth]))
        if layer.kind == "dense":
            height = 1
            found.append(Stage("units", "Dense", details, (layer.units,), parameters))
        else:
            output = (height, layer.units)
            found.append(Stage("recurrent", layer.kind.upper(), details, output, parameters))
    parameters = added(architecture, shape.classes)
    return [*found, Stage("units", "Output", ["softmax"], (shape.classes,), parameters)]
