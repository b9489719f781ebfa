"""Compare `predict` with the manual's ONNX snippet, run by a Python without evofarm or torch.

    python -m venv /tmp/alone && /tmp/alone/bin/pip install onnxruntime pillow
    python -m benchmarks.onnx_alone /tmp/alone/bin/python

Trains a dense, an RNN and an LSTM network on Fashion-MNIST files, grey and messy, then colour
and not square, and labels 1,000 test files both ways.
"""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.pictures import FASHION, coloured, write_clean, write_messy
from evo_coordinator.data import load_dataset
from evo_coordinator.data.loaded import Loaded
from evo_shared import model as stored
from evo_shared.protocol.architecture import Architecture, ConvLayer, HiddenLayer
from evo_shared.protocol.job import Job
from evo_worker.models.export import to_onnx
from evo_worker.training.trainer import TorchTrainer
from evofarm.api import predict

MANUAL = Path(__file__).parents[1] / "docs/models.md"


class Model(NamedTuple):
    folder: Path
    files: list[str]  # of the test split
    labels: list[str]  # what the trainer predicted for them
    test_error: float


def picture_sets(root: Path, source: Loaded, count: int, names: list[str]) -> dict[str, Loaded]:
    train, test = source.dataset.train, source.dataset.test
    images, labels = train.images[:count], np.array(names)[train.labels[:count]]
    test_images, test_labels = test.images[:1000], np.array(names)[test.labels[:1000]]
    write_clean(root / "grey/train", images, labels)
    write_messy(root / "grey/test", test_images, test_labels)
    write_clean(root / "colour/train", coloured(images), labels)
    write_clean(root / "colour/test", coloured(test_images), test_labels)
    return {
        "grey": load_dataset(str(root / "grey")),
        "colour": load_dataset(str(root / "colour"), image_size=(15, 22)),
    }


def trained(kinds: list[str], loaded: Loaded, run: Path) -> Model:
    architecture = Architecture(
        conv=(ConvLayer(8, 4, "relu", 2), ConvLayer(8, 3, "linear", 3)),
        fc=tuple(HiddenLayer(kind, 48, "relu", "none", 0.1) for kind in kinds),
        batch_size=25,
        optimizer="adam",
        learning_rate=0.005,
    )
    info, digest = loaded.dataset.info, loaded.dataset.save(run / "dataset")
    job = Job(architecture, digest, info.shape, 3, 3, 1.0, 0, weights=True, test=True)
    outcome, weights = TorchTrainer("cpu").train(job, str(run / "dataset"), lambda: None)
    stored.write_model(run / "model", stored.Model.of(architecture, info, weights))
    labels = [info.classes[label] for label in np.frombuffer(outcome.test_predictions, "<u2")]
    return Model(run / "model", loaded.sources["test"], labels, outcome.test_error)


def snippet_labels(python: str, onnx_file: Path, files: list[str]) -> list[str]:
    [snippet] = re.findall(r"```python\n(import json.*?)```", MANUAL.read_text(), re.DOTALL)
    alone = "import sys; sys.modules.update(torch=None, onnx=None, evo_shared=None)\n"
    command = [python, "-I", "-c", alone + snippet, onnx_file, *files]
    return subprocess.check_output(command, text=True).splitlines()


def main(python: str, root: Path) -> None:
    fashion = load_dataset("fashion-mnist", data_dir=FASHION)
    names = [name.replace("/", " or ") for name in fashion.dataset.info.classes]
    for data, loaded in picture_sets(root, fashion, 5000, names).items():
        for kind in "dense", "rnn", "lstm":
            model = trained([kind], loaded, Path(tempfile.mkdtemp(dir=root)))
            (root / "model.onnx").write_bytes(to_onnx(stored.read_model(model.folder)))
            theirs = snippet_labels(python, root / "model.onnx", model.files)
            ours = [prediction.label for prediction in predict(model.folder, model.files)]
            same = sum(a == b for a, b in zip(ours, theirs, strict=True))
            found = {"test_error": model.test_error, "same_labels": same, "of": len(ours)}
            print(json.dumps({"data": data, "kind": kind} | found), flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1], Path(scratch))
