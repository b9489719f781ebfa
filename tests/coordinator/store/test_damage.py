"""What commands make of a run's files that are damaged, missing or being replaced."""

import shutil
import stat
import subprocess
import sys
from pathlib import Path

import pytest
from safetensors.torch import load, save

import evofarm
from evo_coordinator.store.folder import RunFolder
from evo_coordinator.store.models import add_onnx, load_model
from evo_coordinator.words import command
from evo_shared import model as stored
from evo_shared.errors import InputError
from evo_worker.models import predict
from tests.support.lab import ROOT, Lab

FIXTURE = ROOT / "tests/fixtures/format-1"
DIGIT = FIXTURE / "digit.png"
PLAN = "--top", 1, "--repeats", 2, "--epochs", 1, "--workers", 1


@pytest.fixture(scope="module")
def finalized(tmp_path_factory):
    with Lab(tmp_path_factory.mktemp("finalized")) as lab:
        lab.search("--generations", 0, "--workers", 1).ends()
        lab.coord("finalize", lab.run, *PLAN).ends()
        return lab.run


@pytest.fixture
def run(finalized, lab):
    return shutil.copytree(finalized, lab.run)


@pytest.fixture
def old_run(lab):
    """With a real network, and without digests."""
    return shutil.copytree(FIXTURE / "run", lab.run)


def truncate(*paths):
    assert paths
    for path in paths:
        path.write_bytes(path.read_bytes()[:-100])


def flip_a_bit(path):
    content = path.read_bytes()
    path.write_bytes(content[:-1] + bytes([content[-1] ^ 1]))


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def negated(model):
    weights = save({name: -value for name, value in load(model.weights).items()})
    return stored.Model.of(model.card.architecture, model.card.data, weights)


DAMAGE = {
    "weights is missing": lambda run: shutil.rmtree(run / "weights"),
    "weights is damaged": lambda run: truncate(*(run / "weights").iterdir()),
    "model/model.json is missing": lambda run: shutil.rmtree(run / "model"),
    "model/model.json is not a readable": lambda run: truncate(run / "model/model.json"),
    "model/model.safetensors is damaged": lambda run: flip_a_bit(run / "model/model.safetensors"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_one_damaged_copy_is_named_and_restored_from_the_other(lab, run, damage):
    model, winner = stored.read_model(run / "model"), lab.status().winner
    DAMAGE[damage](run)
    assert any(damage in notice for notice in lab.status().notices) == damage.startswith("model")
    log = lab.coord("finalize", run, *PLAN).ends().log
    assert damage.removeprefix("weights") in log
    assert stored.read_model(run / "model") == model
    assert RunFolder(run).weights_file(winner.model.job).read_bytes() == model.weights
    assert (lab.status().winner, lab.status().notices) == (winner, [])
    assert not lab.script.journal("start")
    assert not (run / "previous-model").exists()


@pytest.mark.parametrize("farm", ["local", "celery"])
def test_a_model_without_an_intact_copy_is_trained_again(lab, run, farm):
    model, winner = stored.read_model(run / "model"), lab.status().winner
    truncate(run / "model/model.safetensors", *(run / "weights").iterdir())
    lab.coord("predict", run, DIGIT).refuses("model.safetensors is damaged", f"resume {run}")
    if farm == "celery":
        options = "--broker", lab.redis().url
        lab.worker()
        lab.coord("finalize", run, *PLAN[:-2], *options).ends()
    else:
        lab.coord("resume", run).ends()
    assert [entry["job"] for entry in lab.script.journal("start")] == [winner.model.job]
    assert stored.read_model(run / "model") == model
    assert (lab.status().winner, lab.status().notices) == (winner, [])
    assert not (run / "previous-model").exists()


def test_a_repeat_that_trains_to_another_result_gets_its_own_error(lab, old_run):
    before = lab.status().winner.model
    truncate(old_run / "model/model.safetensors", *(old_run / "weights").iterdir())
    lab.coord("resume", old_run).ends()  # the scripted trainer stands for other hardware
    after = lab.status().winner.model
    assert stored.read_model(old_run / "model").weights.startswith(after.job.encode())
    assert after.validation_error != before.validation_error
    assert not lab.status().notices


def test_a_run_without_digests_predicts_from_its_copy_and_export_repairs_it(old_run, caplog):
    run, weights = evofarm.load_run(old_run), old_run / "model/model.safetensors"
    expected, content = run.predict(DIGIT), weights.read_bytes()
    (old_run / "model/notes.txt").write_text("mine")
    truncate(weights)
    assert run.predict(DIGIT) == expected
    assert f"{weights} is damaged" in caplog.text
    run.export()
    assert weights.read_bytes() == content
    assert (old_run / "model/notes.txt").read_text() == "mine"


def test_a_newer_format_is_named_and_left_alone(lab, run):
    (run / "model/model.json").write_text(card := '{"backbone": "new", "format": 2}')
    for arguments in ("predict", run, DIGIT), ("export", run), ("finalize", run, *PLAN):
        lab.coord(*arguments).refuses("format 2", "newer", "upgrade")
    assert (run / "model/model.json").read_text() == card


def test_predict_keeps_its_model_whatever_befalls_the_files(old_run, monkeypatch):
    def open_after_overwriting(file):
        with weights.open("r+b") as stream:
            stream.write(b"\xff" * weights.stat().st_size)
        return open_upright(file)

    weights, open_upright = old_run / "model/model.safetensors", predict.open_upright
    expected = evofarm.load_run(old_run).predict(DIGIT)
    monkeypatch.setattr(predict, "open_upright", open_after_overwriting)
    assert evofarm.load_run(old_run).predict(DIGIT) == expected


def test_a_swap_between_the_card_and_the_weights_gives_the_new_model(old_run, monkeypatch):
    def read_after_a_swap(*arguments):
        monkeypatch.undo()
        stored.write_model(old_run / "model", new)
        return stored.read_weights(*arguments)

    for _ in "a card without a digest", "and one with":
        new = negated(stored.read_model(old_run / "model"))
        monkeypatch.setattr(stored, "read_weights", read_after_a_swap)
        assert stored.read_model(old_run / "model") == new


def test_an_onnx_file_stays_with_its_own_weights(lab, run):
    with RunFolder(run).open() as opened:
        add_onnx(opened, model := load_model(opened), b"the first model's")
        lab.coord("finalize", run, *PLAN, "--epochs", 2).ends()
        with pytest.raises(InputError, match="replaced meanwhile"):
            add_onnx(opened, model, b"the first model's")
    assert (run / "previous-model/model.onnx").read_bytes() == b"the first model's"
    assert not (run / "model/model.onnx").exists()


def test_a_truncated_dataset_is_named(lab, run, caplog):
    truncate(run / "dataset.npz")
    for name in "resume", "finalize":
        lab.coord(name, run).refuses("dataset.npz has changed", "a new run on the same data")
    assert "Error per class" in evofarm.load_run(run).report().read_text()
    assert "dataset.npz is damaged" in caplog.text
    lab.search("--generations", 0, "--workers", 1, "--out", "again").ends()
    shutil.copy(lab.folder / "again/dataset.npz", run)
    lab.coord("resume", run).ends()


@pytest.mark.parametrize("allocation", ["numpy.empty(1 << 60, 'u1')", "torch.empty(1 << 58)"])
def test_a_failed_allocation_is_one_line(lab, allocation):
    code = (
        f"import {allocation.partition('.')[0]}; from evofarm import api, commands\n"
        f"api.Run.status = lambda _: {allocation}\n"
        f"commands.coordinator(['status', {str(FIXTURE / 'run')!r}])"
    )
    lab.launch(sys.executable, "-c", code).refuses("out of memory", code=1)


def test_a_run_is_private_and_what_is_meant_for_others_is_not(lab, old_run, finalized):
    (lab.folder / "open").mkdir(0o755)
    lab.search("--evaluations", 1, "--workers", 1, "--out", "open").ends()
    lab.coord("start", "--dataset", "mnist-sample", "--evaluations", 1, "--no-finalize").ends()
    [dated] = (lab.folder / "runs").iterdir()
    assert {mode(finalized), mode(lab.folder / "open"), mode(dated)} == {0o700}

    run, usual = evofarm.load_run(old_run), lab.folder / "usual"
    usual.mkdir(), (usual / "file").touch()
    assert mode(run.export(lab.folder / "shipped")) == mode(usual)
    assert mode(lab.folder / "shipped/model.onnx") == mode(usual / "file")
    assert mode(run.report(lab.folder / "a.html")) == mode(usual / "file")
    assert mode(run.report(lab.folder / "a.html", with_images=True)) == 0o600


def test_status_writes_nothing_so_root_leaves_a_services_run_as_it_was(lab, run):
    before = {path: path.stat().st_mtime_ns for path in [run, *run.rglob("*")]}
    assert "finalized" in lab.coord("status", run).ends().out
    assert {path: path.stat().st_mtime_ns for path in [run, *run.rglob("*")]} == before


@pytest.mark.parametrize("name", ["my run", "it's $HOME; *", "-x", "two\nlines", "caf\udce9"])
def test_a_shell_reads_a_printed_path_back(name):
    line = command("resume", Path(name))
    assert line.isprintable()
    script = line.replace("evo-coord resume", "printf %s")
    read = subprocess.check_output(["bash", "-c", script]).decode(errors="surrogateescape")
    assert Path(read) == Path(name)
    assert not read.startswith("-")


def test_messages_quote_their_commands(lab):
    assert "finalize 'my run'" in lab.search("--evaluations", 1, "--out", "my run").ends().out
    lab.search("--out", "my run").refuses("`evo-coord resume 'my run'`")
    lab.coord("export", "my run").refuses("`evo-coord finalize 'my run'`")
    lab.coord("init", "my file.toml").ends()
    assert "start 'my file.toml'`" in (lab.folder / "my file.toml").read_text()
