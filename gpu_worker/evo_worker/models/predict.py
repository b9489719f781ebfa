"""Label image files with a stored model, in float32 on the CPU."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load
from torch import Tensor, nn

from evo_shared.errors import InputError
from evo_shared.image_files import printable, unreadable_error, walk
from evo_shared.images import Preprocessing, UnreadableImageError, open_upright, preprocess
from evo_shared.model import CARD_FILE, WEIGHTS_FILE, Model, Prediction
from evo_worker.memory import memory_errors
from evo_worker.models.cnn import Network

_BATCH_VALUES = 1 << 22


class Classifier(nn.Module):
    """A stored model: uint8 pixels (count, height, width, channels) to probabilities."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.card = card = model.card
        shape = card.data.shape
        with torch.device("meta"):
            self.network = Network(card.architecture, shape)
        state = load(model.weights)
        try:
            self.network.load_state_dict(state, assign=True)
        except RuntimeError as error:
            raise InputError(f"{CARD_FILE} is of another network than {WEIGHTS_FILE}") from error
        self.mean = nn.Buffer(torch.tensor(card.data.mean))
        self.std = nn.Buffer(torch.tensor(card.data.std))
        values = card.architecture.cost(shape).activations + shape.height * shape.width
        self.batch_size = max(min(_BATCH_VALUES // values, 256), 1)
        self.float().eval().requires_grad_(False)

    def forward(self, pixels: Tensor) -> Tensor:
        images = ((pixels.float() - self.mean) / self.std).permute(0, 3, 1, 2)
        logits: Tensor = self.network(images)
        return logits.softmax(1)


@memory_errors()
def predict(model: Model, inputs: Sequence[str | Path]) -> list[Prediction]:
    """One prediction for each file, in the order given; a folder stands for its images, sorted."""
    classifier = Classifier(model)
    files = _image_files([inputs] if isinstance(inputs, str | Path) else inputs)
    info = classifier.card.data
    recipe = Preprocessing(info.shape.height, info.shape.width, info.deep_bits, info.shape.channels)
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
