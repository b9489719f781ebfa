"""The published search space (Eq. 15-26): real genes, floored to levels."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from evo_shared.architecture import (
    Activation,
    Architecture,
    ConvLayer,
    HiddenLayer,
    LayerKind,
    OptimizerName,
    Regularization,
)
from evo_shared.errors import InputError


class Gene(NamedTuple):
    name: str
    values: tuple[Any, ...]

    @property
    def bits(self) -> int:
        return (len(self.values) - 1).bit_length()


MAX_CONV, MAX_FC = 4, 2
# In the order of the fields of ConvLayer and HiddenLayer.
_CONV = {
    "filters": tuple(2 ** (q + 1) for q in range(8)),
    "kernel": tuple(range(2, 10)),
    "activation": get_args(Activation),
    "pool": tuple(range(2, 10)),
}
_FC = {
    "kind": get_args(LayerKind),
    "units": tuple(2 ** (q + 3) for q in range(8)),
    "activation": get_args(Activation),
    "regularization": get_args(Regularization),
    "dropout": (0.0, 0.5),
}


def _layer_genes(prefix: str, most: int, fields: dict[str, tuple[Any, ...]]) -> Iterator[Gene]:
    yield Gene(f"{prefix}.layers", tuple(range(1, most + 1)))
    for layer in range(1, most + 1):
        yield from (Gene(f"{prefix}{layer}.{name}", values) for name, values in fields.items())


GENES = (
    *_layer_genes("conv", MAX_CONV, _CONV),
    *_layer_genes("fc", MAX_FC, _FC),
    Gene("batch_size", (25, 50, 100, 200)),
    Gene("optimizer", get_args(OptimizerName)),
    Gene("learning_rate", (1e-5, 5e-5, 1e-4, 5e-4, 1e-3, 5e-3, 1e-2, 5e-2)),
)
LEVELS = np.array([len(gene.values) for gene in GENES])
BITS = sum(gene.bits for gene in GENES)


def decode(points: NDArray[np.float64]) -> list[Architecture]:
    """The network of each row of genes, where gene j lies in [0, LEVELS[j]]."""
    levels = np.clip(points.astype(np.int64), 0, LEVELS - 1)
    return [_build(row) for row in levels.tolist()]


def _build(levels: Sequence[int]) -> Architecture:
    values = iter([gene.values[level] for gene, level in zip(GENES, levels, strict=True)])
    depth = next(values)
    conv = [ConvLayer(*islice(values, len(_CONV))) for _ in range(MAX_CONV)][:depth]
    depth = next(values)
    fc = [HiddenLayer(*islice(values, len(_FC))) for _ in range(MAX_FC)][:depth]
    return Architecture(tuple(conv), tuple(fc), *values)


def gene_values(architecture: Architecture) -> dict[str, Any]:
    """The value of each gene that the network uses, by the gene's name."""
    values: dict[str, Any] = {}
    for prefix, layers, fields in ("conv", architecture.conv, _CONV), ("fc", architecture.fc, _FC):
        values[f"{prefix}.layers"] = len(layers)
        for number, layer in enumerate(layers, 1):
            values |= {f"{prefix}{number}.{name}": getattr(layer, name) for name in fields}
    return values | {gene.name: getattr(architecture, gene.name) for gene in GENES[-3:]}


def to_gray(architecture: Architecture) -> str:
    """The Gray string of a network of this space. Genes of unused layers print as zeros."""
    values = gene_values(architecture)
    levels = (gene.values.index(values.get(gene.name, gene.values[0])) for gene in GENES)
    return "".join(f"{n ^ (n >> 1):0{gene.bits}b}" for gene, n in zip(GENES, levels, strict=True))


def from_gray(genome: str) -> Architecture:
    """The network of a Gray string. The spare fourth code of a layer's kind means dense."""
    if len(genome) != BITS or set(genome) - {"0", "1"}:
        raise InputError(f"a genome is {BITS} zeros and ones, not {genome[:80]!r}")
    bits, levels = map(int, genome), []
    for gene in GENES:
        level = 0
        for bit in islice(bits, gene.bits):
            level = (level << 1) | (bit ^ (level & 1))
        levels.append(level)
    return decode(np.array([levels], dtype=np.float64))[0]
