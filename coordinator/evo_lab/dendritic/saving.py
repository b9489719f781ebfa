"""Writes a model and its drawing, and never over a file unless asked to."""

import os
from pathlib import Path

from evo_coordinator.report.page import write_page, write_text
from evo_lab.dendritic.model import NeuronModel
from evo_lab.dendritic.neuron import Numbers
from evo_lab.dendritic.rules import read_neurons
from evo_shared.errors import InputError


def require_free(path: Path, overwrite: bool) -> None:
    """Checked before training too, so that no result is lost to a wrong name."""
    if path.suffix.lower() != ".json":
        raise InputError(f"{path} does not end in .json, as a model's file does")
    for file in (path, path.with_suffix(".svg")):
        if file.is_dir() or (file.exists() and not overwrite):
            raise InputError(f"{file} exists; choose another name, or ask to overwrite it")
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise InputError(f"cannot write {path}: {folder} is not a folder that you may write to")


def save_model(model: NeuronModel, path: Path, overwrite: bool = False) -> Path:
    """Returns the drawing's path."""
    require_free(path, overwrite)
    write_text(path, model.to_json())
    drawing = path.with_suffix(".svg")
    values = {"neurons": read_neurons(model), "curve": _curve, "label": _label}
    write_page(drawing, "neurons.svg", values, package="evo_lab")
    return drawing


def _curve(gate: Numbers) -> str:
    """In a square of 1, with y running down."""
    return " ".join(f"{n / (len(gate) - 1):.2f},{1 - gate[n]:.2f}" for n in range(0, len(gate), 4))


def _label(text: str, width: int = 1000) -> str:
    """XML cannot hold control characters at all."""
    text = "".join(letter if letter.isprintable() else " " for letter in text)
    return text if len(text) <= width else text[: width - 1] + "\u2026"
