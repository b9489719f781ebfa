import gzip

import numpy as np
import pytest

from benchmarks.pictures import coloured, write_clean
from tests.coordinator.data.helpers import (
    assert_same,
    idx_bytes,
    labelled,
    load,
    pairs,
    refusal,
    write_idx,
)


def npz(folder, **arrays):
    np.savez(folder / "a.npz", **arrays)
    return folder / "a.npz"


@pytest.mark.parametrize(
    "form",
    [
        lambda x, y: {"x": x, "y": y},
        lambda x, y: {"arr_0": x[..., 0], "arr_1": y.astype(float)},
        lambda x, y: {"images": x.transpose(0, 3, 1, 2) / 255, "labels": y[:, None]},
        lambda x, y: {"X_train": x.reshape(200, -1).astype(int), "Y_train": np.eye(10)[y]},
        lambda x, y: {"data": x.repeat(3, -1), "target": y.astype("S")},
        lambda x, y: {"x": x.astype(np.uint16) * 257, "y": y.astype(str)},
        lambda x, y: {"x": x, "y": 9 - y, "class_names": list("9876543210")},
    ],
)
def test_usual_forms_of_npz(tmp_path, digits, form):
    assert labelled(load(npz(tmp_path, **form(*digits))).dataset) == pairs(*digits)


@pytest.mark.parametrize("axes", [(0, 1, 2, 3), (0, 3, 1, 2)])
@pytest.mark.parametrize("flat", [False, True])
def test_colour_in_either_order(tmp_path, digits, axes, flat):
    images = coloured(digits[0])
    saved = images.transpose(axes).reshape(200, -1) if flat else images.transpose(axes)
    dataset = load(npz(tmp_path, x=saved, y=digits[1]), image_size=(24, 28)).dataset
    assert labelled(dataset) == pairs(images, digits[1])


@pytest.mark.parametrize("size", [None, (10, 14)])
def test_npz_idx_and_files_give_one_dataset(tmp_path, digits, size):
    arrays = {}
    for split, prefix, part in ("train", "train", slice(150)), ("test", "t10k", slice(150, 200)):
        images, labels = digits[0][part], digits[1][part] + 1
        arrays |= {f"x_{split}": images, f"y_{split}": labels}
        write_clean(tmp_path / "files" / split, images, labels)
        write_idx(tmp_path / "idx", prefix, images, labels, ".gz" * (split == "test"))
    expected = load(tmp_path / "files", image_size=size).dataset
    assert_same(expected, load(npz(tmp_path, **arrays), image_size=size).dataset)
    assert_same(expected, load(tmp_path / "idx", image_size=size).dataset)
    assert len(labelled(load(tmp_path / "idx/t10k-images-idx3-ubyte.gz").dataset)) == 50


@pytest.mark.parametrize(
    ("form", "message"),
    [
        (lambda x, y: {"x": x, "y": y.astype(object)}, "Python objects"),
        (lambda x, y: {"x": x, "y": y[1:]}, "200 images but 199 labels"),
        (lambda x, y: {"foo": x, "bar": y}, "name the arrays"),
        (lambda x, y: {"x": x / 128 - 1, "y": y}, "not normalised"),
        (lambda x, y: {"x": np.where(x, x, np.nan), "y": y}, "nan"),
        (lambda x, y: {"x": x, "y": y / 3}, "whole numbers"),
        (lambda x, y: {"x": x, "y": np.ones((200, 3))}, "one label"),
        (lambda x, y: {"x": x.repeat(2, -1), "y": y}, "is not images"),
        (lambda x, y: {"x": x.reshape(200, -1)[:, 1:], "y": y}, "HEIGHTxWIDTH"),
        (lambda x, y: {"x": x, "y": y, "classes": ["a", "b"]}, "2 class names"),
        (lambda x, y: {"x": x, "y": y, "x_test": x / 255, "y_test": y}, "one range"),
    ],
)
def test_wrong_npz(tmp_path, digits, form, message):
    assert message in refusal(npz(tmp_path, **form(*digits)))


def test_damaged_or_huge_npz(tmp_path, digits, monkeypatch):
    path = npz(tmp_path, x=digits[0], y=digits[1])
    monkeypatch.setattr("evo_coordinator.data.archives.MAX_BYTES", 1000)
    assert "over the limit" in refusal(path)
    path.write_bytes(path.read_bytes()[:5000])
    assert "not a readable NPZ" in refusal(path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda data: data[:-1], "truncated"),
        (lambda data: data[:9], "truncated"),
        (lambda data: gzip.compress(data)[:-20], "truncated"),
        (lambda data: gzip.compress(data)[:-8] + bytes(8), "CRC"),
        (lambda data: data + b"\0", "longer than"),
        (lambda data: b"<html>" + data, "not an IDX file"),
        (lambda data: idx_bytes(np.zeros(200)), "not an IDX file"),
        (lambda data: data[:4] + b"\xff" * 12, "8 GiB"),
        (lambda data: idx_bytes(np.zeros((3, 28, 28))), "3 images, but"),
    ],
)
def test_wrong_idx(tmp_path, digits, change, message):
    write_idx(tmp_path, "train", *digits)
    path = tmp_path / "train-images-idx3-ubyte"
    path.write_bytes(change(path.read_bytes()))
    assert message in refusal(tmp_path)
