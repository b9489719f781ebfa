"""Turn a stored model into one ONNX file that needs nothing of evofarm."""

import io
import json
import warnings

import msgspec
import onnx
import onnxruntime
import torch

from evo_shared.errors import EvofarmError
from evo_shared.model import Model
from evo_worker.memory import memory_errors
from evo_worker.models.predict import Classifier

INPUT, OUTPUT = "pixels", "probabilities"
OPSET = 17
TOLERANCE = 1e-3  # of a probability: two float32 runtimes add in different orders


@memory_errors()
def to_onnx(stored: Model) -> bytes:
    """The file's content, once onnxruntime has been seen to agree with torch."""
    classifier = Classifier(stored)
    card = classifier.card
    model = _traced(classifier)
    model.doc_string = f"{card.input_rule} The output has each class's probability."
    metadata = {
        "classes": json.dumps(card.data.classes),
        "input_rule": card.input_rule,
        "architecture": msgspec.json.encode(card.architecture).decode(),
    }
    onnx.helper.set_model_props(model, metadata)
    data: bytes = model.SerializeToString()
    _check(data, classifier)
    return data


def _noise(classifier: Classifier, count: int) -> torch.Tensor:
    """Pixels with the training images' mean and spread."""
    shape = classifier.card.data.shape
    size = count, shape.height, shape.width, shape.channels
    normal = torch.randn(size, generator=torch.Generator().manual_seed(0))
    return (normal * classifier.std + classifier.mean).clamp(0, 255).to(torch.uint8)


def _traced(classifier: Classifier) -> onnx.ModelProto:
    file = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            classifier,
            (_noise(classifier, 1),),
            file,  # type: ignore[arg-type]
            input_names=[INPUT],
            output_names=[OUTPUT],
            dynamic_axes={INPUT: {0: "batch"}, OUTPUT: {0: "batch"}},
            opset_version=OPSET,
            dynamo=False,  # the newer exporter unrolls nn.RNN, and takes seconds
        )
    return onnx.load_model_from_string(file.getvalue())


def _check(data: bytes, classifier: Classifier) -> None:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3  # errors only
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(data, options, providers=["CPUExecutionProvider"])
    for count in 1, 7:
        pixels = _noise(classifier, count)
        [found] = session.run([OUTPUT], {INPUT: pixels.numpy()})
        gap = (torch.from_numpy(found) - classifier(pixels)).abs().max().item()
        if not gap <= TOLERANCE:
            raise EvofarmError(
                f"nothing was exported: the ONNX model's probabilities are {gap:.2g} off torch's"
            )
