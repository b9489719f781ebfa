import pytest
import torch

from evo_shared.protocol.architecture import Augmentation
from evo_shared.protocol.description import Shape
from evo_worker.training.augment import draw_warps, warp
from evo_worker.training.schedules import SCHEDULES

SHAPE, COUNT = Shape(21, 41, 1, 2), 400


def dot_positions(**most):
    """Where a dot that lay 3 above and 6 left of the centre lands, and how bright it is at most."""
    images = torch.zeros(COUNT, 1, SHAPE.height, SHAPE.width)
    images[:, :, 10 - 3, 20 - 6] = 1
    warps = draw_warps(Augmentation(**most), SHAPE, COUNT, torch.Generator().manual_seed(0))
    moved = warp(images, warps)[:, 0]
    weights = moved / moved.sum((1, 2), keepdim=True)
    down, across = (
        weights.sum(2) @ torch.arange(-10.0, 11),
        weights.sum(1) @ torch.arange(-20.0, 21),
    )
    return down, across, moved.amax((1, 2))


def test_a_shift_moves_by_whole_pixels_without_blur():
    down, across, peak = dot_positions(shift=0.1)
    assert set((down + 3).round().tolist()) == set(range(-2, 3))
    assert set((across + 6).round().tolist()) == set(range(-4, 5))
    assert peak.min() > 0.999


@pytest.mark.parametrize(("flip", "rows"), [("horizontal", {-3}), ("both", {-3, 3})])
def test_flips(flip, rows):
    down, across, _ = dot_positions(flip=flip)
    assert set(down.round().tolist()) == rows
    assert (across > 0).float().mean() == pytest.approx(0.5, abs=0.08)


def test_a_rotation_keeps_distances_in_an_oblong_image():
    down, across, _ = dot_positions(rotate=30)
    assert (down.hypot(across) - 45**0.5).abs().max() < 0.2
    turned = (torch.atan2(-down, -across) - torch.tensor(0.5).atan()).rad2deg()
    assert (turned.min(), turned.max()) == pytest.approx((-30, 30), abs=2)


def test_a_zoom_stays_within_its_bounds():
    _, across, _ = dot_positions(zoom=0.2)
    assert (across.min(), across.max()) == pytest.approx((-6 / 0.8, -6 / 1.2), abs=0.15)


def test_schedules():
    assert [SCHEDULES["one-cycle"](done) for done in (0, 0.1, 0.2, 0.6, 1)] == pytest.approx(
        [0, 0.5, 1, 0.5, 0]
    )
    assert [SCHEDULES["cosine"](done) for done in (0, 0.5, 1)] == pytest.approx([1, 0.5, 0])
