"""Training by torch's autograd and optimizers, on any device."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn, optim

from evo_shared.architecture import OptimizerName
from evo_worker.network import Network, penalty_coefficients

# Fused where torch has it on both CPU and CUDA, and foreach elsewhere.
OPTIMIZERS: dict[OptimizerName, Callable[..., optim.Optimizer]] = {
    "sgd": partial(optim.SGD, fused=True),
    "momentum": partial(optim.SGD, momentum=0.9, fused=True),
    "nesterov": partial(optim.SGD, momentum=0.9, nesterov=True, fused=True),
    "adagrad": partial(optim.Adagrad, foreach=True),
    "adamax": partial(optim.Adamax, foreach=True),
    "adam": partial(optim.Adam, fused=True),
    "adadelta": partial(optim.Adadelta, foreach=True),
    "rmsprop": partial(optim.RMSprop, foreach=True),
    "adamw": partial(optim.AdamW, fused=True),
}
# These count their steps, or read the rate, on the host unless they are told of a capture.
_NEED_TELLING = ("adamax", "adam", "adadelta", "rmsprop", "adamw")


def penalise(weight: Tensor, l1: float, l2: float) -> None:
    """Add the penalties' gradient, which is known, so autograd is spared it."""
    assert weight.grad is not None
    if l1:
        weight.grad.add_(weight.detach().sign(), alpha=l1)
    if l2:
        weight.grad.add_(weight.detach(), alpha=2 * l2)


class EagerLearner:
    """A `capturable` one takes its rate as a tensor, and its step never waits for the device."""

    def __init__(
        self,
        network: Network,
        class_weights: Tensor,
        seed: int,
        bfloat16: bool = False,
        capturable: bool = False,
    ) -> None:
        device = class_weights.device
        self._network = network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.generator = network.generator = torch.Generator(device).manual_seed(seed)
        self._class_weights = class_weights
        self._autocast = partial(
            torch.autocast, device.type, torch.bfloat16, enabled=bfloat16, cache_enabled=False
        )
        self._penalised = [
            (weight, *penalty_coefficients(layer))
            for module, layer in zip(network.hidden, network.architecture.fc, strict=True)
            for weight in module.parameters()
            if weight.ndim > 1
        ]
        self._architecture = architecture = network.architecture
        told = {"capturable": capturable} if architecture.optimizer in _NEED_TELLING else {}
        self._optimizer = OPTIMIZERS[architecture.optimizer](
            network.parameters(), weight_decay=architecture.weight_decay, **told
        )
        # A graph's first step is taken outside it on purpose.
        self._optimizer._warned_capturable_if_run_uncaptured = True

    def step(self, images: Tensor, labels: Tensor, rate: Tensor | float = 1.0) -> Tensor:
        with self._autocast():
            logits = self._network.train()(images).float()
        loss = nn.functional.cross_entropy(logits, labels, self._class_weights)
        if smoothing := self._architecture.label_smoothing:
            # torch's own weighs the spread part by class too, which pulls all to the rarest.
            shares = self._class_weights[labels]
            loss = loss.lerp(-logits.log_softmax(1).mean(1) @ shares / shares.sum(), smoothing)
        self._optimizer.param_groups[0]["lr"] = rate * self._architecture.learning_rate
        self._optimizer.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        for penalised in self._penalised:
            penalise(*penalised)
        self._optimizer.step()
        return loss.detach()

    @torch.no_grad()
    def logits(self, images: Tensor) -> Tensor:
        with self._autocast():
            logits: Tensor = self._network.eval()(images)
        return logits

    def network(self) -> Network:
        network: Network = self._network
        return network
