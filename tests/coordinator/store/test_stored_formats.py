"""Runs and models that a release stored must open, whole, in every later one.

Never make tests/fixtures/ again: a new format adds a folder beside the old ones.
"""

import json
import shutil

import pytest

import evofarm
from evo_coordinator.store.ledger import FORMAT
from tests.support.lab import ROOT

FIXTURES = ROOT / "tests/fixtures"


def test_the_current_format_has_a_fixture():
    assert (FIXTURES / f"format-{FORMAT}/run/ledger.sqlite").exists()


@pytest.mark.parametrize("name", [path.name for path in sorted(FIXTURES.glob("format-*"))])
def test_a_stored_run_opens_predicts_and_goes_on(name, lab):
    shutil.copytree(FIXTURES / name / "run", lab.run)
    expected = json.loads((FIXTURES / name / "expected.json").read_text())
    run = evofarm.load_run(lab.run)
    assert [trial.outcome.error for trial in run.trials()] == expected["errors"]
    assert run.status().winner.test_error_mean == expected["test_error_mean"]
    [found] = run.predict(FIXTURES / name / "digit.png")
    assert found.label == expected["label"]
    assert found.probability == pytest.approx(expected["probability"], abs=1e-4)
    assert (run.export() / "model.onnx").stat().st_size
    assert f"{100 * expected['test_error_mean']:.2f}" in run.report().read_text()

    # Its jobs must still have their identities. A new trainer version has to provide for that.
    further = run.status().generation + 1
    lab.coord("resume", lab.run, "--generations", further, "--workers", 1).ends()
    errors = [trial.outcome.error for trial in run.trials()]
    assert errors[: len(expected["errors"])] == expected["errors"]
    assert run.status().generation == further
    lab.coord("finalize", lab.run, "--top", 1, "--repeats", 1, "--epochs", 1).ends()
    assert run.status().winner.epochs == 1
