"""What the readers give, and what reading a dataset gives in the end."""

from collections.abc import Callable
from threading import Thread
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from evo_shared.protocol.dataset import Dataset

Notify = Callable[[str], None]
Images = NDArray[np.uint8]  # count, height, width, channels


class Pixels(NamedTuple):
    images: Images
    deep_bits: int = 16
    caching: Thread | None = None  # the images must not change until it has ended


class Rows(NamedTuple):
    """What is known of each image, in the order of the images."""

    labels: list[str]
    splits: list[str]  # one of SPLITS; "train" where the user named none
    groups: list[str] | None = None  # "" for an image in no group
    files: list[str] | None = None


class Loaded(NamedTuple):
    dataset: Dataset
    sources: dict[str, list[str]] | None  # by split, each image's file; never sent to workers
    public: bool  # a named public dataset, whose pictures may go into reports
    notes: list[str]  # what was understood or done, for the user to read
