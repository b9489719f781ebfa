"""The installed commands and the Python API, from real images to a model."""

import csv
import io
import json

import msgspec
import numpy as np
import pytest
from PIL import Image

import evofarm
from evo_coordinator.data import load_dataset
from evo_coordinator.presets.paper_space import PAPER
from tests.support.lab import results, wait_for
from tests.support.samples import SMALL

QUICK = {"population": 4, "generations": 1, "epochs": 1, "device": "cpu", "seed": 8}
NAMES = ("=1+1", "<script>alert(1)", "zwölf")


def save_pictures(folder, counts):
    """Real digits 0, 1 and 2, with so many of each to train on. Returns the test files' labels."""
    data, labels = load_dataset("mnist-sample").dataset, {}
    for split, sizes in ("train", counts), ("validation", [30] * 3), ("test", [30] * 3):
        images, digits = getattr(data, split)
        for digit, (name, size) in enumerate(zip(NAMES, sizes, strict=True)):
            (folder / split / name).mkdir(parents=True)
            for number, image in enumerate(images[digits == digit][:size]):
                path = folder / split / name / f"{digit}-{number}.png"
                Image.fromarray(image[::2, ::2, 0]).save(path)
                labels |= {str(path): name} if split == "test" else {}
    return labels


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def test_one_seed_gives_the_same_trials_on_every_farm_and_after_a_kill(real_lab):
    lab, small = real_lab, ("--population", 4, "--generations", 2, "--image-size", 14)
    lab.search(*small, "--workers", 1).ends()
    expected = results(lab.run)
    assert len({row[5] for row in expected}) > 5

    killed = lab.search(*small, "--workers", 2, "--out", "two")
    wait_for(lambda: (lab.folder / "two/ledger.sqlite").exists() and results(lab.folder / "two"))
    killed.kill()
    before = evofarm.load_run(lab.folder / "two").trials()
    lab.coord("resume", "two").ends()
    assert results(lab.folder / "two") == expected
    assert set(before) < set(evofarm.load_run(lab.folder / "two").trials())

    lab.redis()
    lab.worker(), lab.worker("--slots", 2)
    lab.search(*small, "--out", "celery").ends()
    assert results(lab.folder / "celery") == expected


def test_from_unequal_folders_to_predictions_and_onnx(real_lab):
    lab = real_lab
    labels = save_pictures(lab.folder / "pictures", [150, 30, 30])
    options = [word for name, value in QUICK.items() for word in (f"--{name}", value)]
    search = lab.coord("start", "--dataset", "pictures", *options, "--out", lab.run).ends()
    assert "every error are balanced" in search.log
    assert "By class:" in search.out
    assert "still going" not in (lab.run / "report.html").read_text()

    winner = lab.coord("status", lab.run, "--json").ends().rows[0]["winner"]
    assert winner["repeats"] == 3
    predicted = lab.coord("predict", lab.run, lab.folder / "pictures/test", "--json").ends().rows
    wrong = sum(row["label"] != labels[row["file"]] for row in predicted)
    assert len(predicted) == winner["model"]["test_images"] == 90
    assert wrong / 90 == pytest.approx(winner["model"]["test_error"])

    lab.coord("export", lab.run, "--out", "shipped").ends()
    assert len(list((lab.folder / "shipped").glob("model.*"))) == 3
    (lab.folder / "shipped/model.onnx").write_text("edited")
    lab.coord("export", lab.run, "--out", "shipped").refuses("exists")
    table = lab.coord("predict", "shipped", lab.folder / "pictures/test", "--csv").ends().out
    as_text = [row["label"].replace("=", "'=") for row in predicted]
    assert [row["label"] for row in csv.DictReader(io.StringIO(table))] == as_text
    assert "'=1+1" in as_text


def test_test_labels_choose_nothing(tmp_path):
    data, runs = load_dataset("mnist-sample").dataset, []
    for shift in (0, 1):
        arrays = {}
        for split in ("train", "validation", "test"):
            images, labels = getattr(data, split)
            arrays[f"{split}_images"] = images[:300, ::2, ::2]
            arrays[f"{split}_labels"] = (labels[:300] + shift * (split == "test")) % 10
        np.savez(tmp_path / f"{shift}.npz", **arrays)
        out = tmp_path / f"run{shift}"
        runs.append(evofarm.search(dataset=tmp_path / f"{shift}.npz", out=out, workers=1, **QUICK))

    def seen(run):
        trials = [*run.trials(), *run.trials(final=True)]
        return {(t.stage, t.number, t.architecture, t.outcome.error) for t in trials}

    true, false = runs
    assert seen(true) == seen(false)
    assert true.status().winner.test_error_mean != false.status().winner.test_error_mean
    weights = [(run.path / "model/model.safetensors").read_bytes() for run in runs]
    assert weights[0] == weights[1]
    Image.fromarray(data.test.images[0, :, :, 0]).save(tmp_path / "digit.png")
    [prediction] = true.predict(tmp_path / "digit.png")
    assert evofarm.load_run(false.path).predict([tmp_path / "digit.png"]) == [prediction]


def test_train_gives_a_line_each_in_order(real_lab):
    wild = msgspec.structs.replace(SMALL, optimizer="sgd", learning_rate=1e9)
    row = json.dumps({"architecture": msgspec.to_builtins(SMALL), "error": 0.5})
    lines = [msgspec.json.encode(SMALL).decode(), msgspec.json.encode(wild).decode(), "", row]
    text = "\r\n".join([*lines, PAPER.to_gray(SMALL)])
    (real_lab.folder / "nets.jsonl").write_text(text, "utf-8-sig")
    arguments = "--dataset", "mnist-sample", "--epochs", 2, "--workers", 1, "--json", "--test"
    good, diverged, *same = real_lab.coord("train", "nets.jsonl", *arguments).ends().rows
    assert good["error"] < 0.12
    assert good["test_error"] < 0.12
    assert good["seconds"] > 0
    assert (diverged["status"], diverged["error"]) == ("diverged", None)
    assert same == [good, good]
