"""Which genes went with a low error. docs/report.md states the method."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from evo_coordinator.presets.space import Space
from evo_coordinator.report.tables import Column, Table
from evo_coordinator.store.records import Trial
from evo_coordinator.words import number

FEWEST_TRIALS = 10  # that use a gene
FEWEST_OF_VALUE = 3  # trials with a value, before it is named the best or the worst
SHUFFLES = 200
FALSE_ALARMS = 0.05  # how often pure noise makes any gene seem beyond chance
_SHORTEST_SCALE = 0.25  # of the bars, so that a page of noise has no long one
Floats = NDArray[np.float64]


class Effect(NamedTuple):
    gene: str
    share: float  # of the variance of ranks, over what shuffled ranks give on average
    beyond_chance: bool
    best: str | None
    worst: str | None
    trials: int


class _Fit(NamedTuple):
    shares: Floats  # of the real ranks, then of each shuffle
    best: str | None
    worst: str | None
    trials: int


def gene_effects(trials: Sequence[Trial], space: Space) -> list[Effect]:
    """The strongest first."""
    fits = _fits(trials, space)
    if not fits:
        return []
    shares = np.array([fit.shares for fit in fits.values()])
    excess = shares - shares.mean(axis=1, keepdims=True)
    surprise = excess / (shares.std(axis=1, keepdims=True) + 1e-9)
    # Among so many genes one is often lucky, so each has to beat the luckiest gene of a shuffle.
    luck = np.quantile(surprise[:, 1:].max(axis=0), 1 - FALSE_ALARMS) + 1e-3
    effects = [
        Effect(gene, max(0.0, float(excess[n, 0])), bool(surprise[n, 0] > luck), *fit[1:])
        for n, (gene, fit) in enumerate(fits.items())
    ]
    return sorted(effects, key=lambda effect: (not effect.beyond_chance, -effect.share))


def _fits(trials: Sequence[Trial], space: Space) -> dict[str, _Fit]:
    errors = np.array([np.inf if t.outcome.error is None else t.outcome.error for t in trials])
    _, tie, tied = np.unique(errors, return_inverse=True, return_counts=True)
    ranks = (tied.cumsum() - (tied - 1) / 2)[tie]
    generations = np.array([trial.generation or 0 for trial in trials])
    networks = [space.gene_values(trial.architecture) for trial in trials]
    random, fits = np.random.default_rng(0), {}
    for gene in space.genes:
        users = [n for n, network in enumerate(networks) if gene in network]
        values = [str(networks[n][gene]) for n in users]
        if len(users) >= FEWEST_TRIALS and len(set(values)) > 1:
            fits[gene] = _fit(values, ranks[users], generations[users], random)
    return fits


def _fit(
    values: list[str], ranks: Floats, generations: NDArray[np.intp], random: np.random.Generator
) -> _Fit:
    # Only trials of one generation are compared: later ones are better in many genes at once,
    # and an idle gene that spread with them would otherwise take the credit.
    names, levels, counts = np.unique(values, return_inverse=True, return_counts=True)
    order, has_value = np.argsort(generations, kind="stable"), np.eye(len(names))[levels]
    sums, variance = np.zeros((1 + SHUFFLES, len(names))), 0.0
    for peers in np.split(order, np.flatnonzero(np.diff(generations[order])) + 1):
        standings = np.tile(ranks[peers] - ranks[peers].mean(), (1 + SHUFFLES, 1))
        random.permuted(standings[1:], axis=1, out=standings[1:])
        sums += standings @ has_value[peers]
        variance += standings[0] @ standings[0]
    shares = (sums**2 / counts).sum(axis=1) / (variance or 1)
    common = [str(names[n]) for n in np.argsort(sums[0] / counts) if counts[n] >= FEWEST_OF_VALUE]
    best, worst = (common[0], common[-1]) if len(common) > 1 and shares[0] else (None, None)
    return _Fit(shares, best, worst, len(ranks))


def genes_table(effects: Sequence[Effect]) -> Table:
    scale = max([_SHORTEST_SCALE, *(effect.share for effect in effects)])
    columns = [
        Column("Gene"),
        Column("Variance explained", lambda share: f"{100 * share:.1f} %", full_bar=scale),
        Column("Beyond chance"),
        Column("Best value"),
        Column("Worst value"),
        Column("Trials", number),
    ]
    rows = [(e.gene, e.share, "yes" if e.beyond_chance else "no", *e[3:]) for e in effects]
    return Table("genes", columns, rows, shown=8)
