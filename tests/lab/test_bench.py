import re
import shutil
import signal
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from evo_lab.studies.experiment import Experiment
from evofarm import load_run
from tests.support.lab import ROOT, wait_for

SMALL = "bench --function sphere --dimensions 2 --evaluations 200 --runs 5 --workers 1 --out s"
MINE = """
import numpy as np
def fails(x): return 1 / 0
def pair(x): return x
def rows(x): return (x**2).sum(1)
def never(x): return np.nan
class Strays:
    def search(self, problem, rng): yield problem.upper[None] + 1
class Flat:
    def search(self, problem, rng): yield problem.upper
class Ends:
    def search(self, problem, rng): yield problem.first_generation(rng)
class Returns:
    def search(self, problem, rng): return []
class Fails:
    def search(self, problem, rng): yield {}["key"]
"""
HELD = """
import pathlib, time
class Held:
    def search(self, problem, rng):
        while pathlib.Path("hold").exists():
            pathlib.Path("held").touch()
            time.sleep(0.01)
        while True: yield problem.first_generation(rng)
"""


@pytest.fixture
def made(monkeypatch):
    """The runs that are really made."""
    keys, make = [], Experiment.__call__
    monkeypatch.setattr(Experiment, "__call__", lambda e, *key: keys.append(key) or make(e, *key))
    return keys


def test_a_study_in_every_form(evo):
    line = f"{SMALL} --algorithm de,random --function spring,step --evaluations 3000"
    rows = evo.rows(line)
    assert [(r["Problem"], r["Method"], r["Against de"]) for r in rows[:4]] == [
        *(("sphere 2-D", "de", ""), ("sphere 2-D", "random", "worse")),
        *(("spring", "de", ""), ("spring", "random", "worse")),
    ]
    assert 0.012665 < float(rows[2]["Best"]) < float(rows[2]["Mean"]) < float(rows[2]["Worst"])
    assert Path("s/value-standings.csv").read_text().splitlines()[2].endswith(",2,1,0")
    assert len(Path("s/runs.csv").read_text().splitlines()) == 1 + 3 * 2 * 5
    assert Path("s/report.html").read_text().count("<svg") == 6
    assert r"sphere 2-D & random & 5 & " in Path("s/tables.tex").read_text()


def test_the_terminal_and_latex(evo):
    assert re.search(r"^sphere 2-D +gcmbo +5 ", evo(SMALL).stdout, re.MULTILINE)
    assert evo(f"{SMALL} --format latex").stdout == Path("s/tables.tex").read_text()


def test_the_paper_s_study(evo, monkeypatch):
    def stop(experiment, folder, command, runs, pool):
        budgets = {(task.dimensions, task.evaluations) for task in experiment.tasks.values()}
        assert (len(experiment.tasks), budgets) == (50, {(20, 8000), (40, 16_000)})
        assert [*experiment.methods, runs] == ["mbo-abcfe", "mbo", "gcmbo", 50]
        raise KeyboardInterrupt

    monkeypatch.setattr(Experiment, "run", stop)
    assert "--out runs/bench-" in evo("bench --paper", code=130).stderr


def test_a_study_grows_without_repeating_a_run(evo, made):
    evo(f"{SMALL} --algorithm de")
    grown = evo.rows(f"{SMALL} --algorithm de,pso --runs 6")
    assert len(made) == len(set(made)) == 12
    assert grown == evo.rows(f"{SMALL} --algorithm de,pso --runs 6 --out fresh --workers 2")
    for change, words in [
        ("--seed 1", "seed is 0, not 1"),
        ("--shift", "shift for sphere 2-D is false"),
        ("--evaluations 9", "evaluations for sphere 2-D is 200"),
        ("--parameter weight=1", "method de"),
    ]:
        evo.refuses(f"{SMALL} --algorithm de {change}", words)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_study_resumes(real_lab, evo, made, stop):
    Path("mine.py").write_text(HELD)
    Path("hold").touch()  # so the study cannot end before the signal
    line = f"{SMALL} --algorithm de,mine:Held"
    program = real_lab.coord(*line.split(), "--workers", 2)

    def stored():
        with closing(sqlite3.connect("s/study.sqlite")) as db:
            return set(db.execute("SELECT problem, method, number FROM runs"))

    wait_for(lambda: Path("held").exists() and stored())
    program.send_signal(stop)
    assert "To continue" in program.ends(130).log
    kept = stored()
    Path("hold").unlink()
    resumed = evo.rows(line)
    assert len(made) + len(kept) == len(stored()) == 10
    assert set(made) == stored() - kept
    assert resumed == evo.rows(f"{line} --out undisturbed")


def test_the_documented_example_runs_outside_the_checkout(evo, lab, monkeypatch):
    page = (ROOT / "docs/lab.md").read_text().partition("## Your own code")[2]
    Path("mine.py").write_text(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1])
    line = re.search(r"evo-coord (bench .*)", page)[1]
    rows = evo.rows(f"{line} --runs 4 --evaluations 1000 --workers 2 --out s")
    assert [row["Against mine:Climber"] for row in rows] == ["", "worse"]

    with Path("mine.py").open("a") as file:
        file.write("# changed\n")
    evo.refuses(f"{line} --evaluations 1000 --out s", "code of mine:")

    monkeypatch.setitem(lab.env, "PYTHONPATH", f"{ROOT}:{Path.cwd()}")
    lab.search("--algorithm", "mine:Climber", "--parameter", "step=0.2", "--workers", 1).ends()
    lab.coord("resume", lab.run, "--generations", 4, "--algorithm", "mine:Climber").ends()
    lab.search("--algorithm", "mine:Climber", "--or-resume").ends()
    Path("mine.py").write_text("raise SystemExit('opening a run must not import this')")
    assert load_run(lab.run).status().algorithm == "mine:Climber"
    lab.coord("report", lab.run).ends()
    lab.coord("resume", lab.run, "--generations", 5).refuses("add --algorithm mine:Climber")
    lab.search("--or-resume").refuses("add --algorithm mine:Climber")
    lab.coord("resume", lab.run, "--algorithm", "de").refuses("cannot change")


def test_own_functions_that_are_vectorized_or_always_fail(evo):
    Path("mine.py").write_text(MINE)
    sphere, rows = evo.rows(
        f"{SMALL} --algorithm de --function mine:rows --bounds -3 2 --vectorized"
    )
    assert float(sphere["Mean"]) == pytest.approx(float(rows["Mean"]))
    assert evo.rows(f"{SMALL} --function mine:never --bounds 0 1 --out t")[-1]["Best"] == "inf"


def test_a_name_stays_text(evo):
    Path("=<b>_.toml").write_text('algorithm = "de"')
    assert evo.rows(f"{SMALL} '=<b>_.toml' --algorithm pso")[0]["Method"] == "'=<b>_.toml"
    assert "<b>" not in Path("s/report.html").read_text()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--algorithm shad", "did you mean 'shade'"),
        ("--function rastrign", "did you mean 'rastrigin'"),
        ("--dimensions 1", "at least 2 dimensions"),
        ("--dimensions 2,x", "'x' is not a valid integer"),
        ("--bounds 1 -1", "crossed"),
        ("--bounds 0 inf", "finite"),
        ("--parameter elites=1", "as in gcmbo.elites=1"),
        ("--parameter mb.elites=1", "did you mean 'mbo'"),
        ("--parameter mbo.elites=-1", "elites: expected int >= 0"),
        ("--function all --dimensions 3,4 --runs 10000", "at most 200,000 runs"),
        ("--function mine:pair", "needs a box"),
        ("--function mine:pair --bounds 0 1 --shift", "no known optimum"),
        ("--function mine:np --bounds 0 1", "not a function"),
        ("--function mine:pear", "did you mean 'pair'"),
        ("--function absent:f", "No module named 'absent'"),
        ("--function ./mine.py:pair", "is not like module:name"),
        ("--algorithm mine:pair", "is not a class"),
        ("--algorithm mine:Ends --parameter a=1", "unknown mine:Ends parameter"),
        ("absent.toml", "cannot read absent.toml"),
        ("more.toml", "not population"),
        ("--out .", "is in use"),
        ("--out mine.py", "is in use"),
    ],
)
def test_bad_input_leaves_nothing(evo, options, words):
    Path("mine.py").write_text(MINE)
    Path("more.toml").write_text('algorithm = "de"\npopulation = 9')
    evo.refuses(f"{SMALL} {options}", words)
    assert not Path("s").exists()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--function mine:fails --bounds 0 1 --workers 2", "mine.py, line 3)"),
        ("--function mine:pair --bounds 0 1", "2 numbers for a point"),
        ("--algorithm mine:Strays", "left the box"),
        ("--algorithm mine:Flat", "shape (2,)"),
        ("--algorithm mine:Ends", "yield until closed"),
        ("--algorithm mine:Returns", "losses = yield points"),
        ("--algorithm mine:Fails", "raised KeyError: 'key'"),
    ],
)
def test_mistakes_in_own_code_are_one_line(evo, options, words):
    Path("mine.py").write_text(MINE)
    evo.refuses(f"{SMALL} {options}", words)


def test_a_damaged_study(evo):
    Path("s").mkdir()
    Path("s/study.sqlite").write_text("not a database")
    evo.refuses(SMALL, "cannot read s/study.sqlite")


def test_a_stored_study_opens_and_repeats_no_run(evo, made):
    stored = ROOT / "tests/fixtures/study-1"
    shutil.copytree(stored, "s")
    evo(f"{SMALL} --algorithm de,pso")
    assert not made
    assert Path("s/runs.csv").read_text() == (stored / "runs.csv").read_text()
