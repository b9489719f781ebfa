"""What reading a dataset gives back."""

from collections.abc import Callable
from typing import NamedTuple

from evo_shared.dataset import Dataset

Progress = Callable[[str], None]


class Loaded(NamedTuple):
    dataset: Dataset
    sources: dict[str, list[str]] | None  # by split, each image's file; never sent to workers
    public: bool  # a named public dataset, whose pictures may go into reports
    notes: list[str]  # what was understood or done, for the user to read
