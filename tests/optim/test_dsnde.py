"""Each step of DSNDE, against an example worked by hand."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from evo_optim.algorithms import differential, dsnde
from evo_optim.algorithms.base import Problem
from tests.optim.dice import Dice

LINKS = [(0, 1), (0, 2), (0, 3), (1, 2), (1, 4), (2, 3), (3, 4)]


def links_of(graph):
    assert_array_equal(graph, graph.T)
    return [tuple(pair) for pair in np.argwhere(np.triu(graph)).tolist()]


def example_graph():
    # Node 2 draws from 0 1: 0, 0 again, then 1. Node 3 draws from 0 1 0 1 2 2: 2 and 0.
    # Node 4 draws from 0 1 0 1 2 2 2 0 3 3: 3 and 1.
    return dsnde.grow_graph(5, 2, 2, iter([0.1, 0.2, 0.9, 0.7, 0.0, 0.85, 0.15]))


def test_the_graph_grows_by_rank():
    assert links_of(example_graph()) == LINKS


def test_the_centres_are_all_linked():
    graph = dsnde.grow_graph(4, 3, 2, iter([0.9, 0.0]))
    assert links_of(graph) == [(0, 1), (0, 2), (0, 3), (1, 2), (2, 3)]


def test_a_node_is_picked_in_proportion_to_its_degree():
    # Once node 2 has joined node 0, the degrees are 2, 1 and 1.
    graphs = [dsnde.grow_graph(4, 2, 1, iter([0.0, u])) for u in (np.arange(100) + 0.5) / 100]
    assert_array_equal(sum(graph[3] for graph in graphs), [50, 25, 25, 0])


def test_the_roulette_weighs_neighbours_by_rank():
    # Node 0 has neighbours 1, 2 and 3, of weights 3, 2 and 1. 0.49 of 6 falls on node 1; then 0.7
    # of the remaining 3 falls on node 3. Node 1 has 0, 2 and 4: 0.5 of 6 is just past node 0; then
    # 0.74 of 4 is still within node 0's unchanged weight of 3.
    uniforms = np.array([[0.49, 0.5, 0.84, 0.0, 0.7], [0.7, 0.74, 0.61, 0.0, 0.99]])
    first, second = dsnde.draw_neighbours(example_graph(), uniforms)
    assert_array_equal(first, [1, 2, 3, 0, 3])
    assert_array_equal(second, [3, 0, 1, 2, 1])


def test_f_is_capped_and_drawn_again_and_cr_is_clipped():
    assert_allclose(dsnde.draw_weights(0.5, 3, Dice([1, 7, -6], [-5], [-2])), [0.6, 1, 0.3])
    assert_allclose(differential.draw_crossover_rates(0.9, 3, Dice([-1, 2, -10])), [0.8, 1, 0])


def test_the_mutation_uses_the_previous_generation():
    points, old = np.array([[1.0], [2], [4]]), np.array([[3.0], [2], [10]])
    centre, first, second = np.array([[1, 0, 0], [1, 2, 0], [2, 0, 1]])
    mutants = dsnde.mutate(points, old, np.array([0.5, 1, 0.1]), centre, first, second)
    # 1 + 0.5 (2 - 3 + 2 - 4), 2 + (1 - 2 + 4 - 1) and 4 + 0.1 (1 - 10 + 1 - 2)
    assert_allclose(mutants, [[-0.5], [4], [3]])


def test_repair_and_crossover():
    problem = Problem(np.zeros(4), np.full(4, 10.0), 2, 1)
    parents, mutants = np.array([[2.0, 4, 6, 8]]), np.array([[-7.0, 15, 1, 3]])
    # The first two coordinates cross, and the last is the forced one.
    dice = Dice([0.1, 0.4, 0.6, 0.9], [0.8])
    trials = differential.make_trials(mutants, parents, np.array([0.5]), problem, dice)
    assert_allclose(trials, [[1, 7, 6, 3]])


@pytest.mark.parametrize(
    ("start", "generations", "counts"),
    [
        (6, "+-+-+-+-+", "666666665"),  # five in total, not in a row
        (5, "+" * 10, "5555444444"),  # never below 4
        (7, "-" * 10, "7777888888"),  # never above a fifth of 40
        (5, "++++-----+", "5555555565"),
    ],
)
def test_the_number_of_centres(start, generations, counts):
    centres = dsnde.Centres(start, population=40, period=5)
    assert "".join(centres.note(g == "+") or str(centres.count) for g in generations) == counts


def test_selection_memory_and_learning_over_two_generations(monkeypatch):
    means, mutations = [], []

    def draws(values):
        return lambda mean, *_: means.append(mean) or np.array(values)

    def mutate(points, old, weights, centre, *_):
        mutations.append((points[:, 0].tolist(), old[:, 0].tolist(), centre.max()))
        return points + 0.5

    monkeypatch.setattr(dsnde, "draw_weights", draws([0.2, 0.4, 0.9, 1.0]))
    monkeypatch.setattr(dsnde, "draw_crossover_rates", draws([0.6, 0.8, 0.1, 0.1]))
    monkeypatch.setattr(dsnde, "mutate", mutate)
    problem = Problem(np.zeros(1), np.full(1, 10.0), 4, 9, np.array([[1.0], [2], [3], [4]]))
    search = dsnde.Dsnde().search(problem, np.random.default_rng(0))
    next(search)
    assert_array_equal(search.send(np.array([40.0, 30, 20, 10])), [[4.5], [3.5], [2.5], [1.5]])
    search.send(np.array([10.0, 25, 5, 35]))  # a tie, a worse one, and two better ones

    assert mutations[0][:2] == ([4, 3, 2, 1], [4, 3, 2, 1])
    assert mutations[1][:2] == ([2.5, 4, 3, 1.5], [2, 4, 3, 1])
    assert mutations[0][2] < 2
    assert_allclose(means, [0.5, 0.9, 0.3, 0.7])  # of the two centres, though both failed


def test_stagnation_adds_centres_to_the_graph(monkeypatch):
    grown, grow = [], dsnde.grow_graph
    monkeypatch.setattr(dsnde, "grow_graph", lambda *given: grown.append(given) or grow(*given))
    search = dsnde.Dsnde().search(Problem(np.zeros(2), np.ones(2), 50, 9), np.random.default_rng(0))
    next(search)
    for _ in range(40):
        search.send(np.zeros(50))
    assert [centres for _, centres, *_ in grown[::5]] == [5, 6, 7, 8, 9, 10, 10, 10]
    assert {links for _, _, links, _ in grown} in ({2}, {3}, {4}, {5})
