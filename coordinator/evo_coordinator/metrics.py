"""The coordinator's Prometheus metrics. A process has one run, so its labels are bounded."""

from collections.abc import Iterator
from typing import get_args

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from evo_coordinator.search.session import Session
from evo_shared.fault import HANDED_ON, FaultKind


class RunCollector(Collector):
    session: Session | None = None  # none while the dataset is read

    def collect(self) -> Iterator[Metric]:
        session = self.session
        if session is None:
            return
        dispatcher, farm = session.dispatcher, session.dispatcher.farm.state
        unfinished, running = len(dispatcher.unfinished), len(farm.running)
        gauge, counter = GaugeMetricFamily, CounterMetricFamily
        for family, name, meaning, value in (
            (gauge, "generation", "The generation being trained.", session.course.generation),
            (gauge, "best_error_ratio", "The lowest validation error.", session.best_error),
            (gauge, "queued_jobs", "Jobs that wait for a worker.", max(unfinished - running, 0)),
            (gauge, "running_jobs", "Jobs that a worker holds.", running),
            (gauge, "broker_up", "0 while Redis is away or refuses writes.", farm.broker_up),
            (counter, "finished_jobs", "Jobs that came to an outcome.", dispatcher.finished),
            (counter, "repeats_saved", "Candidates answered by the ledger.", session.repeats_saved),
        ):
            metric = family(f"evofarm_run_{name}", meaning, labels=["run"])
            if value is not None:
                metric.add_metric([session.name], value)
            yield metric
        retries = counter(
            "evofarm_run_retries", "Attempts without an outcome.", labels=["run", "cause"]
        )
        for kind in get_args(FaultKind):
            if kind not in HANDED_ON:
                retries.add_metric([session.name, kind], dispatcher.retries[kind])
        yield retries
