"""A GPU's use, memory and temperature, from NVML."""

import logging
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress

import pynvml
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

log = logging.getLogger(__name__)
_PRINT_UUID = "import sys, torch; print(torch.cuda.get_device_properties(sys.argv[1]).uuid)"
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


def gpu_uuid(device: str) -> str:
    """CUDA and NVML number GPUs differently, and only CUDA follows CUDA_VISIBLE_DEVICES.

    So CUDA is asked, in a process of its own: the daemon holds neither torch nor the GPU.
    """
    asked = [sys.executable, "-P", "-c", _PRINT_UUID, device]
    return "GPU-" + subprocess.check_output(asked, text=True, timeout=300).split()[-1]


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
        return [GpuCollector(gpu_uuid(device))]
    except (pynvml.NVMLError, subprocess.SubprocessError) as error:
        log.warning("No GPU metrics for %s: %s", device, error)
        return []
