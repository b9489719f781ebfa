"""The firefly paper's experiment for any algorithm: draw settings, run each, confirm the best."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args, get_type_hints

import numpy as np
from msgspec.structs import replace
from scipy import stats

from evo_coordinator.data.processes import Pool
from evo_lab.studies.experiment import VALUE, Experiment, Method, Task
from evo_lab.studies.results import Results, Samples, samples_of
from evo_lab.studies.statistics import methods_of, pair_tests
from evo_optim.algorithms import make_algorithm
from evo_shared.errors import InputError

Ranges = Mapping[str, tuple[float, float]]
DEFAULTS = "defaults"
# The firefly paper's Table 1, and its boxes.
PAPER_RANGES = {"theta": (0.9, 1.0), "beta": (0.0, 1.0), "gamma": (0.5, 2.5)}
PAPER_BOUNDS = {"rosenbrock": (-30.0, 30.0), "sphere": (-10.0, 10.0), "spring": None}
_WIDEST_USUAL_RANGE = 10


@dataclass(frozen=True)
class Tuned:
    search: Experiment
    drawn: dict[str, list[str]]  # each sampler's settings, by their names
    searched: Results
    scores: Samples  # by problem and sampler: each setting's median over its runs
    mean_ranks: dict[str, float]  # of the settings, over the problems; the best is first
    confirmed: Results  # the best setting, then the defaults

    @property
    def best(self) -> Method:
        return self.search.methods[next(iter(self.mean_ranks))]

    @property
    def verdict(self) -> str:
        """Tuning can lose to the defaults, and nobody should miss that."""
        fresh = samples_of(self.confirmed, VALUE)
        verdicts: list[str] = [
            pair.verdict for pair in pair_tests(fresh, methods_of(fresh)[0])[DEFAULTS].values()
        ]
        wins, ties, losses = map(verdicts.count, ("win", "tie", "loss"))
        return (
            f"Against the defaults, on fresh seeds, it won {wins}, tied {ties} and lost {losses}."
        )

    def toml(self) -> str:
        """JSON's numbers, booleans and strings are TOML's too."""
        values = self.best.checked().parameters.items()
        return "\n".join(
            [
                f"# By evo-coord tune, with a population of {self.search.population}.",
                f"# {self.verdict}",
                f"algorithm = {json.dumps(self.best.algorithm, ensure_ascii=False)}",
                "\n[parameters]",
                *(f"{k} = {json.dumps(v, ensure_ascii=False)}" for k, v in values if v is not None),
                "",
            ]
        )


def usual_ranges(base: Method) -> Ranges:
    """The paper's for the firefly. Otherwise all that a parameter allows, if that is narrow."""
    ranges = {}
    for name, hint in get_type_hints(type(base.made()), include_extras=True).items():
        limits = getattr(hint, "__metadata__", [None])[0]
        low, high = getattr(limits, "ge", None), getattr(limits, "le", None)
        if low is not None and high is not None and high - low <= _WIDEST_USUAL_RANGE:
            ranges[name] = low, high
    usual = PAPER_RANGES if base.algorithm == "firefly" else ranges
    return {name: span for name, span in usual.items() if name not in base.parameters}


def draw_settings(
    base: Method, ranges: Ranges, sampler: str, count: int, seed: int
) -> list[dict[str, Any]]:
    rng = np.random.default_rng(seed)
    if sampler == "sobol":  # the start of a power of two, which is what Sobol points come in
        unit = stats.qmc.Sobol(len(ranges), rng=rng).random_base2((count - 1).bit_length())[:count]
    else:
        unit = rng.random((count, len(ranges)))
    hints, columns = get_type_hints(type(base.made())), {}
    for (name, (low, high)), shares in zip(ranges.items(), unit.T, strict=True):
        if not -np.inf < low <= high < np.inf:
            raise InputError(f"the range of {name} has to be finite, with its lower end first")
        for end in low, high:
            make_algorithm(base.algorithm, base.parameters | {name: end})
        if int in (hints[name], *get_args(hints[name])):
            columns[name] = [int(low) + int(share * (high - low + 1)) for share in shares]
        else:
            columns[name] = (low + shares * (high - low)).tolist()
    return [base.parameters | {name: columns[name][n] for name in ranges} for n in range(count)]


def tune(
    folder: Path,
    base: Method,
    ranges: Ranges,
    tasks: dict[str, Task],
    *,
    samplers: Sequence[str],
    samples: int,
    runs: int,
    confirmations: int,
    population: int,
    seed: int,
    pool: Pool,
) -> Tuned:
    if not ranges:
        raise InputError(f"say what to tune in {base.algorithm}, as --range NAME=LOW:HIGH")
    methods, drawn = {}, {}
    for sampler in samplers:
        drawn[sampler] = [f"{sampler} {number}" for number in range(1, samples + 1)]
        for n, setting in enumerate(draw_settings(base, ranges, sampler, samples, seed), 1):
            # Seeds of its own, as the t-test assumes. Stream 0 is kept for the confirmation.
            stream = 2 * n + (sampler == "sobol")
            methods[f"{sampler} {n}"] = Method(base.algorithm, setting, stream)
    search = Experiment(tasks, methods, population, seed)
    searched = search.run(folder, "tune", runs, pool)

    medians = {
        problem: {name: np.median(sample) for name, sample in cells.items()}
        for problem, cells in samples_of(searched, VALUE).items()
    }
    scores = {
        problem: {sampler: np.array([row[name] for name in drawn[sampler]]) for sampler in drawn}
        for problem, row in medians.items()
    }
    ranks = stats.rankdata([list(row.values()) for row in medians.values()], axis=1).mean(0)
    mean_ranks = dict(sorted(zip(methods, ranks.tolist(), strict=True), key=lambda pair: pair[1]))

    best = next(iter(mean_ranks))
    rivals = {f"tuned ({best})": replace(methods[best], stream=0), DEFAULTS: base}
    confirmed = replace(search, methods=rivals).run(folder, "tune", confirmations, pool)
    return Tuned(search, drawn, searched, scores, mean_ranks, confirmed)
