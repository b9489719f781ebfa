import csv
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import load_iris

from evo_lab.dendritic.tasks import TASKS, mackey_glass
from tests.lab.dendritic.helpers import refusal, succeeds, write

SIZES = {
    "xor": (3, 8, 8),
    "sigmoid": (1, 61, 121),
    "cosine": (1, 31, 38),
    "sine": (1, 126, 252),
    "sphere": (2, 441, 1681),
    "rosenbrock": (5, 1024, 7776),
    "griewank": (2, 441, 1681),
    "mackey-glass": (4, 450, 531),
}


@pytest.mark.parametrize("name", SIZES)
def test_generated_tasks_have_the_papers_sizes(name):
    split = TASKS[name].load(None).split(0)
    assert (split.inputs.shape[1], len(split.targets), len(split.test_targets)) == SIZES[name]
    assert (split.inputs.min(), split.inputs.max()) == (0, 1)
    assert 0 <= split.targets.min() < split.targets.max() <= 1


def test_mackey_glass_obeys_its_equation():
    x = mackey_glass()
    assert x[:17] == pytest.approx(1.2 * np.exp(-0.1 * np.arange(17)), rel=1e-4)
    slope = 0.2 * x[83:-18] / (1 + x[83:-18] ** 10) - 0.1 * x[100:-1]
    assert (x[101:] - x[99:-2]) / 2 == pytest.approx(slope, abs=3e-3)


def test_series_are_read_with_their_delays():
    write(Path("eeg.csv"), [[n] for n in range(2600)])
    write(Path("gas-furnace.csv"), [["rate", "co2"], *([n, 1000 + n] for n in range(296))])
    eeg, furnace = (TASKS[name].load(Path()) for name in ("eeg", "box-jenkins"))
    assert (*eeg.inputs[0], eeg.targets[0]) == (0, 4, 6, 7, 8)
    assert (*furnace.inputs[0], furnace.targets[0]) == (1003, 0, 1004)
    assert [len(one.split(0).test_targets) for one in (eeg, furnace)] == [1492, 152]
    assert furnace.split(0).targets.max() == 1 < furnace.split(0).test_targets.min()


def test_each_run_has_its_own_split_without_the_id():
    rows = [[10**6 + n, "?" if n == 5 else n, *[n % 10] * 8, 2 + n % 2 * 2] for n in range(699)]
    write(Path("breast-cancer-wisconsin.data"), rows)
    first, again, other = map(TASKS["cancer"].load(Path()).split, (0, 0, 1))
    assert (first.inputs.shape, first.test_inputs.shape) == ((489, 9), (210, 9))
    assert len(set(first.inputs[:, 0]) & set(first.test_inputs[:, 0])) <= 1  # the filled one
    assert first.targets.tolist() == again.targets.tolist() != other.targets.tolist()


def test_a_study_gives_its_tables_and_plots_and_resumes():
    iris = load_iris()
    labels = iris.target_names[iris.target]
    write(
        Path("iris.data"), ([*row, f"Iris-{n}"] for row, n in zip(iris.data, labels, strict=True))
    )
    command = "study", "--data-dir=.", "--tasks=iris,sigmoid", "--runs=6", "--generations=30"
    command += "--algorithms=dsnde,random,gradient-descent", "--workers=1", "--out=s"
    printed = succeeds(*command).stdout
    standings = list(csv.reader(Path("s/training-mse-standings.csv").read_text().splitlines()))
    assert [standings[2][0], *standings[2][2:]] == ["random", "2", "0", "0"]
    areas = list(csv.DictReader(Path("s/test-auc-summary.csv").read_text().splitlines()))
    assert [float(row["Mean"]) for row in areas if row["Method"] != "random"] == [1] * 4
    page = Path("s/report.html").read_text()
    assert page.count("<svg") == 5
    assert "iris: median ROC curve" in page
    again = succeeds(*command)
    assert again.stdout == printed
    assert "runs" not in again.stderr


def test_tasks_without_their_files_are_marked_as_not_run():
    result = succeeds("study", "--runs=1", "--generations=1", "--algorithms=de", "--out=s")
    tasks = list(csv.DictReader(Path("s/tasks.csv").read_text().splitlines()))
    assert len(tasks) == 14
    assert {row["Task"] for row in tasks if "not run" not in row["Data"]} == set(SIZES)
    assert "Not run: eeg needs eeg.csv" in result.stderr


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--tasks", "hart"], "did you mean 'heart'"),
        (["--tasks", "heart"], "needs processed.cleveland.data in --data-dir (https://"),
        (["--algorithms", "dsnde,jad"], "did you mean 'jade'"),
        (["--data-dir", "absent"], "is not a folder"),
        (["--data-dir", "."], "iris.data should have 150 rows of 5 columns"),
    ],
)
def test_mistakes(options, words):
    write(Path("iris.data"), [[1, 2], [3, 4]])
    assert words in refusal("study", *options)
    assert not Path("runs").exists()
