"""The tests that papers on optimizers use. Lower values are better, and NaN ranks last."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from scipy import stats

from evo_lab.studies.results import Sample, Samples

LEVEL = 0.05
Verdict = Literal["win", "tie", "loss"]


class Summary(NamedTuple):
    lowest: float
    mean: float
    std: float | None  # of a sample, so one run has none
    median: float
    highest: float


class PairTest(NamedTuple):
    """The reference method against one rival on one problem."""

    p: float  # after Holm's correction
    verdict: Verdict  # for the reference


class Ranking(NamedTuple):
    mean_ranks: dict[str, float]
    p: float | None  # Friedman's; it needs three methods, two problems and a difference


def summarise(sample: Sample) -> Summary:
    # Scaled, since the squares of a hard function's values overflow and an easy one's underflow.
    with np.errstate(invalid="ignore"):
        scale = np.ldexp(1.0, np.frexp(np.abs(sample).max())[1] - 1)
        std = float((sample / scale).std(ddof=1) * scale) if len(sample) > 1 else np.nan
        mean, median = (sample / scale).mean() * scale, np.median(sample)
    lowest, highest = float(sample.min()), float(sample.max())
    return Summary(lowest, float(mean), None if np.isnan(std) else std, float(median), highest)


def holm(p_values: Sequence[float]) -> list[float]:
    order = np.argsort(p_values)
    adjusted = np.maximum.accumulate(np.array(p_values)[order] * np.arange(len(order), 0, -1))
    return [min(float(p), 1.0) for p in adjusted[order.argsort()]]


def rank_sum(ours: Sample, theirs: Sample) -> tuple[float, bool]:
    """Wilcoxon's two-sided p, and whether ours tend to be lower."""
    ours, theirs = np.fmin(ours, np.inf), np.fmin(theirs, np.inf)
    if len({*ours, *theirs}) == 1:
        return 1.0, False
    test = stats.mannwhitneyu(ours, theirs)
    return float(test.pvalue), bool(test.statistic < len(ours) * len(theirs) / 2)


def methods_of(samples: Samples) -> list[str]:
    return list(dict.fromkeys(method for methods in samples.values() for method in methods))


def pair_tests(samples: Samples, reference: str) -> dict[str, dict[str, PairTest]]:
    """By rival, then problem. Holm's family is all of a rival's problems: one win/tie/loss row."""
    found: dict[str, dict[str, PairTest]] = {}
    for rival in methods_of(samples):
        tests = {
            problem: rank_sum(methods[reference], methods[rival])
            for problem, methods in samples.items()
            if rival != reference and {reference, rival} <= methods.keys()
        }
        adjusted = holm([p for p, _ in tests.values()])
        for (problem, (_, lower)), p in zip(tests.items(), adjusted, strict=True):
            verdict: Verdict = "tie" if p >= LEVEL else "win" if lower else "loss"
            found.setdefault(rival, {})[problem] = PairTest(p, verdict)
    return found


def friedman(samples: Samples) -> Ranking:
    """Of the methods that ran on every problem, by their mean on each."""
    shared = [m for m in methods_of(samples) if all(m in methods for methods in samples.values())]
    means = [[summarise(methods[m]).mean for m in shared] for methods in samples.values()]
    ranks = stats.rankdata(np.fmin(means, np.inf), axis=1)
    testable = len(shared) >= 3 and len(ranks) >= 2 and np.ptp(ranks) > 0
    p = float(stats.friedmanchisquare(*ranks.T).pvalue) if testable else None
    return Ranking(dict(zip(shared, ranks.mean(0).tolist(), strict=True)), p)


def t_test(first: Sample, second: Sample) -> float | None:
    """Student's pooled two-sample p, which is what the firefly paper prints as paired."""
    a, b = summarise(first), summarise(second)
    if a.std is None or b.std is None or not (scale := max(a.std, b.std)):
        return None
    moments = a.mean / scale, a.std / scale, len(first), b.mean / scale, b.std / scale, len(second)
    return float(stats.ttest_ind_from_stats(*moments).pvalue)


def f_test(first: Sample, second: Sample) -> float | None:
    """The two-sided p of equal variances."""
    a, b = summarise(first).std, summarise(second).std
    if a is None or b is None or not max(a, b):
        return None
    if a > b:
        return f_test(second, first)
    below = float(stats.f.cdf((a / b) ** 2, len(first) - 1, len(second) - 1))
    return 2 * min(below, 1 - below)
