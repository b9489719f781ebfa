import numpy as np
from msgspec.structs import replace

from evo_coordinator.presets.paper_space import PAPER
from evo_coordinator.report.run.genes import gene_effects
from evo_coordinator.store.records import Trial
from tests.coordinator.report.runs import CRASH, random_networks, scored

COUNT, POPULATION = 400, 40
NETWORKS = random_networks(COUNT)
NOISE = np.random.default_rng(2).uniform(0, 0.1, COUNT).tolist()


def effects(outcomes, networks=NETWORKS):
    trials = [
        Trial(str(n), "search", n, n // POPULATION, network, 5, outcome, "", 0.0)
        for n, (network, outcome) in enumerate(zip(networks, outcomes, strict=True))
    ]
    return {effect.gene: effect for effect in gene_effects(trials, PAPER)}


def test_a_planted_gene_comes_first():
    cost = {25: 0.0, 50: 0.2, 100: 0.4, 200: 0.6}
    found = effects([scored(cost[n.batch_size] + x) for n, x in zip(NETWORKS, NOISE, strict=True)])
    first, *others = found.values()
    assert (first.gene, first.beyond_chance) == ("batch_size", True)
    assert (first.best, first.worst, first.trials) == ("25", "200", COUNT)
    # Four groups that do not overlap explain at most 15/16 of the variance of ranks.
    assert 0.85 < first.share < 15 / 16
    assert max(effect.share for effect in others) < 0.1


def test_noise_seldom_crowns_a_gene():
    noises = np.random.default_rng(4).random((40, 60)).tolist()
    pages = [effects(list(map(scored, noise)), NETWORKS[:60]).values() for noise in noises]
    # Two are expected, and more than five has a chance of 1.4 %.
    assert sum(any(effect.beyond_chance for effect in page) for page in pages) <= 5


def test_a_gene_is_judged_among_the_trials_that_use_it():
    found = effects([scored(error) for error in NOISE])
    assert len(found) == 31
    assert found["conv4.kernel"].trials == sum(len(network.conv) == 4 for network in NETWORKS)


def test_a_gene_that_only_spread_as_the_search_improved_gets_no_credit():
    late = np.random.default_rng(3).random(COUNT) < np.linspace(-0.2, 1.2, COUNT)
    networks = [
        replace(network, optimizer="adam" if spread else "sgd")
        for network, spread in zip(NETWORKS, late, strict=True)
    ]
    outcomes = [scored(0.9 - 0.1 * (n // POPULATION) + x) for n, x in enumerate(NOISE)]
    effect = effects(outcomes, networks)["optimizer"]
    assert not effect.beyond_chance
    assert effect.share < 0.02


def test_failures_rank_last():
    pairs = zip(NETWORKS, NOISE, strict=True)
    first, *_ = effects([CRASH if n.optimizer == "sgd" else scored(x) for n, x in pairs]).values()
    assert (first.gene, first.worst) == ("optimizer", "sgd")


def test_equal_errors_and_few_trials_say_nothing():
    equal = effects([scored(0.5)] * COUNT).values()
    assert {(e.share, e.beyond_chance, e.best) for e in equal} == {(0, False, None)}
    assert effects([scored(x) for x in NOISE[:9]], NETWORKS[:9]) == {}
