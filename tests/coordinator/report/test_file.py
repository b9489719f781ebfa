import errno
from pathlib import Path

import matplotlib
import pytest

from evo_shared.errors import InputError
from evofarm import load_run
from tests.coordinator.report.runs import add_finals, add_search, new_run, scored


@pytest.fixture
def folder(tmp_path):
    return new_run(tmp_path / "run")


@pytest.mark.parametrize(
    ("out", "message"),
    [
        (".", "is a folder"),
        ("ledger.sqlite", "not an HTML"),
        ("dataset.npz/a.html", "cannot write"),
    ],
)
def test_a_wrong_target_is_refused(folder, out, message):
    before = {file: file.read_bytes() for file in folder.path.iterdir()}
    with pytest.raises(InputError, match=message):
        load_run(folder.path).report(folder.path / out)
    assert {file: file.read_bytes() for file in folder.path.iterdir()} == before


def test_a_full_disk_leaves_the_old_report(folder, monkeypatch):
    def write_part(path, text, *_, **__):
        path.write_bytes(text[:10].encode())
        raise OSError(errno.ENOSPC, "No space left on device")

    folder.report_file.write_text("old")
    before = set(folder.path.iterdir())
    monkeypatch.setattr(Path, "write_text", write_part)
    with pytest.raises(OSError, match="No space"):
        load_run(folder.path).report()
    assert folder.report_file.read_text() == "old"
    assert set(folder.path.iterdir()) == before


def test_the_ledger_alone_is_enough(folder):
    add_search(folder, [scored(0.1)])
    add_finals(folder, [[3]])
    folder.dataset_file.unlink()
    html = load_run(folder.path).report(with_images=True).read_text("utf-8")
    assert "lost its dataset.npz" in html
    assert "Error per class" in html


def test_a_users_matplotlib_settings_neither_apply_nor_change(folder):
    add_search(folder, [scored(0.1)])
    with matplotlib.rc_context({"text.usetex": True, "axes.grid": False}):
        html = load_run(folder.path).report().read_text("utf-8")
        assert matplotlib.rcParams["text.usetex"]
        assert not matplotlib.rcParams["axes.grid"]
    assert ">Generation</text>" in html
