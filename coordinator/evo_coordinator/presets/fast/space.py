"""The fast preset's space. A stage's first convolution sets its width and pools; more follow it.

The genes that decide a network's size list their cheapest value first.
"""

from evo_coordinator.presets.space import Genes, Space, Values, for_layers
from evo_shared.protocol.architecture import Architecture, Augmentation, ConvLayer, HiddenLayer

MAX_STAGES, MAX_CONVS = 4, 3
FILTERS = (8, 16, 32, 48, 64, 96, 128, 192, 256)
_UNITS = (32, 64, 128, 256, 512)
_STAGE: Genes = {
    "filters": FILTERS,
    "convs": tuple(range(1, MAX_CONVS + 1)),
    "kernel": (3, 5),
    "pool": (4, 2, 1),
}
_TRAINING: Genes = {
    "global_pool": (True, False),
    "batch_size": (25, 50, 100, 200),
    "optimizer": ("adamw", "nesterov"),
    "learning_rate": (0.001, 0.002, 0.005, 0.01, 0.02, 0.05),
    "schedule": ("constant", "cosine", "one-cycle"),
    "label_smoothing": (0.0, 0.05, 0.1, 0.2),
}
_AUGMENTATION: Genes = {
    "shift": (0.0, 0.04, 0.08, 0.125),
    "rotate": (0.0, 5.0, 10.0, 15.0, 30.0),
    "zoom": (0.0, 0.05, 0.1, 0.2),
    "flip": ("none", "horizontal", "both"),
}


def _build(values: Values) -> Architecture:
    conv, norm = [], values["norm"]
    for stage in range(1, values["stages"] + 1):
        filters, convs, kernel, pool = (values[f"stage{stage}.{name}"] for name in _STAGE)
        conv.append(ConvLayer(filters, kernel, "relu", pool, norm))
        conv += [ConvLayer(filters, kernel, "relu", 1, norm, values["residual"])] * (convs - 1)
    head = HiddenLayer(values["head"], values["head.units"], "relu", "none", values["head.dropout"])
    augmentation = Augmentation(**{name: values[name] for name in _AUGMENTATION})
    return Architecture(
        tuple(conv),
        () if values["head"] == "none" else (head,),
        weight_decay=values["weight_decay"] if values["optimizer"] == "adamw" else 0.0,
        augmentation=None if augmentation == Augmentation() else augmentation,
        **{name: values[name] for name in _TRAINING},
    )


def _gene_values(architecture: Architecture) -> Values:
    residual = any(conv.residual for conv in architecture.conv)
    stages: list[list[ConvLayer]] = []
    for conv in architecture.conv:
        stage = stages[-1] if stages and len(stages[-1]) < MAX_CONVS else []
        if stage and conv == ConvLayer(
            stage[0].filters, stage[0].kernel, "relu", 1, conv.norm, residual
        ):
            stage.append(conv)
        else:
            stages.append([conv])
    values: Values = {"stages": len(stages), "norm": architecture.conv[0].norm, "head": "none"}
    for number, (first, *more) in enumerate(stages, 1):
        own = first.filters, 1 + len(more), first.kernel, first.pool
        values |= {f"stage{number}.{name}": value for name, value in zip(_STAGE, own, strict=True)}
        if more:
            values["residual"] = residual
    for head in architecture.fc:
        values |= {"head": head.kind, "head.units": head.units, "head.dropout": head.dropout}
    if architecture.optimizer == "adamw":
        values["weight_decay"] = architecture.weight_decay
    augmentation = architecture.augmentation or Augmentation()
    values |= {name: getattr(augmentation, name) for name in _AUGMENTATION}
    return values | {name: getattr(architecture, name) for name in _TRAINING}


def _each_stage(**genes: tuple[int, ...]) -> Genes:
    return for_layers("stage", MAX_STAGES, genes)


WIDE = Space(
    {
        "stages": tuple(range(1, MAX_STAGES + 1)),
        **for_layers("stage", MAX_STAGES, _STAGE),
        "norm": (False, True),
        "residual": (False, True),
        "head": ("none", "dense", "gru", "lstm"),
        "head.units": _UNITS,
        "head.dropout": (0.0, 0.25, 0.5),
        **_TRAINING,
        "weight_decay": (0.0, 0.01, 0.03, 0.1, 0.3),
        **_AUGMENTATION,
    },
    _build,
    _gene_values,
    shrinking=(
        _each_stage(filters=FILTERS[1:]) | {"head.units": _UNITS},
        _each_stage(kernel=(3,), pool=(2,), convs=(1, 2)),
        _each_stage(filters=FILTERS) | {"head": ("none",)},
        {"global_pool": (True,), "stages": (1, 2, 3)},
        _each_stage(pool=(4,)),
    ),
)
