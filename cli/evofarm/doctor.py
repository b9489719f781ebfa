"""Checks of this machine and its farm, each with a remedy for what it finds."""

import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple

import redis

from evo_coordinator.words import counted
from evo_shared.errors import EvofarmError, FarmError
from evo_shared.queue.broker import Broker
from evo_shared.queue.registry import Registry, WorkerEntry
from evo_worker.engines.devices import resolve_devices
from evofarm.data import load_named
from evofarm.farms import training_setup
from evofarm.gpu_check import check_gpu
from evofarm.options import Options

GIGABYTE = 10**9
LOW_DISK_BYTES = 2 * GIGABYTE
LOW_REDIS_BYTES = 50_000_000  # each transfer under way holds 1 MB


_REMEDIES = {  # for a check that cannot even be made
    "broker": "Check that Redis runs, and its address, firewall and password.",
    "devices": "Check `nvidia-smi`, CUDA_VISIBLE_DEVICES and torch's CUDA build.",
    "data": "docs/data.md has the accepted layouts.",
    "disk": "Name a folder that this user may write to with --out.",
}


class Finding(NamedTuple):
    level: Literal["ok", "warning", "problem"]
    topic: str
    finding: str
    remedy: str = ""


def examine(options: Options, dataset_named: bool) -> Iterator[Finding]:
    data = options if dataset_named else Options(dataset="mnist-sample")
    checks = _broker(options), _devices(options), _data(data), _disk(options)
    for check, (topic, remedy) in zip(checks, _REMEDIES.items(), strict=True):
        try:
            yield from check
        except (EvofarmError, redis.RedisError, OSError) as error:
            yield Finding("problem", topic, str(error), remedy)


def _broker(options: Options) -> Iterator[Finding]:
    if not options.broker:
        yield Finding("ok", "broker", "none is named, so training is local")
        return
    broker = Broker.parse(options.broker, options.password_file)
    with closing(broker.connect()) as client:
        info: Any = client.info()
        yield Finding("ok", "broker", f"Redis {info['redis_version']} answers at {broker.url}")
        yield from _redis_settings(info, broker)
        workers = Registry(client, WorkerEntry).members()
    for worker in workers:
        if worker.problem:
            cause, remedy = worker.problem
            yield Finding("warning", "workers", f"{worker.name} {cause}", remedy)
    if usable := sum(not worker.problem for worker in workers):
        yield Finding("ok", "workers", f"{usable} can take jobs")
    else:
        remedy = "Run `evo-worker start --broker URL`."
        yield Finding("problem", "workers", "none can take jobs", remedy)


def _redis_settings(info: dict[str, Any], broker: Broker) -> Iterator[Finding]:
    problem, warning = partial(Finding, "problem", "redis"), partial(Finding, "warning", "redis")
    limit, policy = info["maxmemory"], info["maxmemory_policy"]
    if info["role"] != "master":
        yield problem("it is a replica", "Name its primary.")
    if "err" in (info["rdb_last_bgsave_status"], info["aof_last_write_status"]):
        found = "it cannot write to its disk, and may refuse every job"
        yield problem(found, "Free space in Redis's `dir`.")
    if limit and policy != "noeviction":
        found = f"maxmemory-policy {policy} can drop leases and results"
        yield warning(found, "Set `maxmemory-policy noeviction`.")
    if limit and limit - info["used_memory"] < LOW_REDIS_BYTES:
        found = "maxmemory leaves under 50 MB for jobs, results and transfers"
        yield warning(found, "Raise `maxmemory`.")
    if not info["aof_enabled"]:
        found = "a restart loses results that no coordinator has read yet; they train again"
        yield warning(found, "Set `appendonly yes`.")
    if not broker.password:
        found = "it has no password, so whoever reaches it can read the datasets"
        yield warning(found, "Use deploy/redis/.")


def _devices(options: Options) -> Iterator[Finding]:
    passed_over: list[str] = []
    devices = resolve_devices(options.device, passed_over.append)
    for reason in passed_over:
        yield Finding("warning", "devices", reason)
    if devices != ["cpu"]:
        yield Finding("ok", "devices", ", ".join(devices))
        for device in devices:
            yield from _gpu(device, options)
    elif options.device == "cpu" or options.broker:
        yield Finding("ok", "devices", "cpu")
    elif not passed_over:
        remedy = "If there is a GPU, install NVIDIA's driver. If not, use --time."
        yield Finding("warning", "devices", "there is no GPU, so training is on the CPU", remedy)


def _gpu(device: str, options: Options) -> Iterator[Finding]:
    try:
        usual, eager = check_gpu(training_setup(device, options))
    except FarmError as error:
        yield Finding("problem", device, str(error), "Check `nvidia-smi`, and torch's install.")
        return
    for fallback in usual.fallbacks:
        yield Finding("warning", device, fallback, "Try another version of torch or the driver.")
    yield Finding(
        "ok",
        device,
        f"{usual.gpu}{' passes the self-check, and' * (not usual.fallbacks)} trains "
        f"{usual.images_per_second:,.0f} images a second on {counted(usual.slots, 'slot')}; "
        f"the eager path, {eager.images_per_second:,.0f} on one",
    )


def _data(options: Options) -> Iterator[Finding]:
    info = load_named(options, partial(print, file=sys.stderr)).dataset.info
    found = f"{info.size('train'):,} training images, {info.shape.classes} classes"
    yield Finding("ok", "data", f"{options.dataset}: {found}")


def _disk(options: Options) -> Iterator[Finding]:
    out = Path(options.out or "runs").resolve()
    folder = next(path for path in (out, *out.parents) if path.exists())
    tempfile.TemporaryFile(dir=folder).close()
    free = shutil.disk_usage(folder).free
    found = f"{free / GIGABYTE:.1f} GB free in {folder}"
    if free < LOW_DISK_BYTES:
        yield Finding("warning", "disk", found, "Free space: a run keeps its dataset and weights.")
    else:
        yield Finding("ok", "disk", found)
