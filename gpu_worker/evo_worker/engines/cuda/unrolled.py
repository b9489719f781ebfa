"""Recurrent layers in true float32, while other threads train theirs with TF32.

cuDNN's precision is one setting for the whole process. torch's single cells do not use cuDNN.
"""

from copy import copy

import torch
from torch import Tensor, nn

from evo_worker.models.cnn import Network


class _Unrolled(nn.Module):
    def __init__(self, layer: nn.RNNBase) -> None:
        super().__init__()
        self.layer = layer

    def forward(self, x: Tensor) -> tuple[Tensor]:
        weights = list(self.layer.parameters())
        hidden = state = x.new_zeros(len(x), self.layer.hidden_size)
        outputs = []
        for step in x.unbind(1):
            if isinstance(self.layer, nn.LSTM):
                hidden, state = torch.lstm_cell(step, (hidden, state), *weights)
            else:
                cell = torch.gru_cell if isinstance(self.layer, nn.GRU) else torch.rnn_tanh_cell
                hidden = cell(step, hidden, *weights)
            outputs.append(hidden)
        return (torch.stack(outputs, 1),)


def unrolled(network: Network) -> Network:
    """A network that shares these weights."""
    twin = copy(network)
    twin._modules = dict(network._modules)
    twin.hidden = nn.ModuleList(
        _Unrolled(layer) if isinstance(layer, nn.RNNBase) else layer for layer in network.hidden
    )
    return twin
