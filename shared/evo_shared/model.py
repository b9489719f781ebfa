"""A stored model: a folder with the weights and a JSON description."""

from pathlib import Path

import msgspec

from evo_shared.architecture import Architecture, Record
from evo_shared.dataset import DatasetInfo
from evo_shared.errors import InputError

MODEL_FORMAT = 1
CARD_FILE, WEIGHTS_FILE = "model.json", "model.safetensors"


class ModelCard(Record, frozen=True):
    architecture: Architecture
    data: DatasetInfo
    input_rule: str  # in words, for whoever deploys the model without evofarm
    format: int = MODEL_FORMAT


def read_card(folder: Path) -> ModelCard:
    try:
        return msgspec.json.decode((folder / CARD_FILE).read_bytes(), type=ModelCard)
    except (OSError, msgspec.DecodeError) as error:
        raise InputError(f"{folder / CARD_FILE} is not a readable model: {error}") from error
