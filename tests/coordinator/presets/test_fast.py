"""The fast preset, with the scripted trainer unless a test says otherwise."""

import json
import os
import shlex
import signal
import sqlite3
from contextlib import closing

from evo_coordinator.store.folder import RunFolder
from evofarm import load_run
from tests.support.lab import ROOT, results, wait_for
from tests.support.samples import MNIST

FAST = "start", "--preset", "fast", "--dataset", "mnist-sample"


def stored(run, name):
    with closing(sqlite3.connect(run / "ledger.sqlite")) as db:
        [(value,)] = db.execute("SELECT value FROM records WHERE name = ?", [name])
    return json.loads(value)


def amend(run, name, **changes):
    value = json.dumps(stored(run, name) | changes)
    with closing(sqlite3.connect(run / "ledger.sqlite")) as db, db:
        db.execute("UPDATE records SET value = ? WHERE name = ?", [value, name])


def kill_in_the_last_round(lab):
    """Jobs end only while the coordinator is frozen, so none of the last round's can."""

    def unfinished():
        return len(lab.script.journal("start")) > len(lab.script.journal("finish"))

    lab.script.set(hold=["*"])
    search = lab.coord(*FAST, "--time", "1h", "--generations", 0, "--workers", 2, "--out", lab.run)
    while wait_for(unfinished):
        search.send_signal(signal.SIGSTOP)
        os.waitpid(search.pid, os.WUNTRACED)
        if "Final stage: " in search.log:
            break
        lab.script.set()
        wait_for(lambda: not unfinished())
        lab.script.set(hold=["*"])
        search.send_signal(signal.SIGCONT)
    search.destroy()


def test_the_search_is_the_same_on_any_farm_and_after_a_kill(lab):
    options = *FAST, "--generations", 8, "--no-finalize"
    lab.coord(*options, "--workers", 1, "--out", "one").ends()
    expected = results(lab.folder / "one")
    assert {"ok", "pruned"} == {row[4] for row in expected}
    assert len({row[3] for row in expected}) == len(expected)

    lab.redis()
    lab.worker(), lab.worker("--slots", 2)
    lab.script.set(hold=[expected[20][2]])
    search = lab.coord(*options, "--out", lab.run)
    lab.starts(expected[20][2], times=2)
    search.destroy()
    lab.script.set()
    lab.coord("resume", lab.run).ends()
    assert results(lab.run) == expected


def test_cheap_networks_come_first_and_the_starts_lead(lab):
    lab.coord(*FAST, "--generations", 7, "--no-finalize", "--out", lab.run).ends()
    allowed, trials = stored(lab.run, "course")["allowances"], load_run(lab.run).trials()
    assert allowed == sorted(set(allowed))
    assert all(t.architecture.image_seconds(MNIST) <= allowed[min(t.generation, 5)] for t in trials)
    assert max(t.architecture.image_seconds(MNIST) for t in trials) > 2 * allowed[0]
    assert all(t.architecture.schedule == "one-cycle" for t in trials[:4])
    rows = lab.coord("trials", lab.run, "--format", "jsonl").ends().rows
    assert {(row["status"], row["epochs"]) for row in rows} == {("ok", 8), ("pruned", 1)}
    assert all(0 <= row["error"] < 1 for row in rows)


def test_however_short_the_time_a_whole_starting_network_reaches_the_final_stage(lab):
    lab.script.set(seconds=1.5)
    lab.coord(*FAST, "--time", "0.1s", "--workers", 1, "--out", lab.run).ends()
    winner = lab.status().winner.architecture
    assert [(conv.filters, conv.pool, conv.norm) for conv in winner.conv] == [(16, 2, True)] * 3
    assert winner.schedule == "one-cycle"


def test_limits_genes_and_the_front(lab):
    (lab.folder / "run.toml").write_text(
        'preset = "fast"\nmax_parameters = 9000\n'
        '[genes]\nflip = "none"\nstage1.kernel = 5\n"stage*.pool" = [2, 4]\n'
    )
    options = "--dataset", "mnist-sample", "--evaluations", 60, "--max-flops", "1e6", "--no-racing"
    lab.coord("start", "run.toml", *options, "--gene", "batch_size=25,50", "--out", lab.run).ends()
    trials = load_run(lab.run).trials()
    sizes = [trial.architecture.cost(MNIST) for trial in trials]
    assert {trial.outcome.status for trial in trials} == {"ok"}
    assert all(size.parameters <= 9000 and size.flops <= 1e6 for size in sizes)
    for network in (trial.architecture for trial in trials):
        assert (network.conv[0].kernel, network.conv[0].pool > 1) == (5, True)
        assert network.batch_size <= 50
        assert not network.augmentation or network.augmentation.flip == "none"

    points = [(size.parameters, t.outcome.error) for size, t in zip(sizes, trials, strict=True)]
    front = [p for p in points if not any(q != p and q[0] <= p[0] and q[1] <= p[1] for q in points)]
    [status] = lab.coord("status", lab.run, "--json").ends().rows
    assert [(one["parameters"], one["error"]) for one in status["front"]] == sorted(front)
    assert "The best for their size" in (lab.run / "report.html").read_text()

    again = shlex.split(stored(lab.run, "settings")["command"])[1:]
    lab.coord(*again, "--no-finalize", "--out", "again").ends()
    assert results(lab.folder / "again") == results(lab.run)


def test_a_wrong_gene_or_an_impossible_limit_is_named(lab):
    lab.coord(*FAST, "--gene", "flip=upside", "--out", lab.run).refuses("flip can be", "upside")
    assert not lab.run.exists()
    lab.coord(*FAST, "--max-parameters", 10).refuses("parameters, over the limit of 10")


def test_resume_replays_what_the_clock_decided(lab):
    lab.script.set(seconds=0.02)
    search = lab.coord(*FAST, "--time", "1h", "--generations", 3, "--no-finalize", "--out", lab.run)
    search.ends()
    before, allowed = results(lab.run), stored(lab.run, "course")["allowances"]
    lab.script.set()
    lab.coord("resume", lab.run, "--generations", 6).ends()
    assert results(lab.run)[: len(before)] == before
    assert stored(lab.run, "course")["allowances"] == allowed


def test_two_rounds_end_the_run_and_a_short_resume_keeps_the_better_model(lab):
    lab.script.set(epoch_seconds=0.001)
    lab.coord(*FAST, "--time", "1h", "--generations", 2, "--workers", 2, "--out", lab.run).ends()
    finals, status = load_run(lab.run).trials(final=True), lab.status()
    heat = [trial for trial in finals if trial.epochs < status.winner.epochs]
    assert len({trial.architecture for trial in heat}) == 2
    [start] = {trial.architecture for trial in heat} - {status.best.architecture}
    first = min(load_run(lab.run).trials()[:4], key=lambda t: t.outcome.error).architecture
    assert start.augmentation == first.augmentation
    assert start.image_seconds(MNIST) > 2 * first.image_seconds(MNIST)
    assert status.winner.architecture in {trial.architecture for trial in heat}
    assert (status.state, status.winner.repeats > 1) == ("finalized", True)

    lab.script.set()
    lab.coord("resume", lab.run, "--generations", 3, "--time", "1h").ends()
    later = lab.status()
    assert (later.state, later.trials > status.trials) == ("finalized", True)
    assert later.winner.validation_error_mean <= status.winner.validation_error_mean


def test_a_last_round_that_runs_late_leaves_the_first_rounds_model(lab):
    kill_in_the_last_round(lab)
    amend(lab.run, "course", elapsed=stored(lab.run, "course")["until"])
    amend(lab.run, "plan", duration=0.1, grace=0.1)
    lab.coord("resume", lab.run).ends()
    with RunFolder(lab.run).open() as run:
        assert len(run.finals.finalists) == 2
    assert lab.status().state == "finalized"
    assert (lab.run / "model/model.json").exists()


def test_an_interrupted_last_round_is_replayed_in_full(lab):
    kill_in_the_last_round(lab)
    plan = stored(lab.run, "plan")
    assert not plan.get("heat")
    amend(lab.run, "course", elapsed=2 * stored(lab.run, "course")["until"])
    lab.script.set()
    lab.coord("resume", lab.run).ends()
    winner = lab.status().winner
    assert (winner.epochs, winner.repeats) == (plan["epochs"], plan["repeats"])


def test_a_real_search_learns_digits_and_its_model_exports(real_lab):
    lab, small = real_lab, ("--max-flops", "1e6", "--epochs", 2, "--fraction", 0.4)
    lab.coord(*FAST, *small, "--generations", 1, "--population", 4, "--out", lab.run).ends()
    run = load_run(lab.run)
    assert run.status().winner.test_error_mean < 0.06
    assert (run.export() / "model.onnx").exists()
    assert run.predict(ROOT / "tests/fixtures/format-1/digit.png")[0].probability > 0.5

    (lab.folder / "best.jsonl").write_text(
        json.dumps(lab.coord("status", lab.run, "--json").ends().rows[0]["best"])
    )
    [again] = lab.coord("train", "best.jsonl", *FAST[1:], *small[2:], "--json").ends().rows
    assert again["error"] == run.status().best.error
