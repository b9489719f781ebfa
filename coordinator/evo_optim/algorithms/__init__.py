"""Population-based optimizers, a file each."""

from collections.abc import Mapping

from evo_optim.own_code import is_own
from evo_shared.checking import checked, unknown

from .base import Algorithm
from .bbo import Bbo
from .bee_colony import BeeColony
from .cma_es import CmaEs
from .de import De
from .dsnde import Dsnde
from .firefly import Firefly
from .ga import Ga
from .gcmbo import Gcmbo
from .jade import Jade
from .mbo import Mbo
from .mbo_abcfe import MboAbcfe
from .own import OwnAlgorithm
from .pso import Pso
from .random_search import RandomSearch
from .shade import Shade
from .tpe import Tpe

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
