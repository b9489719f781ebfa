"""Sends a job's steps to the GPU in runs, each step finding its batch and rate there."""

from collections import deque
from functools import partial

import torch
from torch import Tensor, cuda

from evo_worker.engines.base import Step, train_on
from evo_worker.engines.cuda.graphs import Graphs
from evo_worker.engines.eager import EagerLearner
from evo_worker.training.resident import ResidentDataset
from evo_worker.training.scoring import finite_loss

RUN_STEPS = 32
RUNS_AHEAD = 2  # the GPU never runs dry, yet heartbeats and the clock follow its real progress


class QueuedStepper:
    """A graph replays on fixed addresses, so what a step reads is overwritten, never replaced."""

    def __init__(self, learner: EagerLearner, data: ResidentDataset, graphs: Graphs) -> None:
        self.learner, self._data, self._graphs = learner, data, graphs
        self._device = data.train.images.device
        zeros = partial(torch.zeros, device=self._device)
        architecture = learner.network().architecture
        self._batches = zeros(RUN_STEPS, architecture.batch_size, dtype=torch.int64)
        # A graph may freeze a constant rate, and the optimizers are quicker with a plain number.
        self._rates = None if architecture.schedule == "constant" else zeros(RUN_STEPS)
        self._cursor = zeros(1, dtype=torch.int64)
        self._total = zeros((), dtype=torch.float64)
        self._warps: Tensor | None = None
        self._run: list[Step] = []
        self._under_way: deque[cuda.Event] = deque()

    def begin_epoch(self, order: Tensor, warps: Tensor | None) -> None:
        self._order = order.to(self._device)
        if warps is not None:
            self._warps = (
                warps.to(self._device) if self._warps is None else self._warps.copy_(warps)
            )
        self._total.zero_()

    def add(self, step: Step) -> None:
        if self._run and (len(self._run) == RUN_STEPS or _kind(step) != _kind(self._run[0])):
            self._send()
        self._run.append(step)

    def end_epoch(self) -> float:
        self._send()
        self._under_way.pop().synchronize()  # which sleeps, where reading the loss would spin
        self._under_way.clear()
        return finite_loss(self._total)

    def _send(self) -> None:
        run, self._run = self._run, []
        first, count = run[0], len(run)
        images = self._order[first.start : first.start + count * first.images]
        self._batches[:count, : first.images] = images.view(count, -1)
        if self._rates is not None:
            self._rates[:count].copy_(torch.tensor([step.rate for step in run]), non_blocking=True)
        self._cursor.zero_()
        kind = _kind(first)
        step = partial(self._step, *kind)
        for _ in run:
            self._graphs.run(kind, step, self.learner.generator)
        self._under_way.append(done := cuda.Event(blocking=True))  # type: ignore[no-untyped-call]
        done.record()
        if len(self._under_way) > RUNS_AHEAD:
            self._under_way.popleft().synchronize()

    def _step(self, images: int, warped: bool) -> None:
        batch = self._batches.index_select(0, self._cursor)[0, :images]
        rate = 1.0 if self._rates is None else self._rates.index_select(0, self._cursor)[0]
        warps = self._warps if warped else None
        self._total.add_(train_on(self.learner, self._data, batch, warps, rate), alpha=images)
        self._cursor += 1


def _kind(step: Step) -> tuple[int, bool]:
    return step.images, step.warped
