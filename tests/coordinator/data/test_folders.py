import shutil
import unicodedata

import numpy as np
import pytest
from PIL import Image

from benchmarks.pictures import coloured, write_clean, write_messy
from evo_coordinator.data import sizes
from evo_shared.errors import InputError
from evo_shared.protocol.dataset import SPLITS
from tests.coordinator.data.helpers import assert_same, labelled, load, pairs, refusal


def test_every_file_keeps_its_pixels_label_and_source(tmp_path, digits):
    write_clean(tmp_path, *digits)
    loaded = load(tmp_path)
    assert labelled(loaded.dataset) == pairs(*digits)
    assert loaded.dataset.info.counts == {
        "train": (14,) * 10,
        "validation": (3,) * 10,
        "test": (3,) * 10,
    }
    assert not loaded.public
    for name in SPLITS:
        for image, file in zip(getattr(loaded.dataset, name)[0], loaded.sources[name], strict=True):
            np.testing.assert_array_equal(image, digits[0][int(file[-10:-4])])


@pytest.mark.parametrize("size", [None, (12, 20)])
def test_a_messy_folder_gives_the_clean_one(tmp_path, digits, size):
    images, labels = digits
    write_clean(tmp_path / "clean", write_messy(tmp_path / "messy", images, labels), labels)
    clean, messy = (load(tmp_path / name, image_size=size).dataset for name in ("clean", "messy"))
    assert_same(clean, messy)
    assert messy.train.images.shape == (140, *(size or (28, 28)), 1)


def test_one_odd_file_changes_neither_the_size_nor_the_colours(tmp_path, digits):
    images, labels = coloured(digits[0]), digits[1]
    write_clean(tmp_path, images, labels)
    Image.new("L", (300, 100), 7).save(tmp_path / "0/0.png")
    dataset = load(tmp_path).dataset
    odd = np.full((24, 28, 3), 7, np.uint8)
    assert labelled(dataset) == pairs([*images, odd], [*labels, 0])


def test_colour_that_comes_late_keeps_the_grey_pictures(tmp_path, digits, monkeypatch):
    monkeypatch.setattr("evo_coordinator.data.decoding._BYTES_PER_TASK", 20_000)
    write_clean(tmp_path, *digits)
    Image.new("RGB", (28, 28), "red").save(tmp_path / "9/z.png")
    found = labelled(load(tmp_path).dataset)
    assert found > pairs(digits[0].repeat(3, -1), digits[1])


def test_a_sample_that_misleads_does_not_decide_the_size(tmp_path, digits, monkeypatch):
    monkeypatch.setattr("evo_coordinator.data.decoding._SAMPLE", 1)
    write_clean(tmp_path, *digits)
    Image.new("L", (9, 9)).save(tmp_path / "0/0.png")
    assert labelled(load(tmp_path).dataset) > pairs(*digits)


@pytest.mark.parametrize(
    ("found", "expected"),
    [
        ([(40, 60)] * 3, (40, 60)),
        ([(28, 28), (28, 28), (999, 5)], (28, 28)),
        ([(3000, 4000)] * 3, (42, 55)),
        ([(300, 400), (400, 300), (500, 500)], (48, 48)),
        ([(30, 31), (40, 41), (35, 33)], (32, 32)),
        ([(50, 220), (60, 250), (40, 190)], (24, 96)),
        ([(1, 100_000)], (1, 2304)),
    ],
)
def test_default_size(found, expected):
    assert sizes.default_size(found) == expected


@pytest.mark.parametrize(("factor", "bits"), [(1, 8), (16, 12), (256, 16), (257, 16)])
def test_sixteen_bit_files_that_use_fewer_bits_are_not_black(tmp_path, digits, factor, bits):
    write_clean(tmp_path, digits[0].astype(np.uint16) * factor, digits[1])
    for _ in "decoded", "cached":
        dataset = load(tmp_path).dataset
        assert (labelled(dataset), dataset.info.deep_bits) == (pairs(*digits), bits)


@pytest.mark.parametrize("names", [("train", "val", "test"), ("seg_Train", "Valid", "test set")])
def test_given_splits_are_kept(tmp_path, digits, names):
    parts = slice(100), slice(100, 150), slice(150, 200)
    for name, part in zip(names, parts, strict=True):
        write_clean(tmp_path / "unzipped" / name, digits[0][part], digits[1][part])
    dataset = load(tmp_path).dataset
    for name, part in zip(SPLITS, parts, strict=True):
        assert pairs(*getattr(dataset, name)) == pairs(digits[0][part], digits[1][part])


def test_class_names_stay_text_and_sort_as_people_count(tmp_path, digits):
    names = ["007", "10", "=1+1", "café", "train", "2", "7", "a b", "c10", "c9"]
    write_clean(tmp_path, digits[0], [unicodedata.normalize("NFD", names[d]) for d in digits[1]])
    expected = ("2", "007", "7", "10", "=1+1", "a b", "c9", "c10", "café", "train")
    assert load(tmp_path).dataset.info.classes == expected


def test_names_that_are_not_utf8_can_be_saved(tmp_path, digits):
    write_clean(tmp_path / "in", digits[0], [f"caf\udce9{digit}" for digit in digits[1]])
    loaded = load(tmp_path / "in")
    loaded.dataset.save(tmp_path / "saved")
    assert loaded.dataset.info.classes[0] == "caf\\xe90"
    assert all(file.encode() for file in loaded.sources["train"])


def test_links_are_followed_but_not_in_circles(tmp_path, digits):
    write_clean(tmp_path / "in", *digits)
    (tmp_path / "in/3").rename(tmp_path / "elsewhere")
    (tmp_path / "in/3").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "in/4/again").symlink_to(tmp_path / "in/4")
    (tmp_path / "in/5/up").symlink_to(tmp_path / "in")
    assert labelled(load(tmp_path / "in").dataset) == pairs(*digits)


def test_what_is_left_out_is_said(tmp_path, digits):
    write_clean(tmp_path / "train", *digits)
    write_clean(tmp_path, digits[0][:2], ["test"] * 2)
    (tmp_path / "train/1/scan.pdf").touch()
    notes = " ".join(load(tmp_path).notes)
    assert "test/000001.png" in notes
    assert "scan.pdf" in notes
    assert "Set aside validation and test" in notes


def test_all_unreadable_files_are_named_at_once(tmp_path, digits):
    write_clean(tmp_path, *digits)
    whole = next((tmp_path / "0").iterdir()).read_bytes()
    (tmp_path / "1/cut.png").write_bytes(whole[:100])
    (tmp_path / "2/empty.jpg").touch()
    (tmp_path / "3/page.jpg").write_text("<html>404</html>")
    (tmp_path / "4/phone.HEIC").write_bytes(b"\0\0\0\x18ftypheic")
    (tmp_path / "5/gone.png").symlink_to("nowhere")
    with pytest.raises(InputError) as caught:
        load(tmp_path)
    first, *lines = str(caught.value).splitlines()
    assert first == "5 images cannot be read:"
    for line, name in zip(lines, ("cut", "empty", "page", "phone", "gone"), strict=True):
        assert f"/{name}." in line


def test_wrong_layouts_are_named(tmp_path, digits):
    assert "has no folders" in refusal(tmp_path)
    assert "no file or folder" in refusal(tmp_path / "typo")
    write_clean(tmp_path / "train", digits[0][:9], ["cat"] * 9)
    assert "only one class, 'cat'" in refusal(tmp_path / "train")
    (tmp_path / "train/dog").mkdir()
    assert "train/dog" in refusal(tmp_path / "train")
    write_clean(tmp_path / "train", digits[0][9:18], ["dog"] * 9)
    write_clean(tmp_path / "test", digits[0][18:19], ["emu"])
    assert "missing from the training images: 'emu'" in refusal(tmp_path)
    (tmp_path / "test").rename(tmp_path / "extra")
    assert "extra' lie beside" in refusal(tmp_path)
    shutil.rmtree(tmp_path / "extra")
    (tmp_path / "train/cat").rename(tmp_path / "train/test")
    (tmp_path / "train/dog").rename(tmp_path / "train/train")
    assert "a folder for each class" in refusal(tmp_path / "train")


def test_limits_hold_before_allocating(tmp_path, digits, monkeypatch):
    write_clean(tmp_path, coloured(digits[0]), digits[1])
    assert "from 1 to 4096" in refusal(tmp_path, image_size=(0, 5))
    monkeypatch.setattr(sizes, "MAX_BYTES", 200 * 24 * 28 * 2)
    assert "24x28x3" in refusal(tmp_path)
    monkeypatch.setattr("evo_coordinator.data.decoding.open_upright", None)
    assert "smaller --image-size" in refusal(tmp_path, image_size=(4096, 4096))
