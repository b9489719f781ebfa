"""A GPU's use, memory and temperature, from NVML."""

import logging
import subprocess
from collections.abc import Iterator
from contextlib import suppress

import pynvml
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from evo_shared.process.hardware import ask_cuda

log = logging.getLogger(__name__)
# CUDA and NVML number GPUs differently, and only CUDA follows CUDA_VISIBLE_DEVICES.
_PRINT_UUID = "print(f'GPU-{cuda.get_device_properties(gpu).uuid}')"
_READINGS = {
    "utilization_ratio": (
        "The share of time in which a kernel ran.",
        lambda gpu: pynvml.nvmlDeviceGetUtilizationRates(gpu).gpu / 100,
    ),
    "memory_used_bytes": (
        "Memory in use, by anyone.",
        lambda gpu: pynvml.nvmlDeviceGetMemoryInfo(gpu).used,
    ),
    "memory_capacity_bytes": (
        "The GPU's memory.",
        lambda gpu: pynvml.nvmlDeviceGetMemoryInfo(gpu).total,
    ),
    "temperature_celsius": (
        "The chip's temperature.",
        lambda gpu: pynvml.nvmlDeviceGetTemperature(gpu, pynvml.NVML_TEMPERATURE_GPU),
    ),
}


class GpuCollector(Collector):
    def __init__(self, uuid: str) -> None:
        pynvml.nvmlInit()
        self._uuid, self._gpu = uuid, pynvml.nvmlDeviceGetHandleByUUID(uuid)

    def collect(self) -> Iterator[Metric]:
        for name, (meaning, read) in _READINGS.items():
            metric = GaugeMetricFamily(f"evofarm_gpu_{name}", meaning, labels=["uuid"])
            with suppress(pynvml.NVMLError):  # not every GPU has every sensor
                metric.add_metric([self._uuid], read(self._gpu))  # type: ignore[no-untyped-call]
            yield metric


def gpu_collectors(device: str) -> list[Collector]:
    """None on a CPU. A GPU that NVML cannot read still trains."""
    if device == "cpu":
        return []
    try:
        return [GpuCollector(ask_cuda(device, _PRINT_UUID, 300))]
    except (pynvml.NVMLError, subprocess.SubprocessError) as error:
        log.warning("No GPU metrics for %s: %s", device, error)
        return []
