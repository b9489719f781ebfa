"""What training should take on one reference core, from the architecture alone.

The fast preset sizes its networks by these figures, so its runs resume only while they stand.
"""

from evo_shared.architecture import Architecture, Shape
from evo_shared.cost import network_cost

SCORING = 0.35  # what scoring an image costs, in images trained on


def image_seconds(architecture: Architecture, shape: Shape) -> float:
    cost = network_cost(architecture, shape)
    if any(conv.norm or conv.pool == 1 for conv in architecture.conv):
        step = 6e-5 * len(architecture.conv) + 1e-9 * cost.parameters
        image = 6.5e-12 * cost.flops + 7e-10 * cost.activations
    else:  # gradients are sparse after a pool, so much of the nominal work is skipped
        step = 3e-4 + 1e-10 * cost.parameters
        image = 3e-12 * cost.flops + 2e-10 * cost.activations
    warping = 4e-9 * shape.height * shape.width * (architecture.augmentation is not None)
    return image + warping + step / architecture.batch_size
