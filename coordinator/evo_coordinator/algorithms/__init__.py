"""Population-based optimizers, a file each."""

from collections.abc import Mapping

from evo_coordinator.algorithms.base import Algorithm
from evo_coordinator.algorithms.mbo import Mbo
from evo_coordinator.algorithms.mbo_abcfe import MboAbcfe
from evo_coordinator.algorithms.random_search import RandomSearch
from evo_shared.checking import checked, unknown

ALGORITHMS: dict[str, type[Algorithm]] = {
    "mbo-abcfe": MboAbcfe,
    "mbo": Mbo,
    "random": RandomSearch,
}


def make_algorithm(name: str, parameters: Mapping[str, object]) -> Algorithm:
    if name not in ALGORITHMS:
        raise unknown("algorithm", name, ALGORITHMS)
    return checked(parameters, ALGORITHMS[name], f"{name} parameter")
