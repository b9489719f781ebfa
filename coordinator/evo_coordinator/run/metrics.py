"""The coordinator's Prometheus metrics. A process has one run, so its labels are bounded."""

from collections.abc import Iterator
from typing import get_args

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from evo_coordinator.run.progress import Progress
from evo_shared.protocol.fault import HANDED_ON, FaultKind


class RunCollector(Collector):
    _progress: Progress | None = None  # none while the dataset is read

    def note(self, progress: Progress) -> None:
        self._progress = progress

    def collect(self) -> Iterator[Metric]:
        if (now := self._progress) is None:
            return
        running = len(now.running)
        gauge, counter = GaugeMetricFamily, CounterMetricFamily
        for family, name, meaning, value in (
            (gauge, "generation", "The generation being trained.", now.generation),
            (gauge, "best_error_ratio", "The lowest validation error.", now.best_error),
            (gauge, "queued_jobs", "Jobs that wait for a worker.", now.unfinished - running),
            (gauge, "running_jobs", "Jobs that a worker holds.", running),
            (gauge, "broker_up", "0 while Redis is away or refuses writes.", now.farm.broker_up),
            (counter, "finished_jobs", "Jobs that came to an outcome.", now.finished),
            (counter, "repeats_saved", "Candidates answered by the ledger.", now.repeats_saved),
        ):
            metric = family(f"evofarm_run_{name}", meaning, labels=["run"])
            if value is not None:
                metric.add_metric([now.run], value)
            yield metric
        retries = counter(
            "evofarm_run_retries", "Attempts without an outcome.", labels=["run", "cause"]
        )
        for kind in get_args(FaultKind):
            if kind not in HANDED_ON:
                retries.add_metric([now.run, kind], now.retries[kind])
        yield retries
