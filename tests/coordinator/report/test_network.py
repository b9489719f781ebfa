import pytest
import torch

from evo_shared.protocol.description import Shape
from evo_worker.models.cnn import Network
from tests.coordinator.report.runs import random_networks


@pytest.mark.parametrize("shape", [Shape(28, 28, 1, 10), Shape(90, 7, 3, 2)], ids=str)
def test_the_drawing_has_the_real_networks_sizes(shape):
    for architecture in random_networks(25):
        with torch.device("meta"):
            network = Network(architecture, shape)
        convolutions = [m for m in network.features if isinstance(m, torch.nn.Conv2d)]
        pools = [m for m in network.features if isinstance(m, torch.nn.MaxPool2d)]
        _, *drawn = architecture.describe_layers(shape)
        assert [stage.parameters for stage in drawn] == [
            sum(weight.numel() for weight in layer.parameters())
            for layer in (*convolutions, *network.hidden, network.output)
        ]
        image = torch.zeros(1, shape.height, shape.width)
        for stage, convolution, pool in zip(drawn, convolutions, pools, strict=False):
            image = pool(image)
            assert stage.output == (*image.shape[1:], convolution.out_channels)
