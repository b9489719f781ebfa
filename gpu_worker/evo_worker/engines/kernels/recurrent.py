"""RNN and LSTM layers, whose first step needs no product because the state starts at zero.

Over a single step, the hidden-to-hidden weights and the forget gate do nothing, and are left out.
"""

import numpy as np
from numpy import float32 as f32
from torch import nn

from evo_worker.engines.kernels.dense import Matrix
from evo_worker.engines.kernels.jit import Floats, empty, kernel, zeros
from evo_worker.engines.kernels.optimizers import Optimizer, Parameter, Penalty


class _TanhCell:
    def __init__(self, sums: Floats, units: int) -> None:
        self.hidden = self._sums = sums

    def forward(self, step: int) -> None:
        np.tanh(self._sums[step], out=self.hidden[step])

    def backward(self, step: int, dh: Floats, dsums: Floats) -> None:
        np.multiply(dh, 1 - np.square(self.hidden[step]), out=dsums)


class _LstmCell:
    """Gates come in the order candidate, input, output, forget."""

    def __init__(self, sums: Floats, units: int) -> None:
        steps, count, width = sums.shape
        self._gates = sums.reshape(steps, count, width // units, units)
        self.hidden, self._cells, self._squashed = empty(3, steps, count, units)
        self._dcell = zeros(count, units)
        # sigmoid(x) is tanh(x / 2) / 2 + 1 / 2, so one tanh serves every gate.
        self._scale = np.full(self._gates.shape[2:], 0.5, f32)
        self._scale[0] = 1

    def forward(self, step: int) -> None:
        gates, cell = self._gates[step], self._cells[step]
        gates *= self._scale
        np.tanh(gates, out=gates)
        _lstm_cell(gates, self._cells[step - 1], step > 0, cell)
        np.tanh(cell, out=self._squashed[step])
        np.multiply(gates[:, 2], self._squashed[step], out=self.hidden[step])

    def backward(self, step: int, dh: Floats, dsums: Floats) -> None:
        gates, before = self._gates[step], self._cells[step - 1]
        dgates = dsums.reshape(gates.shape)
        _lstm_backward(gates, before, step > 0, self._squashed[step], dh, self._dcell, dgates)


@kernel
def _lstm_cell(gates: Floats, before: Floats, remembers: bool, cell: Floats) -> None:
    count, kinds, units = gates.shape
    for n in range(count):
        for gate in range(1, kinds):
            for u in range(units):
                gates[n, gate, u] = f32(0.5) * gates[n, gate, u] + f32(0.5)
        for u in range(units):
            cell[n, u] = gates[n, 0, u] * gates[n, 1, u]
        for u in range(units if remembers else 0):
            cell[n, u] += gates[n, 3, u] * before[n, u]


@kernel
def _lstm_backward(
    gates: Floats,
    before: Floats,
    remembers: bool,
    squashed: Floats,
    dh: Floats,
    dcell: Floats,
    dgates: Floats,
) -> None:
    count, kinds, units = gates.shape
    one = f32(1)
    for n in range(count):
        for u in range(units):
            output, tanh = gates[n, 2, u], squashed[n, u]
            dcell[n, u] += dh[n, u] * output * (one - tanh * tanh)
            dgates[n, 2, u] = dh[n, u] * tanh * output * (one - output)
        for u in range(units):
            candidate, admit, dc = gates[n, 0, u], gates[n, 1, u], dcell[n, u]
            dgates[n, 0, u] = dc * admit * (one - candidate * candidate)
            dgates[n, 1, u] = dc * candidate * admit * (one - admit)
        for u in range(units if kinds == 4 else 0):
            forget, dc = gates[n, 3, u], dcell[n, u]
            dgates[n, 3, u] = dc * before[n, u] * forget * (one - forget) if remembers else f32(0)
            dcell[n, u] = dc * forget


class Recurrent:
    """Takes count, steps and features; gives every step's output, or the last one's alone."""

    def __init__(
        self,
        module: nn.RNNBase,
        steps: int,
        last_only: bool,
        optimizer: Optimizer,
        penalty: Penalty,
        bfloat16: bool,
    ) -> None:
        self._steps, self._units, self._last_only = steps, module.hidden_size, last_only
        lstm = isinstance(module, nn.LSTM)
        self._new_cell = _LstmCell if lstm else _TanhCell
        gates = [0] if not lstm else [2, 0, 3, 1] if steps > 1 else [2, 0, 3]
        self._rows = (np.array(gates)[:, None] * self._units + np.arange(self._units)).ravel()
        self._stored = [parameter.detach().numpy() for parameter in module.parameters()]
        w_input, w_hidden, *biases = self._stored
        self._input = Matrix(w_input[self._rows], optimizer, penalty, bfloat16)
        self._hidden = (
            Matrix(w_hidden[self._rows], optimizer, penalty, bfloat16) if steps > 1 else None
        )
        self._biases = [Parameter(bias[self._rows], optimizer) for bias in biases]

    def forward(self, x: Floats, training: bool) -> Floats:
        count, self._shape = len(x), x.shape
        self._x = _swapped(x.reshape(count, self._steps, -1)).reshape(self._steps * count, -1)
        sums = self._input.forward(self._x).reshape(self._steps, count, -1)
        sums += self._biases[0].values + self._biases[1].values
        self._cell = cell = self._new_cell(sums, self._units)
        for step in range(self._steps):
            if step and self._hidden:
                sums[step] += self._hidden.forward(cell.hidden[step - 1])
            cell.forward(step)
        return cell.hidden[-1] if self._last_only else _swapped(cell.hidden)

    def backward(self, dy: Floats) -> Floats:
        count = len(dy)
        dsums = empty(self._steps, count, len(self._rows))
        dh = dy if self._last_only else np.ascontiguousarray(dy[:, -1])
        for step in reversed(range(self._steps)):
            self._cell.backward(step, dh, dsums[step])
            if step and self._hidden:
                dh = self._hidden.backward(dsums[step])
                if not self._last_only:
                    dh += dy[:, step - 1]
        dsums = dsums.reshape(self._steps * count, -1)
        dx = self._input.backward(dsums)
        self._input.learn(self._x, dsums)
        if self._hidden:
            self._hidden.learn(self._cell.hidden[:-1].reshape(-1, self._units), dsums[count:])
        dbias = dsums.sum(0)
        for bias in self._biases:
            bias.update(dbias)
        return _swapped(dx.reshape(self._steps, count, -1)).reshape(self._shape)

    def store(self) -> None:
        parts = (self._input, self._hidden, *self._biases)
        for stored, part in zip(self._stored, parts, strict=True):
            if part:
                stored[self._rows] = part.values


def _swapped(array: Floats) -> Floats:
    return np.ascontiguousarray(array.swapaxes(0, 1))
