"""What kind of worker a device makes, and whether other programs hold its memory."""

import re
import resource
import socket
import subprocess
import sys
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from evo_shared.process.machine import usable_memory
from evo_shared.protocol.fault import Attempt, Fault

CROWDED_BELOW = 0.75  # of the memory is free, once the failed job has given its own back
_GPU_MODEL = "p = cuda.get_device_properties(gpu); print(f'{p.name}, {p.total_memory/1e9:.0f} GB')"
_GPU_FREE = "free, total = cuda.mem_get_info(gpu); print(free / total)"


class Hardware:
    def __init__(self, device: str, gpu_memory: int | None) -> None:
        self._device, self._gpu_memory = device, gpu_memory

    @cached_property
    def kind(self) -> str:
        """A job that fits one worker of a kind fits them all."""
        host = f"{_host_memory() / 1e9:.3g} GB of RAM"
        if self._device == "cpu":
            return f"a CPU with {host}"
        gpu = self._ask_cuda(_GPU_MODEL) or f"{socket.gethostname()}/{self._device}"
        cap = f", held to {self._gpu_memory / 1e9:g} GB" if self._gpu_memory else ""
        return f"a GPU ({gpu}{cap}) with {host}"

    def annotate(self, attempt: Attempt) -> Attempt:
        """Add what the retry policy needs to know of a job that failed alone."""
        if not (isinstance(attempt, Fault) and attempt.alone):
            return attempt
        crowded = attempt.kind in ("memory", "killed") and self._free_share() < CROWDED_BELOW
        return replace(attempt, hardware=self.kind, crowded=crowded)

    def _free_share(self) -> float:
        shares = [1.0]
        with suppress(OSError):  # only Linux has it
            sizes = dict(re.findall(r"(\w+): +(\d+)", Path("/proc/meminfo").read_text()))
            shares.append(int(sizes["MemAvailable"]) / int(sizes["MemTotal"]))
        if self._device != "cpu":  # a full GPU has no room even for the question
            shares.append(float(self._ask_cuda(_GPU_FREE) or 0))
        return min(shares)

    def _ask_cuda(self, code: str) -> str | None:
        with suppress(OSError, subprocess.SubprocessError):
            return ask_cuda(self._device, code, 60, stderr=subprocess.DEVNULL)
        return None


def ask_cuda(device: str, code: str, seconds: float, stderr: int | None = None) -> str:
    """In a process of its own, since only training processes may hold torch or the GPU."""
    command = sys.executable, "-P", "-c", f"from torch import cuda; gpu = {device!r}; {code}"
    printed = subprocess.check_output(command, stderr=stderr, text=True, timeout=seconds)
    return printed.strip().rpartition("\n")[2]


def _host_memory() -> int:
    limits = usable_memory(), resource.getrlimit(resource.RLIMIT_AS)[0]
    return min(limit for limit in limits if limit != resource.RLIM_INFINITY)
