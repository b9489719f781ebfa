import io
import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

from evo_coordinator.report.tables import Column, Table, latex, write_csv
from evo_lab.studies import statistics
from evo_lab.studies.comparison import compare
from evo_lab.studies.tuning_findings import samplers_table

# The firefly paper's Tables 2 to 4: Monte Carlo, then quasi-Monte Carlo.
PAPER = {
    "rosenbrock": """0.40075 0.39088 0.072409 0.051595 0.33661 0.083948 0.13567 0.054517 0.11233
        0.21764 0.20416 0.27798 0.07009 0.3983 0.032203 0.45692 0.071474 0.37071 0.17295 0.97198""",
    "sphere": """3.0614e-3 0 0.14977 3.1305e-2 7.4281e-316 7.6838e-3 1.3688e-3 0 9.199e-110 0
        0 2.7361e-242 1.7983e-3 0 0 3.0621e-139 2.3227e-3 0 0 1.0116e-254""",
    "spring": """0.01659 0.035127 0.033739 0.026841 0.11956 0.017505 0.027859 0.021918 0.021212
        0.021681 0.030303 0.226819 0.0171432 0.047312 0.03997 0.021963 0.053268 0.148673 0.0193273
        0.071922""",
}
LOW, HIGH = np.arange(5.0), np.arange(5.0) + 10


def test_the_firefly_paper_s_p_values():
    scores = {
        name: dict(zip("ab", np.array(text.split(), float).reshape(2, 10), strict=True))
        for name, text in PAPER.items()
    }
    rosenbrock, sphere, spring, _ = samplers_table(scores).worded()
    assert (rosenbrock[-2], sphere[-2], spring[-1]) == ("0.2498", "0.2181", "0.0262")
    table_5 = np.array([[0.1856, 0.0193, 0.0342], [0.3027, 0.0004, 0.0567]])
    assert round(statistics.t_test(*table_5), 4) == 0.7259


@pytest.mark.parametrize("scale", [1e-250, 1, 1e250])
def test_no_scale_overflows(scale):
    first, second = np.array([[1.0, 2, 6], [3, 7, 20]])
    assert_allclose(statistics.summarise(first * scale), np.array([1, 3, 7**0.5, 2, 6]) * scale)
    for test in statistics.t_test, statistics.f_test:
        assert test(first * scale, second * scale) == pytest.approx(test(first, second))


def test_what_cannot_be_tested_has_no_p():
    for sample in np.zeros(3), np.ones(1), np.array([1, np.inf]):
        assert statistics.t_test(sample, sample) is statistics.f_test(sample, sample) is None


def test_holm():
    assert_allclose(statistics.holm([0.04, 0.01, 0.03, 0.6]), [0.09, 0.04, 0.09, 0.6])


def test_wins_ties_and_losses_after_the_correction():
    failed = np.full(5, np.nan)
    samples = {
        "won": {"us": LOW, "them": HIGH},
        "lost": {"us": failed, "them": HIGH},
        "tied": {"us": failed, "them": np.full(5, np.inf)},
    }
    found = statistics.pair_tests(samples, "us")["them"]
    assert [duel.verdict for duel in found.values()] == ["win", "loss", "tie"]
    # Two of the 252 orders of five and five are as extreme. Among seven problems, it is no win.
    assert statistics.rank_sum(LOW, HIGH) == (pytest.approx(2 / 252), True)
    many = statistics.pair_tests(dict.fromkeys("abcdefg", samples["won"]), "us")["them"]
    assert {duel.verdict for duel in many.values()} == {"tie"}


def test_friedman():
    ranking = statistics.friedman({p: {"a": LOW, "b": HIGH, "c": LOW + 1} for p in "wxyz"})
    assert ranking.mean_ranks == {"a": 1, "b": 3, "c": 2}
    assert ranking.p == pytest.approx(math.exp(-8 / 2))  # chi-squared of 8, with two degrees
    assert statistics.friedman({p: dict.fromkeys("abc", LOW) for p in "xy"}).p is None


def test_a_figure_where_higher_is_better():
    summary, standings = compare({"p": {"us": HIGH, "them": LOW}}, "us", higher_is_better=True)
    assert summary.worded()[1] == [
        "p",
        "them",
        "5",
        "4",
        "2",
        "1.5811",
        "2",
        "0",
        "0.0079",
        "worse",
    ]
    assert standings.rows == [("us", 1, None, None, None), ("them", 2, 1, 0, 0)]


def test_text_stays_text_in_csv_and_latex():
    table = Table("t", [Column("=A"), Column("n", str)], [("=1&\\input{x}_\n\n%", -1.5)])
    write_csv(text := io.StringIO(), table.header, table.rows)
    assert text.getvalue() == "'=A,n\n\"'=1&\\input{x}_\n\n%\",-1.5\n"
    assert r"=1\&\textbackslash{}input\{x\}\_ \% & -1.5 \\" in latex(table)
