"""Serves Prometheus metrics over HTTP."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import prometheus_client as prometheus
from prometheus_client.registry import Collector

from evo_shared.errors import InputError


@contextmanager
def serve_metrics(
    collectors: Sequence[Collector], host: str, ports: Sequence[int]
) -> Iterator[int]:
    """Listen on the first free port of `ports`, and yield it."""
    prometheus.disable_created_metrics()  # type: ignore[no-untyped-call]
    registry = prometheus.CollectorRegistry()
    prometheus.ProcessCollector(registry=registry)
    for collector in collectors:
        registry.register(collector)
    for port in ports:
        try:
            server, _ = prometheus.start_http_server(port, host, registry)
            break
        except OSError as error:
            cause = error.strerror
    else:
        raise InputError(f"cannot serve metrics on {host}:{port}: {cause}; see --metrics-port")
    try:
        yield server.server_port
    finally:
        server.shutdown()
        server.server_close()
