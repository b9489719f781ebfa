"""Reads the dataset that the options name, and says what was understood."""

import logging
from pathlib import Path

from evo_coordinator.data import load_dataset
from evo_coordinator.data.loaded import Loaded, Notify
from evo_coordinator.run.request import Request
from evo_shared.protocol.dataset import SPLITS
from evofarm.options import Options

log = logging.getLogger(__name__)
SHOWN_CLASSES = 12


def load_named(options: Options, progress: Notify) -> Loaded:
    folder, size = Path(options.data_dir) if options.data_dir else None, options.height_and_width
    return load_dataset(str(options.dataset), data_dir=folder, image_size=size, progress=progress)


def read_data(options: Options, request: Request) -> Loaded:
    loaded = load_named(options, log.info)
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
    if options.metric == "auto" and request.metric_for(info) == "balanced":
        log.info(
            "The classes differ in size, so the loss and every error are balanced: "
            "each class counts alike. `--metric error` counts each image alike."
        )
    return loaded
