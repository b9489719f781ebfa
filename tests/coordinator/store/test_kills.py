"""A real SIGKILL at every system call of `finalize` and `export` that changes a file."""

import shutil
import sys

import pytest
import torch

from evo_shared.model import read_model
from evo_shared.protocol.dataset import Dataset
from evo_worker.models.predict import Classifier
from evofarm import load_run
from tests.support.lab import ROOT

pytestmark = pytest.mark.skipif(not shutil.which("strace"), reason="strace aims the kills")
STORED = ROOT / "tests/fixtures/format-1/run"
FINALIZE = "finalize", "run", "--top", 1, "--repeats", 1, "--epochs", 9


def killed(lab, swap, *command):
    """Each folder that a kill left, with the one in which the command was then repeated."""
    shutil.copytree(STORED, lab.folder / "before/run")
    lab.launch(
        sys.executable, "-m", "tests.coordinator.store.killer", lab.folder, swap, *command
    ).ends(0, 280)
    folders = list((lab.folder / "killed").iterdir())
    print(len(folders), "kill points")
    return [(folder, lab.folder / "retried" / folder.name) for folder in folders]


def files(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def measured_error(model):
    images, labels = Dataset.load(STORED / "dataset.npz").test
    return (Classifier(model)(torch.from_numpy(images)).argmax(1).numpy() != labels).mean()


@pytest.mark.parametrize("swap", ["exchange", "renames"])
def test_a_kill_at_every_write_of_finalize_leaves_a_model_with_its_own_error(real_lab, swap):
    kills = killed(real_lab, swap, *FINALIZE)
    old, new = (read_model(real_lab.folder / f"{age}/run/model") for age in ("before", "after"))
    errors = {model.weights: measured_error(model) for model in (old, new)}
    assert errors[old.weights] != errors[new.weights]
    found, gaps = set(), 0
    for folder, retried in kills:
        run = load_run(folder / "run")
        status, weights = run.status(), run._model().weights
        assert status.winner.model.test_error == pytest.approx(errors[weights])
        if (run.path / "model").exists():
            assert (read_model(run.path / "model").weights, status.notices) == (weights, [])
        else:
            gaps += 1
            assert "model.json is missing" in status.notices[0]
        if weights == new.weights or (run.path / "previous-model").exists():
            assert read_model(run.path / "previous-model").weights == old.weights
        found.add(weights)

        status = load_run(retried / "run").status()
        assert (status.state, status.notices) == ("finalized", [])
        assert status.winner.model.test_error == pytest.approx(errors[new.weights])
        assert read_model(retried / "run/model") == new
        assert read_model(retried / "run/previous-model").weights == old.weights
        assert not list(retried.rglob(".*model*.partial-*"))
    assert found == errors.keys()
    assert gaps == (swap == "renames")


@pytest.mark.parametrize("out", ["run/model", "new", "."])
def test_a_kill_at_every_write_of_export_leaves_whole_files_and_a_retry_works(real_lab, out):
    kills = killed(real_lab, "exchange", "export", "run", "--out", out)
    names = "model.json", "model.onnx", "model.safetensors"
    whole = {name: (real_lab.folder / "after" / out / name).read_bytes() for name in names}
    reported, found = load_run(STORED).status().winner, set()
    for folder, retried in kills:
        status = load_run(folder / "run").status()
        assert (status.winner, status.notices) == (reported, [])
        assert files(STORED / "model").items() <= files(folder / "run/model").items()
        left = {path.name: path.read_bytes() for path in (folder / out).glob("model.*")}
        assert left.items() <= whole.items()
        if out != "run/model" and ("model.json" in left or (folder / "new").exists()):
            assert left == whole
        found.add(left == whole)
        assert {name: (retried / out / name).read_bytes() for name in names} == whole
        assert not list(retried.rglob(".*"))
    assert found == {False, True}
