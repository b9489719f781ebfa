"""Random shifts, rotations, zooms and flips of training images, on the images' own device."""

import math
from functools import cache

import torch
from torch import Tensor, nn

from evo_shared.protocol.architecture import Augmentation
from evo_shared.protocol.description import Shape

# Of the steps. The rest fit the network, and its norms, to images as they will really come.
AUGMENTED_SHARE = 0.8


def draw_warps(most: Augmentation, shape: Shape, count: int, generator: torch.Generator) -> Tensor:
    """A 2x3 matrix for each image, from where a pixel lands to where it is taken from."""
    draws = 2 * torch.rand(count, 6, generator=generator) - 1
    angle, zoom = draws[:, 0] * math.radians(most.rotate), 1 + draws[:, 1] * most.zoom
    cos, sin = angle.cos() * zoom, angle.sin() * zoom
    # Both axes run from -1 to 1, so a rotation has to allow for the image's proportions.
    tall = shape.height / shape.width
    turn = torch.stack([cos, -sin * tall, sin / tall, cos], 1).view(count, 2, 2)
    flips = torch.tensor([most.flip != "none", most.flip == "both"])
    mirror = torch.where(flips & (draws[:, 2:4] < 0), -1.0, 1.0)
    # Whole pixels, since any other shift blurs the image.
    sides = torch.tensor([shape.width, shape.height])
    shift = (draws[:, 4:6] * ((sides * most.shift).round() + 0.499)).round() * 2 / sides
    return torch.cat([turn * mirror[:, None], shift[..., None]], 2)


def warp(images: Tensor, warps: Tensor) -> Tensor:
    """What comes in from outside an image repeats its border."""
    count, _, height, width = images.shape
    # One product for the batch is several times as fast as `affine_grid`'s one for each image.
    grid = warps.view(-1, 3) @ _pixels(height, width, images.device)
    grid = grid.view(count, 2, height, width).permute(0, 2, 3, 1)
    return nn.functional.grid_sample(images, grid, padding_mode="border", align_corners=False)


@cache  # never evicted, since a CUDA graph may hold its address
def _pixels(height: int, width: int, device: torch.device) -> Tensor:
    """Each pixel's x, y and 1, as three rows."""
    y, x = ((2 * torch.arange(size) + 1) / size - 1 for size in (height, width))
    across, down = torch.meshgrid(x, y, indexing="xy")
    return torch.stack([across, down, torch.ones_like(down)]).flatten(1).to(device)
