"""A stored model: a folder with the weights and a JSON description."""

import hashlib
import shutil
from pathlib import Path
from typing import NamedTuple

import msgspec

from evo_shared.errors import DamagedFileError, InputError
from evo_shared.files import remove_drafts, replacing, write_files
from evo_shared.images import input_rule
from evo_shared.protocol.dataset import DatasetInfo
from evo_shared.protocol.job import ModelDescription
from evo_shared.record import Record

MODEL_FORMAT = 1
CARD_FILE, WEIGHTS_FILE, ONNX_FILE = "model.json", "model.safetensors", "model.onnx"


class ModelCard(Record, frozen=True):
    architecture: ModelDescription
    data: DatasetInfo
    input_rule: str  # in words, for whoever deploys the model without evofarm
    format: int = MODEL_FORMAT
    sha256: str | None = None  # of the weights file; evofarm 0.2 stored none


class _AnyCard(msgspec.Struct):
    """All that every format has in common."""

    format: int = MODEL_FORMAT


class Prediction(Record, frozen=True):
    file: str
    label: str
    probability: float


class Model(NamedTuple):
    """It is held in memory, so nothing that befalls its files changes a prediction."""

    card: ModelCard
    weights: bytes  # the network's float32 state dict as safetensors

    @classmethod
    def of(cls, architecture: ModelDescription, info: DatasetInfo, weights: bytes) -> "Model":
        return cls(ModelCard(architecture, info, input_rule(info), sha256=sha256(weights)), weights)

    def files(self, onnx: bytes | None) -> dict[str, bytes]:
        """The card comes last, since it makes a folder a model."""
        card = msgspec.json.format(msgspec.json.encode(self.card)) + b"\n"
        return {WEIGHTS_FILE: self.weights, **({ONNX_FILE: onnx} if onnx else {}), CARD_FILE: card}


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def read_card(folder: Path) -> ModelCard:
    text = _read(folder / CARD_FILE)
    try:
        if (found := msgspec.json.decode(text, type=_AnyCard).format) > MODEL_FORMAT:
            raise InputError(
                f"{folder} has model format {found}, which is newer than this evofarm's "
                f"format {MODEL_FORMAT}; upgrade evofarm"
            )
        return msgspec.json.decode(text, type=ModelCard)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise DamagedFileError(f"{folder / CARD_FILE} is not a readable model: {error}") from error


def read_weights(path: Path, digest: str | None) -> bytes:
    """Without a digest, only the file's structure and length can be checked."""
    weights = _read(path)
    if digest is None:
        from safetensors import SafetensorError, deserialize

        try:
            deserialize(weights)  # type: ignore[no-untyped-call]
        except SafetensorError as error:
            raise DamagedFileError(f"{path} is damaged: {error}") from error
    elif sha256(weights) != digest:
        raise DamagedFileError(f"{path} is damaged: its SHA-256 is not the recorded one")
    return weights


def read_model(folder: Path) -> Model:
    """If the folder is replaced meanwhile, this starts again."""
    while True:
        card = read_card(folder)
        try:
            weights = read_weights(folder / WEIGHTS_FILE, card.sha256)
        except DamagedFileError:
            if read_card(folder) == card:
                raise
        else:
            if read_card(folder) == card:
                return Model(card, weights)


def write_model(folder: Path, model: Model, onnx: bytes | None = None) -> None:
    """Replace the folder's model at once. Other files that the user keeps there stay."""
    folder = folder.resolve()
    remove_drafts(folder)
    with replacing(folder) as draft:
        if folder.exists():
            ours = shutil.ignore_patterns(CARD_FILE, WEIGHTS_FILE, ONNX_FILE, ".*.partial-*")
            shutil.copytree(folder, draft, symlinks=True, ignore=ours)
        draft.mkdir(exist_ok=True)
        for name, content in model.files(onnx).items():
            (draft / name).write_bytes(content)
        read_model(draft)


def export_model(folder: Path, model: Model, onnx: bytes) -> None:
    """Nothing is lost by it. Equal files, which an earlier try left, are no obstacle."""
    files = model.files(onnx)
    for name, content in files.items():
        if (folder / name).exists() and _read(folder / name) != content:
            raise InputError(f"{folder / name} exists, with other content; choose another --out")
    write_files(folder, files)


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except FileNotFoundError as error:
        raise DamagedFileError(f"{path} is missing") from error
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
