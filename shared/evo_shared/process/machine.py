"""The cores and memory that this process may use, in a container too."""

import os
from contextlib import suppress
from pathlib import Path

ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")


def usable_cores() -> int:
    from joblib import cpu_count  # slow to import

    return int(cpu_count())


def usable_memory(root: Path = Path("/")) -> int:
    """Bytes: the machine's, or the lowest limit of our cgroup and those above it."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    membership, mounts = root / "proc/self/cgroup", root / "sys/fs/cgroup"
    for line in membership.read_text().splitlines() if membership.exists() else []:
        _, controllers, path = line.split(":", 2)
        if not controllers:
            mount, name = mounts, "memory.max"  # version 2
        elif "memory" in controllers.split(","):
            mount, name = mounts / "memory", "memory.limit_in_bytes"
        else:
            continue
        # A container may be told the host's path, yet have its own group mounted at the top.
        group = Path(path.lstrip("/"))
        for file in (mount / folder / name for folder in (group, *group.parents)):
            with suppress(OSError, ValueError):  # absent, or "max"
                limits.append(int(file.read_text()))
    return min(limits)
