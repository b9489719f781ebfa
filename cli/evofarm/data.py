"""Reads the dataset that the options name, says what was understood, and fixes the recipe."""

import logging
from pathlib import Path

from evo_coordinator.data import Loaded, load_dataset
from evo_coordinator.records import Recipe
from evo_coordinator.search.race import rung_epochs
from evo_shared.dataset import SPLITS, DatasetInfo
from evo_shared.job import Metric
from evofarm.options import Options
from evofarm.presets import PRESETS, trial_size

log = logging.getLogger(__name__)
UNEQUAL_RATIO = 1.5  # of the largest class to the smallest; MNIST has 1.26
SHOWN_CLASSES = 12


def read_data(options: Options) -> Loaded:
    loaded = load_dataset(
        str(options.dataset),
        data_dir=Path(options.data_dir) if options.data_dir else None,
        image_size=options.height_and_width,
        progress=lambda message: log.info("%s", message),
    )
    info = loaded.dataset.info
    shape = info.shape
    sizes = ", ".join(f"{info.size(split):,} {split}" for split in SPLITS)
    log.info(f"Images: {sizes}; {shape.height}x{shape.width}, {shape.channels} channel(s).")
    classes = [
        f"{name} ({n:,})" for name, n in zip(info.classes, info.counts["train"], strict=True)
    ]
    more = ", ..." if len(classes) > SHOWN_CLASSES else ""
    log.info("%d classes: %s%s", shape.classes, ", ".join(classes[:SHOWN_CLASSES]), more)
    for note in loaded.notes:
        log.info("%s", note)
    if options.metric == "auto" and _metric(options, info) == "balanced":
        log.info(
            "The classes differ in size, so the loss and every error are balanced: "
            "each class counts alike. `--metric error` counts each image alike."
        )
    return loaded


def make_recipe(options: Options, info: DatasetInfo, dataset_digest: str) -> Recipe:
    epochs, fraction = trial_size(options, info.size("train"))
    racing = PRESETS[options.preset].racing if options.racing is None else options.racing
    metric, rungs = _metric(options, info), rung_epochs(epochs) if racing else ()
    return Recipe(dataset_digest, info, metric, epochs, fraction, options.seed, rungs)


def _metric(options: Options, info: DatasetInfo) -> Metric:
    if options.metric != "auto":
        return options.metric
    counts = info.counts["train"]
    return "balanced" if max(counts) > UNEQUAL_RATIO * min(counts) else "error"
