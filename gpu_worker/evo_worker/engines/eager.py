"""Training by torch's autograd and optimizers, on any device."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn, optim

from evo_shared.protocol.architecture import OptimizerName
from evo_worker.engines.mixed_precision import MixedPrecision, gradients
from evo_worker.models.cnn import Network, penalty_coefficients


def _adagrad(parameters: Iterable[Tensor], **options: Any) -> optim.Optimizer:
    """torch 2.11 fuses it on a CPU alone."""
    parameters = list(parameters)
    fused = torch.__version__ >= "2.14" or parameters[0].is_cpu
    return optim.Adagrad(parameters, fused=fused, foreach=not fused, **options)


def _fused_rmsprop(parameters: Iterable[Tensor], **options: Any) -> optim.Optimizer:
    """RMSprop has no fused kernel, but it is Adam without momentum and bias correction."""
    adam = optim.Adam(parameters, betas=(0.0, 0.99), fused=True, **options)
    for parameter in adam.param_groups[0]["params"]:
        adam.state[parameter] = {
            "step": parameter.new_full((), 1e6),  # so late that the correction is 1
            "exp_avg": torch.zeros_like(parameter),
            "exp_avg_sq": torch.zeros_like(parameter),
        }
    return adam


# Fused where torch can, and foreach elsewhere.
OPTIMIZERS: dict[OptimizerName, Callable[..., optim.Optimizer]] = {
    "sgd": partial(optim.SGD, fused=True),
    "momentum": partial(optim.SGD, momentum=0.9, fused=True),
    "nesterov": partial(optim.SGD, momentum=0.9, nesterov=True, fused=True),
    "adagrad": _adagrad,
    "adamax": partial(optim.Adamax, foreach=True),
    "adam": partial(optim.Adam, fused=True),
    "adadelta": partial(optim.Adadelta, foreach=True),
    "rmsprop": _fused_rmsprop,
    "adamw": partial(optim.AdamW, fused=True),
}
# These count their steps, or read the rate, on the host unless they are told of a capture.
_NEED_TELLING = ("adamax", "adam", "adadelta", "rmsprop", "adamw")


@torch.no_grad()
def penalise(weights: list[Tensor], l1: float, l2: float) -> None:
    """Add the penalties' gradient, which is known, so autograd is spared it."""
    if l1:
        torch._foreach_add_(gradients(weights), torch._foreach_sign(weights), alpha=l1)
    if l2:
        torch._foreach_add_(gradients(weights), weights, alpha=2 * l2)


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
        self._one = class_weights.new_ones(())  # or each backward pass would fill its own
        self._precision = MixedPrecision(network, bfloat16)
        self._architecture = architecture = network.architecture
        self._penalised: dict[tuple[float, float], list[Tensor]] = {}  # by their coefficients
        for module, layer in zip(network.hidden, architecture.fc, strict=True):
            matrices = [weight for weight in module.parameters() if weight.ndim > 1]
            self._penalised.setdefault(penalty_coefficients(layer), []).extend(matrices)
        told = {"capturable": capturable} if architecture.optimizer in _NEED_TELLING else {}
        self._optimizer = OPTIMIZERS[architecture.optimizer](
            self._precision.parameters, weight_decay=architecture.weight_decay, **told
        )
        # A graph's first step is taken outside it on purpose.
        self._optimizer._warned_capturable_if_run_uncaptured = True

    def step(self, images: Tensor, labels: Tensor, rate: Tensor | float = 1.0) -> Tensor:
        self._network.train()
        logits = self._precision.forward(images)
        loss = nn.functional.cross_entropy(logits, labels, self._class_weights)
        if smoothing := self._architecture.label_smoothing:
            # torch's own weighs the spread part by class too, which pulls all to the rarest.
            shares = self._class_weights[labels]
            loss = loss.lerp(-logits.log_softmax(1).mean(1) @ shares / shares.sum(), smoothing)
        self._optimizer.param_groups[0]["lr"] = rate * self._architecture.learning_rate
        self._precision.backward(loss, self._one)
        for coefficients, weights in self._penalised.items():
            penalise(weights, *coefficients)
        self._optimizer.step()
        self._precision.refresh()
        return loss.detach()

    @torch.no_grad()
    def logits(self, images: Tensor) -> Tensor:
        self._network.eval()
        return self._precision.forward(images)

    def network(self) -> Network:
        network: Network = self._network
        return network
