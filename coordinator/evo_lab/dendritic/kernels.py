"""The neuron's inner loops, compiled: a population's outputs, and one neuron's gradient.

Inputs come as (blocks, inputs, rows), so that a block stays in cache while every neuron reads it.
A neuron's parameters are (2, branches, inputs): the weights, then the thresholds.
"""

import math

import numpy as np
from numpy.typing import NDArray

from evo_shared.compiling import Function, compiled

Floats = NDArray[np.float32]
Constants = tuple[float, float, float]  # k, k_s and theta_s

_ONE = np.float32(1)
# Together these keep every product between 1e-38 and 1e38. Subnormal numbers are very slow.
_LARGEST_POWER, _LARGEST_DIVISOR, _NEGLIGIBLE = np.float32(40), np.float32(1e18), np.float32(1e-18)
_LOG2_E = math.log2(math.e)
_EXP2 = tuple(
    np.polynomial.Chebyshev.interpolate(np.exp2, 5, (-0.5, 0.5))
    .convert(kind=np.polynomial.Polynomial)
    .coef.astype(np.float32)
)


def _compiled(function: Function) -> Function:
    return compiled(function, error_model="numpy", fastmath={"contract", "reassoc", "nnan", "nsz"})


@_compiled
def _exp2(power: np.float32) -> np.float32:
    """Within 2e-7 of 2**power. Unlike the C library's function, it vectorises."""
    power = min(max(power, -_LARGEST_POWER), _LARGEST_POWER)
    whole = np.rint(power)
    x = power - whole
    a, b, c, d, e, f = _EXP2
    scale = np.int32((np.int32(whole) + 127) << 23).view(np.float32)
    return np.float32(scale * (a + x * (b + x * (c + x * (d + x * (e + x * f))))))


@_compiled
def _forward(
    block: Floats, neuron: Floats, constants: Constants, divisors: Floats, out: Floats
) -> None:
    """A synapse is 1 / (1 + e^-z), so a branch needs one division: `divisors` gets 1 / Z."""
    synapse, soma = np.float32(constants[0] * _LOG2_E), np.float32(constants[1] * _LOG2_E)
    soma_threshold, rows = np.float32(constants[2]), len(out)
    for row in range(rows):
        out[row] = 0
    for j in range(len(divisors)):
        for row in range(rows):
            divisors[j, row] = 1
        for i in range(len(block)):
            weight, threshold = synapse * neuron[0, j, i], synapse * neuron[1, j, i]
            for row in range(rows):
                odds = _exp2(threshold - weight * block[i, row])  # Eq. 1
                divisors[j, row] = min(divisors[j, row] * (_ONE + odds), _LARGEST_DIVISOR)  # Eq. 3
        for row in range(rows):
            out[row] += _ONE / divisors[j, row]  # Eq. 4
    for row in range(rows):
        out[row] = _ONE / (_ONE + _exp2(soma * (soma_threshold - out[row])))  # Eq. 5


@_compiled
def squared_errors(
    blocks: Floats,
    targets: Floats,
    shares: Floats,
    neurons: Floats,
    constants: Constants,
    divisors: Floats,
    out: Floats,
    losses: NDArray[np.float64],
) -> None:
    """Add each neuron's squared errors, weighted by the rows' shares, to its loss (Eq. 13)."""
    for b in range(len(blocks)):
        for n in range(len(neurons)):
            _forward(blocks[b], neurons[n], constants, divisors, out)
            loss = np.float32(0)
            for row in range(len(out)):
                error = out[row] - targets[b, row]
                loss += shares[b, row] * error * error
            losses[n] += loss


@_compiled
def add_gradient(
    blocks: Floats,
    targets: Floats,
    shares: Floats,
    neuron: Floats,
    constants: Constants,
    divisors: Floats,
    out: Floats,
    gradient: NDArray[np.float64],
) -> float:
    """Back-propagate the loss of `squared_errors`, and return that loss."""
    synapse, rows, total = np.float32(constants[0] * _LOG2_E), len(out), 0.0
    factor = 2 * constants[0] * constants[1]
    for b in range(len(blocks)):
        block, loss = blocks[b], np.float32(0)
        _forward(block, neuron, constants, divisors, out)
        for row in range(rows):
            error = out[row] - targets[b, row]
            loss += shares[b, row] * error * error
            out[row] *= shares[b, row] * error * (_ONE - out[row])
        total += float(loss)
        for j in range(len(divisors)):
            for row in range(rows):
                matters = abs(out[row]) > _NEGLIGIBLE * divisors[j, row]
                divisors[j, row] = (out[row] if matters else np.float32(0)) / divisors[j, row]
            for i in range(len(block)):
                weight, threshold = synapse * neuron[0, j, i], synapse * neuron[1, j, i]
                by_weight = by_threshold = np.float32(0)
                for row in range(rows):
                    odds = _exp2(threshold - weight * block[i, row])
                    slope = divisors[j, row] * odds / (_ONE + odds)
                    by_weight += slope * block[i, row]
                    by_threshold -= slope
                gradient[0, j, i] += factor * by_weight
                gradient[1, j, i] += factor * by_threshold
    return total
