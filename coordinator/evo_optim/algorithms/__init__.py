"""Population-based optimizers, a file each."""

from collections.abc import Mapping

from evo_optim.algorithms.base import Algorithm
from evo_optim.algorithms.bbo import Bbo
from evo_optim.algorithms.bee_colony import BeeColony
from evo_optim.algorithms.cma_es import CmaEs
from evo_optim.algorithms.de import De
from evo_optim.algorithms.dsnde import Dsnde
from evo_optim.algorithms.firefly import Firefly
from evo_optim.algorithms.ga import Ga
from evo_optim.algorithms.gcmbo import Gcmbo
from evo_optim.algorithms.jade import Jade
from evo_optim.algorithms.mbo import Mbo
from evo_optim.algorithms.mbo_abcfe import MboAbcfe
from evo_optim.algorithms.own import OwnAlgorithm
from evo_optim.algorithms.pso import Pso
from evo_optim.algorithms.random_search import RandomSearch
from evo_optim.algorithms.shade import Shade
from evo_optim.algorithms.tpe import Tpe
from evo_optim.own_code import is_own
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
