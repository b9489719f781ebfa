import os
import signal
import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest
from PIL import Image

from benchmarks.pictures import write_clean, write_messy
from evo_coordinator.data import cache, decoding
from evo_coordinator.data.processes import Pool
from tests.coordinator.data.helpers import assert_same, labelled, load
from tests.support.lab import is_gone, wait_for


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
    (tmp_path / "in/random.py").write_text("raise SystemExit('a stray file hid a module')")
    (tmp_path / "script.py").write_text(
        "import resource\n"
        "from pathlib import Path\n"
        "from evo_coordinator.data import decoding, load_dataset\n"
        "decoding.usable_cores = lambda: 2\n"
        "decoding._BYTES_PER_PROCESS = decoding._BYTES_PER_TASK = 150_000\n"
        "print(load_dataset('.').dataset.save(Path('../saved')))\n"
        "assert resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss\n"
    )
    env = os.environ | {"XDG_CACHE_HOME": str(tmp_path / "other")}
    done = subprocess.run(
        [sys.executable, "../script.py"],
        cwd=tmp_path / "in",
        env=env,
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.split() == [load(tmp_path / "in").dataset.save(tmp_path / "here")]


SCRIPT = """
import os, signal, sys, time
from contextlib import closing
from evo_coordinator.data.processes import Pool
from evo_shared.errors import FarmError
try:
    with closing(Pool(2, "works")) as pool:
        for _ in pool.map_unordered({}): print(flush=True)
except KeyboardInterrupt: pass
except FarmError as error: sys.exit(str(error))
"""


@pytest.mark.parametrize("moment", ["starting", "working"])
def test_ctrl_c_is_quiet_and_leaves_no_process(real_lab, moment):
    script = SCRIPT.format("time.sleep, [0, 999, 999]")
    if moment == "starting":  # workers stay in their start-up, before any code of ours
        (real_lab.folder / "sitecustomize.py").write_text(
            "import sys, time\nif '--pipe' in sys.orig_argv: print(flush=True); time.sleep(999)"
        )
    parent = real_lab.launch(sys.executable, "-c", script, env={"PYTHONPATH": str(real_lab.folder)})
    wait_for(lambda: len(parent.out) == (2 if moment == "starting" else 1))
    children = parent.children()
    os.killpg(parent.pid, signal.SIGINT)
    assert parent.ends().log == ""
    assert len(children) >= 2
    wait_for(lambda: all(map(is_gone, children)))


def test_no_process_outlives_a_killed_parent(real_lab):
    parent = real_lab.launch(sys.executable, "-c", SCRIPT.format("time.sleep, [0, 999, 999]"))
    wait_for(lambda: parent.out)
    children = parent.children()
    parent.kill()
    assert len(children) >= 2
    wait_for(lambda: all(map(is_gone, children)))


@pytest.mark.parametrize("death", ["SIGKILL", "SIGSEGV"])
def test_a_process_that_dies_is_one_line(real_lab, death):
    script = SCRIPT.format(f"signal.raise_signal, [signal.{death}] * 9")
    log = real_lab.launch(sys.executable, "-c", script).ends(1).log
    assert log == "a process that works died, perhaps out of memory\n"


def test_what_a_task_prints_stays_out_of_the_results(real_lab):
    script = SCRIPT.format("lambda text: print(text, end='', flush=True), 'aa'")
    program = real_lab.launch(sys.executable, "-c", script).ends()
    assert (program.out, program.log) == ("\n\n", "aa")


def test_a_slow_reader_holds_the_tasks_back(tmp_path):
    folders = [tmp_path / str(n) for n in range(50)]
    with closing(Pool(2, "works")) as pool:
        for read, _ in enumerate(pool.map_unordered(os.mkdir, folders)):
            assert len(list(tmp_path.iterdir())) <= read + 4
    assert read == 49
    assert "PYTHONSAFEPATH" not in os.environ  # it was set only while they started


def test_little_work_starts_no_process_and_imports_no_pool(tmp_path, digits, real_lab):
    write_clean(tmp_path / "in", *digits)
    script = (
        "import sys; from evo_coordinator.data import load_dataset, processes\n"
        "load_dataset('in'), list(processes.Pool(9, '').map_unordered(abs, [1]))\n"
        "print('joblib' in sys.modules)"
    )
    assert real_lab.launch(sys.executable, "-c", script).ends().out == "False\n"
