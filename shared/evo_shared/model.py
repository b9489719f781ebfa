"""A stored model: a folder with the weights and a JSON description."""

import shutil
from contextlib import suppress
from pathlib import Path

import msgspec

from evo_shared.architecture import Architecture, Record
from evo_shared.dataset import DatasetInfo
from evo_shared.errors import InputError
from evo_shared.images import input_rule

MODEL_FORMAT = 1
CARD_FILE, WEIGHTS_FILE, ONNX_FILE = "model.json", "model.safetensors", "model.onnx"


class ModelCard(Record, frozen=True):
    architecture: Architecture
    data: DatasetInfo
    input_rule: str  # in words, for whoever deploys the model without evofarm
    format: int = MODEL_FORMAT


def read_card(folder: Path) -> ModelCard:
    try:
        card = msgspec.json.decode((folder / CARD_FILE).read_bytes(), type=ModelCard)
    except (OSError, msgspec.DecodeError) as error:
        raise InputError(f"{folder / CARD_FILE} is not a readable model: {error}") from error
    if card.format != MODEL_FORMAT:
        raise InputError(
            f"{folder} has model format {card.format}; this evofarm reads {MODEL_FORMAT}"
        )
    return card


class Prediction(Record, frozen=True):
    file: str
    label: str
    probability: float


def write_model(
    folder: Path, architecture: Architecture, info: DatasetInfo, weights_file: Path
) -> None:
    """`weights_file` holds the network's float32 state dict as safetensors."""
    card = ModelCard(architecture, info, input_rule(info))
    folder.mkdir(parents=True, exist_ok=True)
    # Removed first and written last, the card never describes other or half-written weights.
    for name in (CARD_FILE, ONNX_FILE):
        (folder / name).unlink(missing_ok=True)
    with suppress(shutil.SameFileError):
        shutil.copyfile(weights_file, folder / WEIGHTS_FILE)
    (folder / CARD_FILE).write_bytes(msgspec.json.format(msgspec.json.encode(card)) + b"\n")
