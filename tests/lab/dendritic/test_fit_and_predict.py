import csv
import json
import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from evo_lab.dendritic.examples import examples_in
from evo_lab.dendritic.sheets import read_sheet
from tests.lab.dendritic.helpers import QUICKLY, patients, refusal, succeeds, write


def fit(rows, *options, target="outcome"):
    write(Path("a.csv"), rows)
    return succeeds("fit", "a.csv", "--target", target, "--overwrite", *options)


def predictions(rows):
    result = succeeds("predict", "a-model.json", write(Path("b.csv"), rows))
    return list(csv.DictReader(result.stdout.splitlines())), result.stderr


def test_the_rule_is_found_drawn_scored_and_used():
    result = fit(patients(300))
    assert "Left out 'patient id'" in result.stderr
    assert "site is not north" in result.stdout
    assert float(re.search(r"if dose < (.*)", result.stdout)[1]) == pytest.approx(4, abs=0.4)
    assert all(name in result.stdout for name in ("logistic regression", "gradient boosting"))
    drawn = list(ElementTree.parse("a-model.svg").getroot().itertext())
    assert {"outcome = well", "site", "is not north", "dose"} <= set(drawn)

    fresh = patients(100, seed=1)
    found, _ = predictions(fresh)
    assert [row["line"] for row in found] == [str(line) for line in range(2, 102)]
    assert sum(a["prediction"] == b[-1] for a, b in zip(found, fresh[1:], strict=True)) >= 96
    reordered = [[site, "x", weight, dose] for _, dose, weight, site, _ in fresh]
    assert predictions(reordered)[0] == found
    for rows in (fresh[1:], [row[:-1] for row in fresh[1:]], fresh[1:2]):
        headless = [row["probability"] for row in predictions(rows)[0]]
        assert headless == [row["probability"] for row in found[: len(rows)]]


def test_test_rows_leave_no_trace_in_the_model():
    rows = patients()
    scores = json.loads(fit(rows, "--json", *QUICKLY).stdout)
    model = Path("a-model.json").read_text()
    _, test = examples_in(read_sheet(Path("a.csv")), "outcome", None, (), (), print).split(0.3, 0)
    assert scores["test_rows"] == len(test) == 36
    for line in test.columns[0].lines:
        rows[line - 1][1:4] = "1e6", "", "elsewhere"
    changed = json.loads(fit(rows, "--json", *QUICKLY).stdout)
    assert Path("a-model.json").read_text() == model
    assert changed["scores"]["dendritic neuron"]["auc"] == 0.5


def test_a_regression_and_its_scores():
    rows = [["x", "y"], *([x, 100 * x * x] for x in np.linspace(-1, 1, 90)), [0.5, "?"]]
    result = fit(rows, "--json", target="y")
    scores = json.loads(result.stdout)["scores"]
    assert "Left out 1 row with no 'y'" in result.stderr
    assert scores["dendritic neuron"]["r2"] > 0.95 > 0.1 > scores["linear regression"]["r2"]
    assert float(predictions([["x"], [0.5]])[0][0]["prediction"]) == pytest.approx(25, abs=4)


def test_numbered_classes_and_a_class_of_one_row():
    rows = [[n % 3 + n / 1000, ("2", "4.0", "4", "10")[n % 3 + (n % 3 == 2)]] for n in range(60)]
    assert json.loads(fit([*rows, [9, 7]], "--json", *QUICKLY, target="2").stdout)["classes"] == [
        2,
        4,
        7,
        10,
    ]
    found = json.loads(succeeds("predict", "a-model.json", "a.csv", "--json").stdout.split("\n")[0])
    assert found["prediction"] == 2
    assert sum(found["probabilities"].values()) == pytest.approx(1, abs=1e-5)


def test_what_prediction_lacks_is_named():
    fit(patients(), *QUICKLY)
    rows = patients(3)
    rows[2][3] = "east"
    assert "'site' has 'east', which training did not see" in predictions(rows)[1]
    rows[3][1] = "high"
    for table, words in [
        (rows, "line 4 has 'high' in 'dose'"),
        ([row[:1] + row[2:] for row in rows], "lacks 'dose'"),
        ([[1, 2], [3, 4]], "by position it needs 4"),
    ]:
        assert words in refusal("predict", "a-model.json", write(Path("b.csv"), table))


def test_users_text_stays_text():
    name, label = "<script>&\x1b[2J", "=1+1"
    rows = [[name, "outcome"], *([n / 7, label if n > 20 else "no"] for n in range(40))]
    assert "\x1b" not in fit(rows, *QUICKLY).output
    drawing = ElementTree.parse("a-model.svg").getroot()
    assert "<script>& [2J" in drawing.itertext()
    assert predictions(rows)[0][-1]["prediction"] == "'=1+1"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--target", "outcom"], "did you mean 'outcome'"),
        (["--target", "site", "--task", "regression"], "line 2 has 'north' in 'site'"),
        (["--target", "dose", "--task", "classification"], "is it the right --target"),
        (
            ["--ignore=dose", "--ignore=weight", "--ignore=4", "--ignore=last"],
            "no column to learn from",
        ),
        (["--branches", "0"], "branches: expected int >= 1"),
        (["--steepness", "nan"], "steepness"),
        (["--test-fraction", "nan"], "--test-fraction"),
        (["--branches", "1000", "--population", "2000", "--max-inputs", "99"], "over the limit"),
        (["--algorithm", "dsne"], "did you mean 'dsnde'"),
        (["--out", "a.csv", "--overwrite"], "does not end in .json"),
        (["--out", "mine.json"], "mine.svg exists"),
        (["--out", "a.csv/m.json"], "cannot write"),
    ],
)
def test_mistakes_change_nothing(arguments, words):
    write(Path("a.csv"), [[*row, n % 7 / 3] for n, row in enumerate(patients())])
    Path("mine.svg").write_text("precious")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert words in refusal("fit", "a.csv", "--target", "outcome", *arguments)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize(
    ("labels", "words"),
    [(["a", "a"], "fewer than two"), (["Yes", "yes", "no"], "spell them alike")],
)
def test_targets_that_cannot_be_learned(labels, words):
    write(Path("a.csv"), [["x", "y"], *([n / 3, label] for n, label in enumerate(labels * 4))])
    assert words in refusal("fit", "a.csv", "--target", "y")


def test_prediction_loads_nothing_heavy():
    write(Path("b.csv"), [["dose", "site"], [5, "north"]])
    script = (
        "import sys; from evofarm.commands import coordinator; coordinator(standalone_mode=False); "
        "print({'torch', 'sklearn', 'numba', 'scipy'} & set(sys.modules))"
    )
    model = Path(__file__).parents[2] / "fixtures/neuron-1/model.json"
    command = sys.executable, "-c", script, "dnm", "predict", model, "b.csv"
    assert subprocess.check_output(command, text=True).endswith(",0.5\nset()\n")
