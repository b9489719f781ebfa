"""A search space: named genes with their values, and the network that a choice of values means.

An algorithm sees real genes, each from 0 to its number of values, which are floored to a level.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import chain, islice, zip_longest
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evo_shared.checking import unknown
from evo_shared.errors import InputError
from evo_shared.protocol.job import ModelDescription

Values = dict[str, Any]  # by the gene's name
Genes = dict[str, tuple[Any, ...]]


@dataclass(frozen=True)
class Space:
    genes: Genes
    build: Callable[[Values], ModelDescription]
    gene_values: Callable[[ModelDescription], Values]  # of the genes that the network uses
    # To shrink a network, the genes of each phase take turns to step down through these values.
    shrinking: Sequence[Mapping[str, Collection[Any]]] = ()

    @property
    def levels(self) -> NDArray[np.int64]:
        return np.array([len(values) for values in self.genes.values()])

    @property
    def bits(self) -> int:
        return sum(map(_bits, self.genes.values()))

    def decode(
        self, points: NDArray[np.float64], fits: Callable[[ModelDescription], bool] = lambda _: True
    ) -> list[ModelDescription]:
        """The network of each row of genes, shrunk until it fits or can get no smaller."""
        networks = []
        for levels in np.clip(points.astype(np.int64), 0, self.levels - 1).tolist():
            chosen = {
                k: values[n] for (k, values), n in zip(self.genes.items(), levels, strict=True)
            }
            network = self.build(chosen)
            for name, value in self._steps_down(chosen):
                if fits(network):
                    break
                chosen[name] = value
                network = self.build(chosen)
            networks.append(network)
        return networks

    def _steps_down(self, chosen: Values) -> Iterator[tuple[str, Any]]:
        for phase in self.shrinking:
            steps = []
            for name, allowed in phase.items():
                below = self.genes[name][: self.genes[name].index(chosen[name])]
                steps.append([(name, value) for value in reversed(below) if value in allowed])
            yield from filter(None, chain.from_iterable(zip_longest(*steps)))

    def narrowed(self, kept: Mapping[str, Sequence[Any]]) -> "Space":
        """`kept` has values, or their text, for a gene's name or a pattern such as stage*.pool."""
        genes = dict(self.genes)
        for pattern, given in kept.items():
            names = [name for name in self.genes if fnmatchcase(name, pattern)]
            if not names:
                raise unknown("gene", pattern, self.genes)
            for name in names:
                known = {_text(value): value for value in self.genes[name]}
                wanted = set(map(_text, given))
                if wrong := ", ".join(sorted(wanted - known.keys())) if wanted else "nothing":
                    raise InputError(f"gene {name} can be {', '.join(known)}; not {wrong}")
                genes[name] = tuple(value for text, value in known.items() if text in wanted)
        return replace(self, genes=genes)

    def nearest(self, chosen: Values, whole: "Space") -> NDArray[np.float64]:
        """The point that is nearest to values of the whole space, of which this is a part."""
        point = []
        for name, values in self.genes.items():
            level = whole.genes[name].index
            distances = [abs(level(value) - level(chosen[name])) for value in values]
            point.append(distances.index(min(distances)) + 0.5)
        return np.array(point)

    def to_gray(self, architecture: ModelDescription) -> str:
        """The Gray string of a network of this space. Genes of unused layers print as zeros."""
        used, codes = self.gene_values(architecture), self._gray_codes
        return "".join([codes[k][used.get(k, values[0])] for k, values in self.genes.items()])

    @cached_property
    def _gray_codes(self) -> dict[str, dict[Any, str]]:
        return {
            name: {value: f"{n ^ (n >> 1):0{_bits(values)}b}" for n, value in enumerate(values)}
            for name, values in self.genes.items()
        }

    def from_gray(self, genome: str) -> ModelDescription:
        """A spare code means the gene's last value."""
        bits, levels = map(int, genome), []
        for values in self.genes.values():
            level = 0
            for bit in islice(bits, _bits(values)):
                level = (level << 1) | (bit ^ (level & 1))
            levels.append(level)
        return self.decode(np.array([levels], dtype=np.float64))[0]


def for_layers(prefix: str, most: int, genes: Mapping[str, tuple[Any, ...]]) -> Genes:
    """The same genes for each layer, named like conv2.kernel."""
    return {f"{prefix}{n}.{k}": values for n in range(1, most + 1) for k, values in genes.items()}


def _bits(values: Sequence[Any]) -> int:
    return (len(values) - 1).bit_length()


def _text(value: object) -> str:
    with suppress(ValueError):
        return f"{float(str(value)):.12g}"
    return str(value).strip().lower()
