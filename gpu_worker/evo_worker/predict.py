"""Label image files with a stored model, in float32 on the CPU."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from evo_shared.cost import network_cost
from evo_shared.errors import InputError
from evo_shared.image_files import printable, unreadable_error, walk
from evo_shared.images import Recipe, UnreadableImageError, open_upright, preprocess
from evo_shared.model import WEIGHTS_FILE, Prediction, read_card
from evo_worker.network import Network

_BATCH_VALUES = 1 << 22


class Classifier(nn.Module):
    """A stored model: uint8 pixels (count, height, width, channels) to probabilities."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.card = card = read_card(folder)
        shape = card.data.shape
        with torch.device("meta"):
            self.network = Network(card.architecture, shape)
        try:
            self.network.load_state_dict(load_file(folder / WEIGHTS_FILE), assign=True)
        except (OSError, SafetensorError) as error:
            raise InputError(f"cannot read {folder / WEIGHTS_FILE}: {error}") from error
        except RuntimeError as error:
            raise InputError(f"{folder / WEIGHTS_FILE} belongs to another network") from error
        self.mean = nn.Buffer(torch.tensor(card.data.mean))
        self.std = nn.Buffer(torch.tensor(card.data.std))
        values = network_cost(card.architecture, shape).activations + shape.height * shape.width
        self.batch_size = max(min(_BATCH_VALUES // values, 256), 1)
        self.float().eval().requires_grad_(False)

    def forward(self, pixels: Tensor) -> Tensor:
        images = ((pixels.float() - self.mean) / self.std).permute(0, 3, 1, 2)
        logits: Tensor = self.network(images)
        return logits.softmax(1)


def predict(model_folder: Path, inputs: Sequence[str | Path]) -> list[Prediction]:
    """One prediction for each file, in the order given; a folder stands for its images, sorted."""
    classifier = Classifier(model_folder)
    files = _image_files([inputs] if isinstance(inputs, str | Path) else inputs)
    info = classifier.card.data
    recipe = Recipe.of(info)
    predictions: list[Prediction] = []
    unreadable = {}
    for start in range(0, len(files), classifier.batch_size):
        batch, pictures = files[start : start + classifier.batch_size], []
        for file in batch:
            try:
                pictures.append(np.atleast_3d(np.asarray(preprocess(open_upright(file), recipe))))
            except UnreadableImageError as error:
                unreadable[file] = str(error)
        if not unreadable:
            probabilities, labels = classifier(torch.from_numpy(np.stack(pictures))).max(1)
            names = [info.classes[label] for label in labels.tolist()]
            predictions += map(Prediction, map(printable, batch), names, probabilities.tolist())
    if unreadable:
        raise unreadable_error(unreadable)
    return predictions


def _image_files(inputs: Sequence[str | Path]) -> list[str]:
    files = []
    for path in map(str, inputs):
        found = sorted(walk(path).images) if Path(path).is_dir() else [path]
        if not found:
            raise InputError(f"{printable(path)} holds no image files")
        files += found
    return files
