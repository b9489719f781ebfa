"""Starting, stopping, resuming and finalizing, with the scripted trainer."""

import shutil
import signal
import sqlite3
import statistics
from contextlib import closing

import pytest
from scipy.stats import binomtest

from evo_coordinator.scores import wilson_interval
from evofarm import load_run
from tests.support.lab import is_gone, results


def test_equal_networks_train_once(lab):
    lab.search("--generations", 40, "--algorithm", "mbo").ends()
    started, status = [entry["job"] for entry in lab.script.journal("start")], lab.status()
    assert len(started) == len(set(started)) == status.trials < status.candidates
    assert len({row[3] for row in results(lab.run)}) == status.trials


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_loses_nothing_and_leaves_no_process(lab, victim, undisturbed, stop):
    lab.script.set(hold=[victim])
    search = lab.search("--workers", 1)
    lab.starts(victim)
    children = search.children()
    search.send_signal(stop)
    search.ends(130)
    assert f"evo-coord resume {lab.run}" in search.log
    assert "Traceback" not in search.log
    assert children
    assert all(map(is_gone, children))
    assert {row[2] for row in results(lab.run)} == {e["job"] for e in lab.script.journal("finish")}
    assert lab.status().state == "stopped"
    lab.script.set()
    lab.coord("resume", lab.run).ends()
    assert results(lab.run) == undisturbed
    assert len(lab.script.journal("finish")) == len(undisturbed)


def test_resume_moves_only_the_stop(lab, undisturbed):
    lab.search().ends()
    lab.coord("resume", lab.run).ends()
    assert results(lab.run) == undisturbed
    shutil.copytree(lab.run, lab.folder / "at once")
    for generations in (5, 8):
        lab.coord("resume", lab.run, "--generations", generations).ends()
    lab.coord("resume", "at once", "--generations", 8).ends()
    assert results(lab.run)[: len(undisturbed)] == undisturbed
    assert results(lab.run) == results(lab.folder / "at once")
    assert lab.status().generation == 8


def test_a_resume_that_trains_nothing_keeps_the_report(lab):
    lab.search("--finalize", "--generations", 0).ends()
    report = lab.run / "report.html"
    report.write_text("made with images")
    lab.coord("resume", lab.run).ends()
    assert report.read_text() == "made with images"
    lab.coord("resume", lab.run, "--generations", 1).ends()
    assert "<html" in report.read_text()


def test_a_replaced_model_is_kept(lab):
    lab.search("--finalize", "--generations", 0).ends()
    first = (lab.run / "model/model.safetensors").read_bytes()
    for _ in range(2):
        lab.coord("finalize", lab.run, "--top", 1, "--repeats", 1, "--epochs", 7).ends()
        assert (lab.run / "model/model.safetensors").read_bytes() != first
        assert (lab.run / "previous-model/model.safetensors").read_bytes() == first


def test_a_run_that_was_tampered_with_is_refused(lab):
    lab.search().ends()
    with closing(sqlite3.connect(lab.run / "ledger.sqlite", isolation_level=None)) as db:
        db.execute("UPDATE trials SET outcome = json_set(outcome, '$.error', 1 - error)")
        lab.coord("resume", lab.run, "--generations", 5).refuses("other networks in batch 1")
        (lab.run / "dataset.npz").write_bytes(b"edited")
        lab.coord("resume", lab.run).refuses("dataset.npz has changed")
        db.execute("PRAGMA user_version = 2")
        lab.coord("status", lab.run).refuses("format 2", "upgrade")
    (lab.run / "ledger.sqlite").write_bytes(b"junk" * 500)
    lab.coord("status", lab.run).refuses("cannot read", "not a database")


def test_evaluations_are_a_budget(lab):
    lab.search("--evaluations", 9).ends()
    assert (lab.status().candidates, lab.status().stopped_by) == (9, "evaluations")


def test_time_stops_a_search_that_resumes_as_if_it_had_not(lab, undisturbed):
    lab.script.set(seconds=0.5)
    search = lab.search("--time", "3s", "--finalize", "--workers", 1).ends()
    status = lab.status()
    assert (status.stopped_by, status.state) == ("time", "finalized")
    assert f"resume {lab.run} --time" in search.out
    assert 0 < status.trials < len(undisturbed)
    lab.script.set()
    lab.coord("resume", lab.run, "--time", "10m").ends()
    assert results(lab.run) == undisturbed
    assert len(lab.status().finalists) == 3


def test_a_long_search_on_cpus_says_so_at_once(lab):
    lab.script.set(hold=["*"])
    search = lab.coord("start", "--dataset", "mnist-sample", "--generations", 100_000)
    search.says("days by a first estimate")
    assert "--preset fast --time 15m" in search.log


def test_finalize_chooses_by_validation_error_and_resumes(lab):
    lab.search().ends()
    arguments = "finalize", lab.run, "--top", 3, "--epochs", 2, "--json", "--repeats"
    lab.coord(*arguments, 2).ends()
    lab.script.set(hold=["*"])
    begun = len(lab.script.journal("start"))
    interrupted = lab.coord(*arguments, 6)
    lab.starts(None, begun + 1)
    interrupted.destroy()
    assert lab.status().state == "stopped"
    lab.script.set()
    lab.coord("resume", lab.run).ends()
    [printed] = lab.coord(*arguments, 6).ends().rows

    trials = load_run(lab.run).trials(final=True)
    assert len(trials) == 18
    assert len(lab.script.journal("finish")) == begun + 12
    best = min(results(lab.run), key=lambda row: row[5])[3]
    own = [trial for trial in trials if trial.architecture == best]
    tests = [trial.outcome.test_error for trial in own]
    assert lab.status().winner.architecture == best  # though its test errors are the worst
    assert printed["winner"]["test_error_mean"] == pytest.approx(statistics.mean(tests))
    assert printed["winner"]["test_error_std"] == pytest.approx(statistics.stdev(tests))
    assert printed["finalists"][0]["test"]["median"] == statistics.median(tests)
    assert len(set(tests)) == 6

    def exported():
        return (lab.run / "model/model.safetensors").read_bytes()[:64].decode()

    assert exported() == min(own, key=lambda trial: trial.outcome.error).job
    assert printed["winner"]["model"]["test_error"] == 0.9  # it always guesses one of ten classes
    assert len(list((lab.run / "weights").iterdir())) < 18
    lab.coord(*arguments, 1).ends()
    assert exported() == own[0].job


def test_a_finalist_that_fails_a_repeat_ranks_behind_those_that_do_not(lab):
    lab.search().ends()
    shutil.copytree(lab.run, lab.folder / "copy")
    arguments = "--top", 2, "--repeats", 2, "--epochs", 1
    lab.coord("finalize", "copy", *arguments).ends()
    first, second = load_run(lab.folder / "copy").status().finalists
    lab.script.set(explode=[first.jobs[0]])
    lab.coord("finalize", lab.run, *arguments).ends()
    assert [(f.architecture, f.failed) for f in lab.status().finalists] == [
        (second.architecture, 0),
        (first.architecture, 1),
    ]


@pytest.mark.parametrize(("wrong", "images"), [(0, 10), (36, 10_000), (7, 7), (50, 123)])
def test_the_interval_is_wilsons(wrong, images):
    expected = binomtest(wrong, images).proportion_ci(method="wilson")
    assert wilson_interval(wrong / images, images) == pytest.approx(tuple(expected), abs=1e-12)
