"""`report RUN...` on ledgers of made-up trials."""

from pathlib import Path

import pytest
from msgspec.structs import replace

from tests.coordinator.report.runs import CRASH, SECRET, add_search, new_run, scored


def search(name, algorithm, seed, errors, per_class=20, **settings):
    folder = new_run(Path(name), per_class=per_class)
    add_search(folder, [CRASH if error is None else scored(error) for error in errors])
    with folder.open() as run:
        recipe = replace(run.settings.recipe, seed=seed)
        changed = replace(run.settings, algorithm=algorithm, recipe=recipe, **settings)
        run.ledger.write({"settings": changed})
    return folder


def test_algorithms_are_compared_over_the_evaluations_that_all_reached(evo):
    for seed in range(4):
        search(f"a{seed}", "de", seed, [0.9, None, 0.1 + seed / 100])
        search(f"b{seed}", "never_imported:<b>", seed, [0.5, 0.2 + seed / 100, 0.4, 0.01])
    ours, theirs = evo.rows("report a0 a1 a2 a3 b0 b1 b2 b3")
    assert (ours["Method"], ours["Runs"], float(ours["Mean"])) == ("de", "4", pytest.approx(0.115))
    assert (theirs["Best"], theirs["Against de"]) == ("0.2", "worse")
    page = Path("comparison.html").read_text()
    assert page.count("<svg") == 3
    assert "over the 3 evaluations" in page
    assert SECRET not in page
    assert "<b>" not in page


def test_other_parameters_are_another_method(evo):
    search("a", "de", 0, [0.1])
    search("b", "de", 0, [0.2], parameters={"weight": 0.7})
    assert [row["Method"] for row in evo.rows("report a b")] == ["de", "de weight=0.7"]


def test_a_shorter_training_does_not_count(evo):
    search("b", "pso", 0, [0.2])
    with search("a", "de", 0, [0.3]).open() as run:
        [full] = run.ledger.trials("search")
        run.ledger.write({}, [replace(full, job="early", epochs=1, outcome=scored(0.01))])
    assert evo.rows("report a b")[0]["Best"] == "0.3"


def test_runs_that_cannot_be_compared(evo):
    search("a", "de", 0, [0.1])
    search("other", "de", 1, [0.1], per_class=9)
    search("failed", "de", 1, [None])
    evo.refuses("report a a", "same algorithm and seed")
    evo.refuses("report a other", "their images differ")
    evo.refuses("report a failed", "has no result")
    evo.refuses("report a absent", "holds no run")
    assert not Path("comparison.html").exists()


def test_evaluations_are_the_budget_when_a_generation_costs_more(lab):
    options = "--dataset mnist-sample --algorithm gcmbo --population 6 --evaluations 25"
    lab.coord("start", *options.split(), "--workers", 1, "--no-finalize", "--out", lab.run).ends()
    status = lab.status()
    # 6, and then generations of 9, on which the schedule is laid out.
    assert (status.candidates, status.generation, status.generations) == (25, 3, 3)
