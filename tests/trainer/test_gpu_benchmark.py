"""The card's benchmark, on a CPU and a few images, so that it is known to run when a card comes."""

import gzip
import sys

import msgspec
import numpy as np

from evo_coordinator.data import load_dataset
from tests.support.lab import ROOT
from tests.support.samples import SMALL

# Numba is a core's need alone.
ABSENT = ["celery", "kombu", "redis", "click", "rich", "PIL", "scipy", "sklearn", "clevercsv"]


def test_it_compares_with_the_yardstick_without_the_products_other_libraries(real_lab):
    folder, digits = real_lab.folder, load_dataset("mnist-sample").dataset.train
    for name, header, array in (
        ("images-idx3", 16, digits.images),
        ("labels-idx1", 8, digits.labels),
    ):
        content = bytes(header) + np.concatenate([array] * 3).astype(np.uint8).tobytes()
        (folder / f"train-{name}-ubyte.gz").write_bytes(gzip.compress(content, 1))
    networks = [SMALL, msgspec.structs.replace(SMALL, batch_size=50)]
    (folder / "two.jsonl").write_bytes(msgspec.json.Encoder().encode_lines(networks))
    (folder / "sitecustomize.py").write_text(
        f"import sys\nsys.modules.update(dict.fromkeys({ABSENT}))"
    )
    command = sys.executable, ROOT / "benchmarks/gpu.py", "--data", folder, "--results", "results"
    small = "--networks", "two.jsonl", "--epochs", 2, "--slots", 2, 1, "--processes", 2
    parts = "--device", "cpu", "--parts", "throughput", "baseline"
    out = real_lab.launch(*command, *small, *parts, env={"PYTHONPATH": str(folder)}).ends().out
    assert "2 of 2 networks have the same losses and error" in out
    assert "yardstick, 2 process(es)" in out
