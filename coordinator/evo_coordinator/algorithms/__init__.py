"""Population-based optimizers, a file each."""

from collections.abc import Mapping

from evo_coordinator.algorithms.base import Algorithm
from evo_coordinator.algorithms.bbo import Bbo
from evo_coordinator.algorithms.bee_colony import BeeColony
from evo_coordinator.algorithms.cma_es import CmaEs
from evo_coordinator.algorithms.de import De
from evo_coordinator.algorithms.dsnde import Dsnde
from evo_coordinator.algorithms.firefly import Firefly
from evo_coordinator.algorithms.ga import Ga
from evo_coordinator.algorithms.gcmbo import Gcmbo
from evo_coordinator.algorithms.jade import Jade
from evo_coordinator.algorithms.mbo import Mbo
from evo_coordinator.algorithms.mbo_abcfe import MboAbcfe
from evo_coordinator.algorithms.own import OwnAlgorithm
from evo_coordinator.algorithms.pso import Pso
from evo_coordinator.algorithms.random_search import RandomSearch
from evo_coordinator.algorithms.shade import Shade
from evo_coordinator.algorithms.tpe import Tpe
from evo_coordinator.own_code import is_own
from evo_shared.checking import checked, unknown

ALGORITHMS: dict[str, type[Algorithm]] = {
    "mbo-abcfe": MboAbcfe,
    "mbo": Mbo,
    "gcmbo": Gcmbo,
    "firefly": Firefly,
    "dsnde": Dsnde,
    "de": De,
    "jade": Jade,
    "shade": Shade,
    "abc": BeeColony,
    "pso": Pso,
    "bbo": Bbo,
    "ga": Ga,
    "random": RandomSearch,
    "cma-es": CmaEs,
    "tpe": Tpe,
}


def make_algorithm(name: str, parameters: Mapping[str, object]) -> Algorithm:
    """A name like module:Name imports that module."""
    if is_own(name):
        return OwnAlgorithm(name, parameters)
    if name not in ALGORITHMS:
        raise unknown("algorithm", name, ALGORITHMS)
    return checked(parameters, ALGORITHMS[name], f"{name} parameter")
