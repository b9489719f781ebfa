"""Makes the inputs of interfaces.py, at a scale of 1 or 10. Nothing was tuned on them."""

import shutil
import subprocess
import sys
from pathlib import Path

import msgspec
import numpy as np
import redis
import safetensors.torch
import torch
from msgspec.structs import replace
from PIL import Image, ImageOps
from sklearn.datasets import load_digits, make_friedman1

import evofarm
from evo_coordinator.store.folder import RunFolder
from evo_shared.model import Model, read_card, write_model
from evo_shared.protocol.architecture import Architecture, ConvLayer, HiddenLayer
from evo_shared.queue.registry import Registry, WorkerEntry
from evo_worker.models.cnn import Network
from tests.coordinator.report.runs import add_finals, add_search, new_run, random_outcomes


def network(units):
    conv = ConvLayer(16, 3, "relu", 2), ConvLayer(32, 3, "relu", 2)
    return Architecture(conv, (HiddenLayer("dense", units, "relu", "none", 0.2),), 50, "adam", 2e-3)


def pictures(folder, count):
    """scikit-learn's digits as 40x40 colour JPEG files, each turned and tinted in its own way."""
    digits, random = load_digits(), np.random.default_rng(0)
    for number in range(count):
        source = number % len(digits.target)
        grey = Image.fromarray((digits.images[source] * 15).astype(np.uint8)).resize((40, 40))
        ink, paper = (tuple(random.integers(low, low + 100, 3).tolist()) for low in (0, 155))
        (place := folder / str(digits.target[source])).mkdir(parents=True, exist_ok=True)
        turned = grey.rotate(random.uniform(-15, 15))
        ImageOps.colorize(turned, paper, ink).save(place / f"{number}.jpg")


def tables(folder, scale):
    inputs, values = make_friedman1(5000 * scale, 12, noise=1, random_state=7)
    np.save(folder / "table.npy", np.column_stack([inputs, values]))
    evofarm.DendriticRegressor(random_state=0).fit(inputs[:999], values[:999]).save(
        folder / "array.json"
    )
    town = np.array(["north", "east", "south", "west"])[(4 * inputs[:, 3]).astype(int)]
    cells = np.column_stack([inputs.round(4), town, np.where(values > 14, "high", "low")])
    header = ",".join([*"abcdefghijkl", "town", "kind"])
    np.savetxt(folder / "table.csv", cells, "%s", ",", header=header, comments="")
    hours = np.arange(2000 * scale)
    load = 50 + 20 * np.sin(2 * np.pi * hours / 24) + values[: len(hours)]
    cells = np.column_stack([(np.datetime64("2020-01-01T00:00") + 60 * hours).astype(str), load])
    np.savetxt(folder / "series.csv", cells, "%s", ",", header="time,load", comments="")


def ledgers(folder, scale):
    """Made-up trials, and the published final stage: 20 networks, 20 seeds, 10,000 test images."""
    run = new_run(folder / "ledger", list("0123456789"), public=True, per_class=1000)
    add_search(run, random_outcomes(2000 * scale), population=50)
    add_finals(run, np.random.default_rng(0).integers(40, 120, (20, 20)).tolist())
    for seed in range(6 * scale):
        run = new_run(folder / f"compared{seed}")
        add_search(run, random_outcomes(200 + seed)[seed:], population=50)
        with run.open() as opened:
            recipe = replace(opened.settings.recipe, seed=seed)
            settings = replace(opened.settings, recipe=recipe, algorithm=("de", "pso")[seed % 2])
            opened.ledger.write({"settings": settings})


def wide_model(folder, scale):
    """The run, with an untrained network of a chosen size for its model."""
    wide = RunFolder(shutil.copytree(folder / "run", folder / "wide"))
    data, architecture = read_card(wide.model).data, network(155 * scale)
    weights = Network.seeded(architecture, data.shape, torch.Generator()).state_dict()
    model = Model.of(architecture, data, safetensors.torch.save(weights))
    write_model(wide.model, model)
    with wide.open() as run:
        winner = replace(run.finals.finalists[0], architecture=architecture)
        finals = replace(run.finals, finalists=(winner,), sha256=model.card.sha256)
        run.ledger.write({"finals": finals})


def make(folder, scale, start_options):
    pictures(folder / "pictures", 2000 * scale)
    tables(folder, scale)
    ledgers(folder, scale)
    lines = msgspec.json.Encoder().encode_lines(map(network, (32, 64, 128, 256)))
    (folder / "networks.jsonl").write_bytes(lines)
    for command in (
        ("start", *start_options, "--dataset", "pictures", "--out", "run"),
        ("dnm", "fit", "table.csv", "--target", "kind", "--out", "neuron.json"),
    ):
        program = Path(sys.executable).with_name("evo-coord")
        subprocess.run([program, *command], cwd=folder, check=True, capture_output=True)
    wide_model(folder, scale)


def announce_workers(port, scale):
    registry = Registry(redis.Redis("127.0.0.1", port, db=scale, protocol=2), WorkerEntry)
    for number in range(8 * scale):
        host = f"gpu{number}"
        registry.announce(WorkerEntry(name=host, host=host, version="", device="cuda:0", slots=8))


if __name__ == "__main__":
    _, folder, scale, port, *start_options = sys.argv
    make(Path(folder), int(scale), start_options)
    announce_workers(int(port), int(scale))
