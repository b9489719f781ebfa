"""A dataset kept on the device as bytes, and normalised a batch at a time."""

from typing import NamedTuple

import torch
from torch import Tensor

from evo_shared.protocol.dataset import Dataset, Split
from evo_shared.protocol.job import RUNG_IMAGES


class ResidentSplit(NamedTuple):
    images: Tensor  # uint8: count, height, width, channels
    labels: Tensor


class ResidentDataset:
    """It is made by blocking copies alone, so any stream may read it at once."""

    def __init__(self, dataset: Dataset, device: torch.device) -> None:
        def resident(split: Split) -> ResidentSplit:
            return ResidentSplit(*(torch.from_numpy(array).to(device) for array in split))

        self.train, self.validation = resident(dataset.train), resident(dataset.validation)
        self.test, self.shape = resident(dataset.test), dataset.info.shape
        count = len(dataset.validation.labels)
        sample = torch.randperm(count, generator=torch.Generator().manual_seed(0))[:RUNG_IMAGES]
        self.validation_sample = resident(
            Split(*(part[sample.numpy()] for part in dataset.validation))
        )
        splits = self.train, self.validation, self.test, self.validation_sample
        self.bytes = sum(part.nbytes for split in splits for part in split)
        # Repeated along a row, since torch is slow to broadcast over a few channels.
        self._mean, self._std = (
            torch.tensor([values] * dataset.info.shape.width, device=device)
            for values in (dataset.info.mean, dataset.info.std)
        )

    def normalise(self, images: Tensor) -> Tensor:
        """What a network takes: count, channels, height, width, with channels last in memory."""
        return (images - self._mean).div_(self._std).permute(0, 3, 1, 2)
