import csv
import io
import json
import os
import pty
import re
import shlex
import subprocess
import sys
import zipfile
from contextlib import suppress

import pytest

import evofarm
from evo_coordinator.presets import from_gray
from evo_coordinator.store.folder import RunFolder, new_dated_folder
from evofarm.options import Options, make_options
from evofarm.wiring import request_of
from tests.support.lab import ROOT, SMALL_SEARCH, results


def settings_of(run):
    with RunFolder(run).open() as opened:
        return opened.settings


def test_the_defaults_are_the_published_protocol(lab):
    lab.script.set(hold=["*"])
    lab.coord("start", "--dataset", "mnist-sample", "--out", lab.run).says("generation 0/100")
    settings, options = settings_of(lab.run), Options()
    assert (options.dataset, settings.algorithm, settings.population) == ("mnist", "mbo-abcfe", 50)
    assert (settings.recipe.epochs, settings.recipe.fraction, settings.recipe.rungs) == (5, 0.5, ())
    assert request_of(options).plan_search().patience == 30


def test_options_win_over_variables_and_those_over_the_file(lab):
    toml = "dataset = 'mnist-sample'\nseed = 1\nepochs = 1\npopulation = 3\nfinalize = false\n"
    toml += "generations = 1\n[parameters]\nalpha = 0.25\n"
    (lab.folder / "my.toml").write_text(toml, "utf-8-sig", newline="\r\n")
    arguments = "my.toml", "--seed", 3, "--parameter", "gamma=2", "--out", lab.run
    lab.coord("start", *arguments, env={"EVO_SEED": "2", "EVO_EPOCHS": "2"}).ends()
    settings = settings_of(lab.run)
    assert (settings.recipe.seed, settings.recipe.epochs, settings.population) == (3, 2, 3)

    lab.evo(*shlex.split(settings.command)).ends()
    [repeated] = (lab.folder / "runs").iterdir()
    assert results(repeated) == results(lab.run)
    assert set(settings_of(repeated).parameters) == {"alpha", "gamma"}


def test_init_writes_every_option_and_each_line_is_valid(lab):
    lab.coord("init").ends()
    path = lab.folder / "evofarm.toml"
    assert make_options({}, path) == Options()
    assert all(name in path.read_text() for name in Options.__struct_fields__)
    path.write_text(re.sub(r"(?m)^# (?=\w+ = |\[)", "", path.read_text()))
    assert make_options({}, path).seconds == 600


def test_trials_in_each_format(lab, undisturbed):
    lab.search().ends()
    rows = lab.coord("trials", lab.run, "--format", "jsonl").ends().rows
    assert [row["error"] for row in rows] == [row[5] for row in undisturbed]
    assert [from_gray(row["genome"]) for row in rows] == [row[3] for row in undisturbed]
    assert {"status", "epochs", "generation", "seconds", "elapsed", "worker"} < set(rows[0])
    text = lab.coord("trials", lab.run, "--format", "csv").ends().out
    cells = list(csv.DictReader(io.StringIO(text)))
    assert [json.loads(row["architecture"]) for row in cells] == [r["architecture"] for r in rows]
    table = lab.coord("trials", lab.run).ends().out.splitlines()
    assert len(table) == len(rows) + 1
    assert table[1].endswith(undisturbed[0][3].describe())


def test_a_terminal_gets_a_live_view_and_a_pipe_gets_plain_lines(lab):
    plain = lab.search().ends()
    assert "\x1b" not in plain.log + plain.out
    assert "generation 0/3" in plain.log
    assert all(part in plain.out for part in ("Best trial", str(lab.run), "evo-coord finalize"))

    lab.script.set(hold=["*"])  # until the view has shown a running job
    running = rb"generation \d/3 .* best error .* left\s+local\d/cpu: conv"
    ours, theirs = pty.openpty()
    program = sys.executable, "-m", "tests.support.scripted_program", "evo-coord", "start"
    command = [*program, *map(str, SMALL_SEARCH), "--no-finalize", "--workers", "2"]
    env, screen = lab.env | {"TERM": "xterm", "COLUMNS": "200"}, b""
    with subprocess.Popen(command, stdout=theirs, stderr=theirs, env=env, cwd=lab.folder):
        os.close(theirs)
        with os.fdopen(ours, "rb", buffering=0) as terminal, suppress(OSError):
            while chunk := terminal.read(4096):
                screen += chunk
                if re.search(running, screen):
                    lab.script.set()
    assert b"\x1b[2K" in screen
    assert re.search(running, screen)


def test_a_folder_name_that_is_not_utf8(lab, undisturbed):
    out = lab.folder / os.fsdecode(b"caf\xe9")
    lab.search("--out", out, "--finalize").ends()
    assert results(out) == undisturbed
    assert lab.coord("status", out, "--json").ends().rows[0]["state"] == "finalized"


def test_dated_folders_of_one_second_differ(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert len({new_dated_folder("bench-") for _ in range(5)}) == 5


def test_help_and_import_load_nothing_heavy():
    code = "import sys, evofarm.commands; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"torch", "numpy", "celery", "redis", "rich"} & set(loaded)


def test_the_api_raises_its_own_errors(tmp_path):
    with pytest.raises(evofarm.InputError, match="did you mean 'population'"):
        evofarm.search(populaton=3)
    with pytest.raises(evofarm.EvofarmError, match="holds no run"):
        evofarm.load_run(tmp_path)


def test_the_wheel_holds_every_source_and_data_file(tmp_path):
    build = sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path
    subprocess.run(build, cwd=ROOT, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        packed = {name for name in wheel.namelist() if ".dist-info" not in name}
    assert packed == {
        str(path.relative_to(ROOT / root))
        for root in ("shared", "coordinator", "gpu_worker", "cli")
        for path in (ROOT / root).rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }
