import csv
import tomllib
from pathlib import Path

import numpy as np
import pytest

from evo_lab.studies import tuning
from evo_lab.studies.experiment import Method
from evofarm.options import make_options

SMALL = "tune --samples 4 --evaluations 400 --confirm 3 --dimensions 2 --workers 1 --out t"


def test_the_best_setting_is_confirmed_and_read_by_start_and_bench(evo):
    settings = evo.rows(SMALL)
    assert list(settings[0])[1:] == [
        *("theta", "beta", "gamma", "Mean rank", "rosenbrock 2-D", "sphere 2-D", "spring")
    ]
    ranks = [float(row["Mean rank"]) for row in settings]
    assert (len(ranks), ranks) == (8, sorted(ranks))
    best = {name: float(settings[0][name]) for name in ("theta", "beta", "gamma")}
    options = make_options({}, Path("t/tuned.toml"))
    assert (options.algorithm, options.parameters) == ("firefly", best)

    assert (
        "won 0, tied 3 and lost 0" in Path("t/tuned.toml").read_text()
    )  # three runs prove nothing

    with Path("t/runs.csv").open() as file:
        runs = [row for row in csv.DictReader(file) if row["problem"] == "sphere 2-D"]
    confirmed = [row["value"] for row in runs if row["method"].startswith("tuned")]
    assert len({*confirmed, settings[0]["sphere 2-D"]}) == 4  # no seed is used again

    line = "--function sphere --bounds -10 10 --dimensions 2 --population 20 --evaluations 400"
    [row] = evo.rows(f"bench t/tuned.toml {line} --runs 3 --workers 1")
    assert float(row["Best"]) == min(map(float, confirmed))


def test_any_algorithm_with_whole_and_fixed_parameters(evo):
    line = "--algorithm shade --range memory=2:5 --parameter top_share=0.3 --sampler sobol"
    settings = evo.rows(f"{SMALL} --function step {line}")
    assert sorted(row["memory"] for row in settings) == ["2", "3", "4", "5"]
    written = tomllib.loads(Path("t/tuned.toml").read_text())["parameters"]
    assert written == {"top_share": 0.3, "memory": int(settings[0]["memory"])}


def test_usual_ranges():
    assert tuning.usual_ranges(Method("de", {})) == {"weight": (0, 2), "crossover_rate": (0, 1)}
    assert tuning.usual_ranges(Method("firefly", {"beta": 1})) == {
        "theta": (0.9, 1),
        "gamma": (0.5, 2.5),
    }


def test_sobol_points_are_scrambled_and_spread_evenly():
    def thetas(sampler, seed):
        drawn = tuning.draw_settings(Method("firefly", {}), tuning.PAPER_RANGES, sampler, 16, seed)
        return np.array([setting["theta"] for setting in drawn])

    def sixteenths(values):
        return set(((values - 0.9) * 160).astype(int).tolist())

    assert sixteenths(thetas("sobol", 0)) == set(range(16)) > sixteenths(thetas("monte-carlo", 0))
    assert not np.isin(thetas("sobol", 0), thetas("sobol", 1)).any()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--range theta", "is not like theta=0.9:1"),
        ("--range teta=0:1", "did you mean 'theta'"),
        ("--range theta=0:2", "theta: expected float <= 1"),
        ("--range theta=1:0", "lower end first"),
        ("--range box_units=0:1", "box_units"),
        ("--algorithm random", "say what to tune"),
        ("--sampler halton", "'halton' is not one of"),
    ],
)
def test_bad_input(evo, options, words):
    evo.refuses(f"{SMALL} {options}", words)
    assert not Path("t").exists()
