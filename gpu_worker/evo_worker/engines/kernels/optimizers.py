"""The penalties' gradient and torch's update rules, at their defaults, in one pass over memory."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy import float32 as f32

from evo_shared.protocol.architecture import OptimizerName
from evo_worker.engines.kernels.jit import Floats, helper, kernel, zeros

Penalty = tuple[f32, f32]  # the loss's coefficients of |w| and of w squared
NO_PENALTY = (f32(0), f32(0))


@helper
def _penalised(gradient: f32, weight: f32, penalty: Penalty) -> f32:
    l1, l2 = penalty
    signed = l1 if weight > 0 else -l1 if weight < 0 else f32(0)
    return gradient + signed + (l2 + l2) * weight


# Each rule takes weights, gradients, two states, the penalty, the rate and the step's number.


@kernel
def _sgd(w: Floats, dw: Floats, _a: Floats, _b: Floats, p: Penalty, lr: float, _t: int) -> None:
    for i in range(len(w)):
        w[i] -= f32(lr) * _penalised(dw[i], w[i], p)


@kernel
def _momentum(w: Floats, dw: Floats, m: Floats, _b: Floats, p: Penalty, lr: float, _t: int) -> None:
    for i in range(len(w)):
        m[i] = velocity = f32(0.9) * m[i] + _penalised(dw[i], w[i], p)
        w[i] -= f32(lr) * velocity


@kernel
def _nesterov(w: Floats, dw: Floats, m: Floats, _b: Floats, p: Penalty, lr: float, _t: int) -> None:
    for i in range(len(w)):
        g = _penalised(dw[i], w[i], p)
        m[i] = velocity = f32(0.9) * m[i] + g
        w[i] -= f32(lr) * (g + f32(0.9) * velocity)


@kernel
def _adagrad(w: Floats, dw: Floats, v: Floats, _b: Floats, p: Penalty, lr: float, _t: int) -> None:
    for i in range(len(w)):
        g = _penalised(dw[i], w[i], p)
        v[i] = square = v[i] + g * g
        w[i] -= f32(lr) * g / (np.sqrt(square) + f32(1e-10))


@kernel
def _adamax(w: Floats, dw: Floats, m: Floats, u: Floats, p: Penalty, lr: float, t: int) -> None:
    rate = f32(lr / (1 - 0.9**t))
    for i in range(len(w)):
        g = _penalised(dw[i], w[i], p)
        m[i] = mean = m[i] + f32(0.1) * (g - m[i])
        u[i] = norm = max(f32(0.999) * u[i], abs(g) + f32(1e-8))
        w[i] -= rate * mean / norm


@kernel
def _adam(w: Floats, dw: Floats, m: Floats, v: Floats, p: Penalty, lr: float, t: int) -> None:
    rate, correction = f32(lr / (1 - 0.9**t)), f32((1 - 0.999**t) ** -0.5)
    for i in range(len(w)):
        g = _penalised(dw[i], w[i], p)
        m[i] = mean = m[i] + f32(0.1) * (g - m[i])
        v[i] = square = f32(0.999) * v[i] + f32(0.001) * g * g
        w[i] -= rate * mean / (np.sqrt(square) * correction + f32(1e-8))


@kernel
def _adadelta(w: Floats, dw: Floats, v: Floats, u: Floats, p: Penalty, lr: float, _t: int) -> None:
    for i in range(len(w)):
        g = _penalised(dw[i], w[i], p)
        v[i] = square = f32(0.9) * v[i] + f32(0.1) * g * g
        delta = np.sqrt((u[i] + f32(1e-6)) / (square + f32(1e-6))) * g
        u[i] = f32(0.9) * u[i] + f32(0.1) * delta * delta
        w[i] -= f32(lr) * delta


@kernel
def _rmsprop(w: Floats, dw: Floats, v: Floats, _b: Floats, p: Penalty, lr: float, _t: int) -> None:
    for i in range(len(w)):
        g = _penalised(dw[i], w[i], p)
        v[i] = square = f32(0.99) * v[i] + f32(0.01) * g * g
        w[i] -= f32(lr) * g / (np.sqrt(square) + f32(1e-8))


# Each rule, and how many states it keeps for a weight.
RULES: dict[OptimizerName, tuple[Callable[..., None], int]] = {
    "sgd": (_sgd, 0),
    "momentum": (_momentum, 1),
    "nesterov": (_nesterov, 1),
    "adagrad": (_adagrad, 1),
    "adamax": (_adamax, 2),
    "adam": (_adam, 2),
    "adadelta": (_adadelta, 2),
    "rmsprop": (_rmsprop, 1),
    "adamw": (_adam, 2),
}


@dataclass
class Optimizer:
    name: OptimizerName
    learning_rate: float
    weight_decay: float = 0.0
    step: int = 0


class Parameter:
    """A contiguous array that is trained in place."""

    def __init__(self, values: Floats, optimizer: Optimizer, penalty: Penalty = NO_PENALTY) -> None:
        self.values = values
        self._flat = values.reshape(-1, copy=False)
        self._optimizer, self._penalty = optimizer, penalty
        self._rule, states = RULES[optimizer.name]
        self._first, self._second = (zeros(values.size * (i < states)) for i in range(2))

    def update(self, gradient: Floats, start: int = 0) -> None:
        """Step the values from `start` on, as many as the gradient has."""
        part = slice(start, start + gradient.size)
        if self._optimizer.weight_decay:
            self._flat[part] *= 1 - self._optimizer.learning_rate * self._optimizer.weight_decay
        self._rule(
            self._flat[part],
            gradient.ravel(),
            self._first[part],
            self._second[part],
            self._penalty,
            self._optimizer.learning_rate,
            self._optimizer.step,
        )
