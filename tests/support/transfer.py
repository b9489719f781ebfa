"""A dataset larger than Redis's memory goes to two workers, beside another search."""

import time
from contextlib import closing
from itertools import count, pairwise
from typing import NamedTuple

import numpy as np

from evo_coordinator.farm.celery_farm import CeleryFarm
from evo_coordinator.farm.dispatch import Dispatcher
from evo_shared.protocol.dataset import Dataset, Split
from evo_shared.protocol.description import Limits
from evo_shared.queue.broker import Broker
from tests.support.lab import wait_for
from tests.support.samples import SMALL, job_of

RUN = "0" * 12


class Figures(NamedTuple):
    dataset_bytes: int
    seconds_until_both_workers_train_on_it: float
    redis_peak_bytes: int
    writes_that_redis_refused: int
    other_jobs_meanwhile: int
    longest_seconds_between_them: float


def make_dataset(file, size):
    images = np.random.default_rng(0).integers(0, 256, (size // 784, 28, 28, 1), np.uint8)
    train = Split(images, np.arange(len(images)) % 10)
    few = Split(images[:10], train.labels[:10])
    return Dataset.of(tuple("0123456789"), train, few, few).save(file)


def transfer_beside_a_search(lab, size, maxmemory):
    server = lab.redis("--maxmemory", maxmemory, shipped=True)
    workers = lab.worker(lease=None), lab.worker(lease=None)
    lab.script.set(seconds=0.05)
    other = lab.search("--algorithm", "random", "--patience", 0, "--generations", 100_000)
    digest = make_dataset(file := lab.folder / "large.npz", size)
    wait_for(lambda: len({entry["parent"] for entry in lab.script.journal("finish")}) == 2)

    broker, seeds, own = Broker.parse(server.url, server.password_file), count(), set()
    with closing(CeleryFarm(broker, RUN, file, digest)) as farm:
        dispatcher, began, trained_on = Dispatcher(farm, RUN, 1, Limits()), time.time(), set()
        while len(trained_on) < 2:
            jobs = [job_of(SMALL, digest, next(seeds)) for _ in range(4)]
            own |= {job.id for job in jobs}
            trained_on |= {done.worker for group in dispatcher.run(jobs) for done in group}
    ended = max(
        min(
            e["time"] for e in lab.script.journal("start") if e["job"] in own and e["parent"] == pid
        )
        for pid in (worker.pid for worker in workers)
    )
    assert other.poll() is None, other.log
    times = [e["time"] for e in lab.script.journal("finish") if e["job"] not in own]
    times = sorted(moment for moment in times if began < moment < ended)
    info = server.client.info()
    return Figures(
        file.stat().st_size,
        ended - began,
        info["used_memory_peak"],
        info.get("errorstat_OOM", {}).get("count", 0),
        len(times),
        max(later - earlier for earlier, later in pairwise([began, *times, ended])),
    )
