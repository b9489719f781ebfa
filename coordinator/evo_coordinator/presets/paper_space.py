"""The published search space (Eq. 15-26)."""

from typing import get_args

from evo_coordinator.presets.space import Genes, Space, Values, for_layers
from evo_shared.protocol.architecture import Architecture, ConvLayer, HiddenLayer, PaperOptimizer

MAX_CONV, MAX_FC = 4, 2

_CONV: Genes = {
    "filters": tuple(2 ** (q + 1) for q in range(8)),
    "kernel": tuple(range(2, 10)),
    "activation": ("relu", "linear"),
    "pool": tuple(range(2, 10)),
}
_FC: Genes = {
    "kind": ("rnn", "lstm", "dense"),
    "units": tuple(2 ** (q + 3) for q in range(8)),
    "activation": ("relu", "linear"),
    "regularization": ("none", "l1", "l2", "l1l2"),
    "dropout": (0.0, 0.5),
}
_TRAINING: Genes = {
    "batch_size": (25, 50, 100, 200),
    "optimizer": get_args(PaperOptimizer),
    "learning_rate": (1e-5, 5e-5, 1e-4, 5e-4, 1e-3, 5e-3, 1e-2, 5e-2),
}


def _build(values: Values) -> Architecture:
    def layers(prefix: str, fields: Genes) -> list[Values]:
        numbers = range(1, values[f"{prefix}.layers"] + 1)
        return [{name: values[f"{prefix}{n}.{name}"] for name in fields} for n in numbers]

    return Architecture(
        tuple(ConvLayer(**layer) for layer in layers("conv", _CONV)),
        tuple(HiddenLayer(**layer) for layer in layers("fc", _FC)),
        **{name: values[name] for name in _TRAINING},
    )


def _gene_values(architecture: Architecture) -> Values:
    values: Values = {}
    for prefix, layers, fields in ("conv", architecture.conv, _CONV), ("fc", architecture.fc, _FC):
        values[f"{prefix}.layers"] = len(layers)
        for number, layer in enumerate(layers, 1):
            values |= {f"{prefix}{number}.{name}": getattr(layer, name) for name in fields}
    return values | {name: getattr(architecture, name) for name in _TRAINING}


PAPER = Space(
    {
        "conv.layers": tuple(range(1, MAX_CONV + 1)),
        **for_layers("conv", MAX_CONV, _CONV),
        "fc.layers": tuple(range(1, MAX_FC + 1)),
        **for_layers("fc", MAX_FC, _FC),
        **_TRAINING,
    },
    _build,
    _gene_values,
)
