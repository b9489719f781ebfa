"""The one definition of an evolved CNN, for training, export and prediction."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn

from evo_shared.protocol.architecture import Architecture, ConvLayer, HiddenLayer
from evo_shared.protocol.description import Shape

PENALTY = 1e-4  # the weight of the L1 and L2 terms in the loss
NORM_MOMENTUM = 0.2  # twice torch's, so that the statistics keep up in a short training
_HIDDEN: dict[str, Callable[[int, int], nn.Module]] = {
    "dense": nn.Linear,
    "rnn": partial(nn.RNN, batch_first=True),
    "lstm": partial(nn.LSTM, batch_first=True),
    "gru": partial(nn.GRU, batch_first=True),
}


def penalty_coefficients(layer: HiddenLayer) -> tuple[float, float]:
    """The loss's coefficients of |w| and of w squared, for a layer's weights, not its biases."""
    return PENALTY * ("l1" in layer.regularization), PENALTY * ("l2" in layer.regularization)


class SameConv2d(nn.Conv2d):
    """`padding="same"`, spelled out, because torch warns of it for even kernels."""

    def __init__(self, channels: int, filters: int, kernel: int, bias: bool) -> None:
        super().__init__(channels, filters, kernel, padding=(kernel - 1) // 2, bias=bias)

    def forward(self, input: Tensor) -> Tensor:
        input, even = input.to(self.weight.dtype), self.kernel_size[0] % 2 == 0
        return super().forward(nn.functional.pad(input, (0, 1, 0, 1)) if even else input)


class Residual(nn.Sequential):
    def forward(self, input: Tensor) -> Tensor:
        change: Tensor = super().forward(input)  # type: ignore[no-untyped-call]
        return input + change


def _conv_modules(conv: ConvLayer, channels: int, window: tuple[int, int]) -> list[nn.Module]:
    modules: list[nn.Module] = [SameConv2d(channels, conv.filters, conv.kernel, not conv.norm)]
    # Stored weights are named by their module's place, so even a pool of 1 keeps one.
    modules.append(nn.MaxPool2d(window) if window != (1, 1) else nn.Identity())
    if conv.norm:
        modules.append(nn.BatchNorm2d(conv.filters, momentum=NORM_MOMENTUM))
    if conv.activation == "relu":  # it commutes with the pool, and has less to do after it
        modules.append(nn.ReLU())
    return [Residual(*modules)] if conv.residual else modules


class Network(nn.Module):
    """Same-padded convolutions, pools clamped to the map, map rows as time steps."""

    def __init__(self, architecture: Architecture, shape: Shape) -> None:
        super().__init__()
        self.architecture, self.shape = architecture, shape
        self.generator: torch.Generator | None = None  # of the dropout masks
        sizes = iter(architecture.sized(shape))
        self.features, self.hidden = nn.Sequential(), nn.ModuleList()
        for conv, size in zip(architecture.conv, sizes, strict=False):
            self.features.extend(_conv_modules(conv, size.inputs, size.window))
        for layer, size in zip(architecture.fc, sizes, strict=False):
            self.hidden.append(_HIDDEN[layer.kind](size.inputs, layer.units))
        self.output = nn.Linear(next(sizes).inputs, shape.classes)

    @classmethod
    def seeded(
        cls, architecture: Architecture, shape: Shape, generator: torch.Generator
    ) -> "Network":
        """A network with torch's usual first weights, drawn from this CPU generator alone."""
        with torch.device("meta"):
            network = cls(architecture, shape)
        state: dict[str, Tensor] = {}
        for name, weight in network.named_parameters():
            place = name.rpartition(".")[0]
            layer = network.get_submodule(place)
            if isinstance(layer, nn.BatchNorm2d):
                state |= nn.BatchNorm2d(layer.num_features).state_dict(prefix=f"{place}.")
                continue
            if isinstance(layer, nn.RNNBase):
                bound = layer.hidden_size**-0.5
            else:
                bound = layer.get_parameter("weight").shape[1:].numel() ** -0.5
            state[name] = torch.empty(weight.shape).uniform_(-bound, bound, generator=generator)
        network.load_state_dict(state, assign=True)
        return network

    def forward(self, images: Tensor) -> Tensor:
        """The logits of normalised images, given as count, channels, height, width.

        Convolutions and dense hidden layers compute in their weights' type, the rest in float32.
        """
        x = self.features(images).permute(0, 2, 3, 1)
        x = x.mean((1, 2))[:, None] if self.architecture.global_pool else x.flatten(2)
        for module, layer in zip(self.hidden, self.architecture.fc, strict=True):
            if isinstance(module, nn.Linear):
                x = module(x.flatten(1).to(module.weight.dtype))[:, None]
            else:
                x = module(x.float())[0]
            if module is self.hidden[-1]:
                x = x[:, -1] if x.shape[1] > 1 else x  # indexing costs a fill and a copy backwards
            if layer.activation == "relu":
                x = x.relu()
            if self.training and layer.dropout:
                keep = 1 - layer.dropout
                x = x * torch.empty_like(x).bernoulli_(keep, generator=self.generator).div_(keep)
        logits: Tensor = self.output(x.flatten(1).float())
        return logits
