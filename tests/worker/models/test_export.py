import json
import sys

import numpy as np
import onnx
import onnxruntime
import pytest
from safetensors.torch import save

from benchmarks.onnx_alone import snippet_labels
from evo_shared.errors import EvofarmError
from evo_shared.model import Model, read_card, read_model
from evo_shared.protocol.dataset import DatasetInfo
from evo_worker.models import export
from evofarm.api import predict
from tests.worker.networks import batch, drawn_wide, seeded


def test_the_manuals_snippet_gives_the_labels_of_predict(model, tmp_path, capfd):
    (tmp_path / "model.onnx").write_bytes(export.to_onnx(read_model(model.folder)))
    assert capfd.readouterr() == ("", "")
    labels = snippet_labels(sys.executable, tmp_path / "model.onnx", model.files)
    assert len(labels) == 1000
    assert labels == [prediction.label for prediction in predict(model.folder, model.files)]

    onnx.checker.check_model(tmp_path / "model.onnx", full_check=True)
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    card, metadata = read_card(model.folder), session.get_modelmeta().custom_metadata_map
    assert tuple(json.loads(metadata["classes"])) == card.data.classes
    assert metadata["input_rule"] == card.input_rule
    assert session.get_outputs()[0].shape == ["batch", 10]
    pixels = np.zeros((33, *session.get_inputs()[0].shape[1:]), np.uint8)
    np.testing.assert_allclose(session.run(None, {"pixels": pixels})[0].sum(1), np.ones(33), 1e-5)


@pytest.mark.parametrize("model", ["grey dense"], indirect=True)
def test_a_wrong_translation_is_not_written(model, monkeypatch):
    def mistranslated(classifier):
        graph = traced(classifier)
        next(node for node in graph.graph.node if node.op_type == "Relu").op_type = "Neg"
        return graph

    traced = export._traced
    monkeypatch.setattr(export, "_traced", mistranslated)
    with pytest.raises(EvofarmError, match="nothing was exported"):
        export.to_onnx(read_model(model.folder))


@pytest.mark.parametrize("seed", range(6))
def test_networks_of_the_wide_space_export(seed):
    architecture, shape = drawn_wide(seed)
    network, channels = seeded(architecture, shape), shape.channels
    network(batch(8, shape)[0])  # so that the norms have statistics
    classes = tuple(map(str, range(shape.classes)))
    info = DatasetInfo(shape, classes, (100.0,) * channels, (50.0,) * channels, {})
    model = Model.of(architecture, info, save(network.state_dict()))
    onnx.checker.check_model(export.to_onnx(model), full_check=True)  # it was held to torch's
