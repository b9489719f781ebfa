import shutil
from pathlib import Path

import msgspec
import pytest
from PIL import Image, ImageOps

from evo_shared.errors import InputError
from evo_shared.model import CARD_FILE, WEIGHTS_FILE
from evofarm.api import predict

one_model = pytest.mark.parametrize("model", ["grey dense"], indirect=True)


def test_the_test_files_give_what_the_trainer_reported(model):
    assert model.test_error < 0.35
    predictions = predict(model.folder, model.files)
    assert [prediction.file for prediction in predictions] == model.files
    assert [prediction.label for prediction in predictions] == model.labels
    assert all(0.1 <= prediction.probability <= 1 for prediction in predictions)


@one_model
def test_a_folder_stands_for_its_images_without_the_litter(model):
    folder = next(parent for parent in Path(model.files[0]).parents if parent.name == "test")
    found = [(prediction.file, prediction.label) for prediction in predict(model.folder, [folder])]
    assert found == sorted(zip(model.files, model.labels, strict=True))


@one_model
def test_any_size_and_name_will_do(model, tmp_path):
    with Image.open(next(file for file in model.files if file.endswith(".bmp"))) as image:
        large = ImageOps.colorize(image, "navy", "yellow").resize((336, 252))
    large.save(tmp_path / "caf\udce9", "PNG")
    large.resize((28, 28), Image.Resampling.BILINEAR).convert("L").save(tmp_path / "by rule.png")
    [found], [expected] = (
        predict(model.folder, [tmp_path / n]) for n in ("caf\udce9", "by rule.png")
    )
    assert (found.label, found.probability) == (expected.label, expected.probability)
    assert b"caf\\\\xe9" in msgspec.json.encode(found)


@one_model
def test_wrong_inputs_are_named(model, tmp_path):
    with pytest.raises(InputError, match="holds no image files"):
        predict(model.folder, [tmp_path])
    (tmp_path / "b.png").write_text("not a picture")
    with pytest.raises(InputError, match=r"a.png: No such file.*\n.*b.png: damaged"):
        predict(model.folder, [tmp_path / "a.png", *model.files[:300], tmp_path / "b.png"])


@one_model
@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        (WEIGHTS_FILE, lambda data: data[:-9], "model.safetensors is damaged"),
        (WEIGHTS_FILE, lambda data: data[:-4] + bytes(4), "model.safetensors is damaged"),
        (CARD_FILE, lambda data: data[:-9], "not a readable model"),
        (CARD_FILE, lambda data: data.replace(b'"units": 48', b'"units": 9'), "another network"),
        (
            CARD_FILE,
            lambda data: data.replace(b'"format": 1', b'"new": 0, "format": 2'),
            "newer",
        ),
    ],
)
def test_a_damaged_model_is_named(model, tmp_path, name, change, message):
    folder = shutil.copytree(model.folder, tmp_path / "model")
    (folder / name).write_bytes(change((folder / name).read_bytes()))
    with pytest.raises(InputError, match=message):
        predict(folder, model.files[:1])
