"""Which genes went with a low error. docs/report.md states the method."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from evo_coordinator.records import Trial
from evo_coordinator.report.tables import Column, Table
from evo_coordinator.report.words import number
from evo_coordinator.search.space import GENES, gene_values

FEWEST_TRIALS = 10  # that use a gene
FEWEST_OF_VALUE = 3  # trials with a value, before it is named the best or the worst
SHUFFLES = 200
Floats, Indices = NDArray[np.float64], NDArray[np.intp]


class Effect(NamedTuple):
    gene: str
    share: float  # of the variance of ranks, over what shuffled ranks give on average
    beyond_chance: bool  # no shuffle gave as much
    best: str | None
    worst: str | None
    trials: int


def gene_effects(trials: Sequence[Trial]) -> list[Effect]:
    """The strongest first."""
    if len(trials) < FEWEST_TRIALS:
        return []
    errors = np.array([np.inf if t.outcome.error is None else t.outcome.error for t in trials])
    _, tie, tied = np.unique(errors, return_inverse=True, return_counts=True)
    ranks = (tied.cumsum() - (tied - 1) / 2)[tie]
    generations = np.array([trial.generation or 0 for trial in trials])
    networks = [gene_values(trial.architecture) for trial in trials]
    random, effects = np.random.default_rng(0), []
    for gene in GENES:
        users = [n for n, network in enumerate(networks) if gene.name in network]
        values = [str(networks[n][gene.name]) for n in users]
        if len(users) >= FEWEST_TRIALS and len(set(values)) > 1:
            effects.append(_effect(gene.name, values, ranks[users], generations[users], random))
    return sorted(effects, key=lambda effect: (not effect.beyond_chance, -effect.share))


def _effect(
    gene: str, values: list[str], ranks: Floats, generations: Indices, random: np.random.Generator
) -> Effect:
    # Only trials of one generation are compared: later ones are better in many genes at once,
    # and an idle gene that spread with them would otherwise take the credit.
    standings, shuffled = np.empty_like(ranks), np.empty((SHUFFLES, len(ranks)))
    order = np.argsort(generations, kind="stable")
    for peers in np.split(order, np.flatnonzero(np.diff(generations[order])) + 1):
        standings[peers] = ranks[peers] - ranks[peers].mean()
        shuffled[:, peers] = random.permuted(np.tile(standings[peers], (SHUFFLES, 1)), axis=1)
    names, levels, counts = np.unique(values, return_inverse=True, return_counts=True)
    sums = np.vstack([standings, shuffled]) @ np.eye(len(names))[levels]
    shares = (sums**2 / counts).sum(axis=1) / (standings @ standings or 1)
    share, by_chance = shares[0], shares[1:]
    common = [str(names[n]) for n in np.argsort(sums[0] / counts) if counts[n] >= FEWEST_OF_VALUE]
    best, worst = (common[0], common[-1]) if len(common) > 1 and share else (None, None)
    beyond_chance = bool(share > by_chance.max() + 1e-9)
    return Effect(gene, max(0, share - by_chance.mean()), beyond_chance, best, worst, len(ranks))


def genes_table(effects: Sequence[Effect]) -> Table:
    most = max((effect.share for effect in effects), default=0)
    columns = [
        Column("Gene"),
        Column("Variance explained", lambda share: f"{100 * share:.1f} %", full_bar=most),
        Column("Beyond chance"),
        Column("Best value"),
        Column("Worst value"),
        Column("Trials", number),
    ]
    rows = [(e.gene, e.share, "yes" if e.beyond_chance else "no", *e[3:]) for e in effects]
    return Table("genes", columns, rows, shown=8)
