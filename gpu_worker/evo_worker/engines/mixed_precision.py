"""bfloat16 training with float32 master weights.

Autocast would cast each weight and each gradient by itself, in every step. Here the weights lie in
one flat buffer, so one kernel casts them all, and the optimizer sees one tensor.
"""

from collections.abc import Iterable
from typing import cast

import torch
from torch import Tensor, nn
from torch.func import functional_call

from evo_worker.models.cnn import Network

_ALIGNMENT = 128  # values; cuDNN and cuBLAS keep their best kernels for aligned addresses


def gradients(weights: Iterable[Tensor]) -> list[Tensor]:
    return [cast(Tensor, weight.grad) for weight in weights]


class MixedPrecision:
    """Convolutions and dense hidden layers get bfloat16 copies. Without `bfloat16`, none does."""

    def __init__(self, network: Network, bfloat16: bool) -> None:
        self._network = network
        self._masters: dict[str, Tensor] = {
            name: weight
            for place, module in network.named_modules()
            if bfloat16 and isinstance(module, nn.Conv2d | nn.Linear) and place != "output"
            for name, weight in module.named_parameters(place)
        }
        # cuDNN wants a recurrent layer's weights in a buffer of their own.
        self._others = [w for name, w in network.named_parameters() if name not in self._masters]
        sizes = [-(-w.numel() // _ALIGNMENT) * _ALIGNMENT for w in self._masters.values()]
        self._flat = network.output.weight.new_zeros(sum(sizes))
        self._flat.grad, self._flat_copy = torch.zeros_like(self._flat), self._flat.bfloat16()
        self._copies: dict[str, Tensor] = {}
        offset = 0
        for (name, weight), size in zip(self._masters.items(), sizes, strict=True):
            layout = weight.shape, weight.stride(), offset
            weight.data = self._flat.as_strided(*layout).copy_(weight.data)
            weight.grad = self._flat.grad.as_strided(*layout)
            self._copies[name] = self._flat_copy.as_strided(*layout).detach().requires_grad_()
            offset += size
        self.parameters: list[Tensor] = [*[self._flat] * bfloat16, *self._others]  # to be optimized
        self.refresh()

    def forward(self, images: Tensor) -> Tensor:
        logits: Tensor = functional_call(self._network, self._copies, images)
        return logits

    def backward(self, loss: Tensor, one: Tensor) -> None:
        """Give every float32 weight its gradient, in place of the last one."""
        for weight in self._others:
            weight.grad = None
        loss.backward(one)  # type: ignore[no-untyped-call]
        if self._copies:
            torch._foreach_copy_(
                gradients(self._masters.values()), gradients(self._copies.values())
            )
            for copy in self._copies.values():
                copy.grad = None

    def refresh(self) -> None:
        """Call this after each update."""
        self._flat_copy.copy_(self._flat)
