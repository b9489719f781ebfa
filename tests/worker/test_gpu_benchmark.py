"""The GPU script, on a CPU and a few images, so that it is known to run when a GPU comes."""

import gzip
import json
import sys

import msgspec
import numpy as np

from evo_coordinator.data import load_dataset
from tests.support.lab import ROOT
from tests.support.samples import SMALL

ABSENT = ["celery", "kombu"]


def test_it_runs_from_its_packed_folder_and_skips_what_has_ended(real_lab):
    folder, digits = real_lab.folder, load_dataset("mnist-sample").dataset.train
    (folder / "digits").mkdir()
    for name, header, array in (
        ("images-idx3", 16, digits.images),
        ("labels-idx1", 8, digits.labels),
    ):
        content = bytes(header) + np.concatenate([array] * 3).astype(np.uint8).tobytes()
        (folder / f"digits/train-{name}-ubyte.gz").write_bytes(gzip.compress(content, 1))
    networks = [SMALL, msgspec.structs.replace(SMALL, batch_size=50)]
    (folder / "two.jsonl").write_bytes(msgspec.json.Encoder().encode_lines(networks))
    (folder / "sitecustomize.py").write_text(
        f"import sys\nsys.modules.update(dict.fromkeys({ABSENT}))"
    )
    pack = "--pack", "packed", "--data", "digits", "--wheels"
    real_lab.launch(sys.executable, ROOT / "benchmarks/gpu.py", *pack).ends()

    command = sys.executable, "packed/benchmarks/gpu.py", "--results", "results", "--device", "cpu"
    small = "--networks", "two.jsonl", "--epochs", 1, "--slots", 2, 1
    small += "--parts", "baseline", "slots"
    for _ in range(2):
        real_lab.launch(*command, *small, env={"PYTHONPATH": str(folder)}).ends()
    rows = list(map(json.loads, (folder / "results/results.jsonl").read_text().splitlines()))
    [plain], [compared], [same] = (
        [row for row in rows if keys <= row.keys()]
        for keys in ({"baseline_processes", "rows"}, {"speed_up"}, {"same_losses_and_error"})
    )
    assert plain["networks"] == 2  # and not the warm-up
    assert compared["speed_up"] >= 0
    assert same["same_losses_and_error"] == 2
