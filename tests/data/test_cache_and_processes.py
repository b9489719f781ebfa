import os
import signal
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest
from PIL import Image

from benchmarks.pictures import write_clean, write_messy
from evo_coordinator.data import cache, decoding
from evo_coordinator.data.processes import Helpers
from evo_shared.errors import FarmError
from tests.data.helpers import assert_same, labelled, load


def test_the_second_reading_decodes_nothing(tmp_path, digits, cache_home, monkeypatch):
    write_clean(tmp_path, *digits)
    first = load(tmp_path)
    monkeypatch.setattr(decoding, "open_upright", None)
    second = load(tmp_path)
    assert_same(first.dataset, second.dataset)
    assert first.sources == second.sources
    [entry] = (cache_home / "decoded").iterdir()
    assert entry.stat().st_mode & 0o077 == entry.parent.stat().st_mode & 0o077 == 0


def test_an_edit_that_keeps_size_and_date_is_seen(tmp_path, digits):
    write_clean(tmp_path, *digits)
    for grey in 1, 2, 3:
        Image.new("L", (28, 28), grey).save(tmp_path / "0/a.bmp")
        os.utime(tmp_path / "0/a.bmp", (1, 1))
        assert (bytes([grey]) * 784, "0") in labelled(load(tmp_path).dataset)


@pytest.mark.parametrize("damage", [lambda b: b[:999], lambda b: b[:999] + b"?" + b[1000:]])
def test_a_damaged_entry_is_made_again(tmp_path, digits, cache_home, damage):
    write_clean(tmp_path, *digits)
    first = load(tmp_path).dataset
    [entry] = (cache_home / "decoded").iterdir()
    whole = entry.read_bytes()
    entry.write_bytes(damage(whole))
    assert_same(first, load(tmp_path).dataset)
    assert entry.read_bytes() == whole


def test_the_cache_stays_within_its_bound(tmp_path, digits, cache_home, monkeypatch):
    monkeypatch.setattr(cache, "MAX_CACHE_BYTES", 400_000)
    write_clean(tmp_path, *digits)
    for side in 26, 27, 28, 99:
        assert load(tmp_path, image_size=(side, side)).dataset.info.shape.height == side
    kept = sorted(entry.stat().st_size // 200 for entry in (cache_home / "decoded").iterdir())
    assert np.sqrt(kept).round().tolist() == [27, 28]


def test_an_unusable_cache_folder_does_no_harm(tmp_path, digits, cache_home):
    cache_home.touch()
    write_clean(tmp_path, *digits)
    assert len(labelled(load(tmp_path).dataset)) == 200


def test_processes_serve_a_script_with_no_main_guard(tmp_path, digits):
    write_messy(tmp_path / "in", *digits)
    (tmp_path / "script.py").write_text(
        "import resource\n"
        "from pathlib import Path\n"
        "from evo_coordinator.data import decoding, load_dataset\n"
        "decoding.usable_cores = lambda: 2\n"
        "decoding._BYTES_PER_PROCESS = decoding._BYTES_PER_TASK = 150_000\n"
        "print(load_dataset('in').dataset.save(Path('saved')))\n"
        "assert resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss\n"
    )
    env = os.environ | {"XDG_CACHE_HOME": str(tmp_path / "other")}
    done = subprocess.run(
        [sys.executable, "script.py"], cwd=tmp_path, env=env, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.split() == [load(tmp_path / "in").dataset.save(tmp_path / "here")]


def test_ctrl_c_leaves_no_process():
    script = (
        "import signal, time; from evo_coordinator.data.processes import Helpers\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "try:\n"
        "    with Helpers('time') as helpers:\n"
        "        helpers.grow_to(2)\n"
        "        for _ in helpers.map_unordered(time.sleep, [0, 99, 99]): print(flush=True)\n"
        "except KeyboardInterrupt: pass"
    )
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], process_group=0, **pipes) as parent:
        parent.stdout.readline()
        children = psutil.Process(parent.pid).children()
        time.sleep(0.05)
        os.killpg(parent.pid, signal.SIGINT)
        assert parent.communicate(timeout=30)[1] == b""
    assert [child.is_running() for child in children] == [False, False]


def test_a_process_that_dies_is_reported():
    with Helpers("os") as helpers:
        helpers.grow_to(2)
        with pytest.raises(FarmError, match="died"):
            list(helpers.map_unordered(os._exit, [1, 1]))
