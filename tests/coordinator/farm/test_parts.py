"""The retry policy, leases, blobs and the worker's cache, each by itself."""

import hashlib
import io
import os
import threading
import time

import numpy as np
import pytest
import torch

from evo_coordinator.farm.retry import Retry, RetryPolicy
from evo_shared.protocol.dataset import Dataset, Split
from evo_shared.protocol.fault import Fault
from evo_shared.protocol.job import Outcome
from evo_shared.queue import blobs as transfer
from evo_shared.queue.blobs import PIECE_BYTES, Blobs, TransferError
from evo_shared.queue.board import Board, Report
from evo_worker.daemon.cache import DatasetCache
from evo_worker.daemon.gpu_metrics import gpu_collectors
from tests.support.lab import wait_for

JOB = "b" * 64


@pytest.fixture
def server(lab):
    return lab.redis("--maxmemory", "8mb", shipped=True)


@pytest.fixture
def blobs(server):
    stopping = threading.Event()
    yield Blobs(server.client, stopping)
    stopping.set()


def offer(blobs, content):
    digest = hashlib.sha256(content).hexdigest()
    blobs.offer(digest, io.BytesIO(content))
    return digest


@pytest.mark.parametrize(
    "fault",
    [Fault(kind, alone=True, hardware="a") for kind in ("worker", "lost", "returned", "no-data")]
    + [Fault(kind, alone=False, hardware="a") for kind in ("memory", "hung", "killed")],
    ids=lambda fault: fault.kind,
)
def test_faults_of_the_infrastructure_never_become_a_score(fault):
    policy = RetryPolicy(lambda: {"a"})
    verdicts = [policy.after(JOB, fault) for _ in range(2000)]
    assert all(isinstance(verdict, Retry) and verdict.delay <= 30 for verdict in verdicts)


@pytest.mark.parametrize(("crowded", "least", "most"), [(False, 60, 120), (True, 3000, 3600)])
def test_a_shortage_of_memory_is_given_time_to_pass(crowded, least, most):
    policy, waited = RetryPolicy(lambda: {"a"}), 0
    fault = Fault("memory", alone=True, hardware="a", crowded=crowded)
    while isinstance(verdict := policy.after(JOB, fault), Retry):
        waited += verdict.delay
    assert verdict.status == "out-of-memory"
    assert least < waited < most


def test_a_job_fails_only_once_every_kind_of_worker_has_failed_it():
    policy = RetryPolicy(lambda: {"a", "b"})
    kinds = "aaabbb"
    verdicts = [policy.after(JOB, Fault("hung", alone=True, hardware=kind)) for kind in kinds]
    assert [verdict.avoid for verdict in verdicts[:-1]] == [(), (), ("a",), ("a",), ("a",)]
    assert verdicts[-1].status == "hung"


def test_only_crashes_while_alone_count():
    policy = RetryPolicy(set)
    for alone in (False, False, False, True, True):
        assert policy.after(JOB, Fault("crash", alone=alone)) == Retry(0, alone=True)
    assert policy.after(JOB, Fault("crash", "why", alone=True)) == Outcome("crashed", detail="why")


def test_a_job_has_one_holder_and_its_first_outcome_wins(lab):
    board = Board(lab.redis().client, "0" * 12)
    assert not board.claim(JOB, "a", 10)
    board.want([JOB])
    assert board.claim(JOB, "a", 0.05)
    time.sleep(0.1)
    assert board.claim(JOB, "b", 10)
    assert not board.claim(JOB, "c", 10)
    assert not board.renew(JOB, "a", 10)
    assert not board.finish(Report(JOB, "a", fault=Fault("returned")))
    first = Report(JOB, "a", Outcome("ok", 0.1))
    assert board.finish(first)
    assert not board.renew(JOB, "b", 10)
    assert not board.finish(Report(JOB, "b", Outcome("ok", 0.2)))
    assert not board.claim(JOB, "c", 10)
    assert list(board.read(0).values()) == [first]


@pytest.mark.parametrize("size", [0, 1, PIECE_BYTES, 20 * PIECE_BYTES + 1])
def test_a_blob_comes_back_whole_and_stays_off_redis_disk(server, blobs, size):
    content, copy = os.urandom(size), io.BytesIO()
    blobs.fetch(offer(blobs, content), copy)
    assert copy.getvalue() == content
    assert server.client.info("persistence")["aof_current_size"] < PIECE_BYTES / 2


def test_a_transfer_goes_on_after_a_restart_of_redis(server, blobs):
    class Interrupted(io.BytesIO):
        def write(self, piece):
            if self.tell() == PIECE_BYTES:
                server.program.destroy()
                server.start()
            return super().write(piece)

    content, copy = os.urandom(3 * PIECE_BYTES), Interrupted()
    blobs.fetch(offer(blobs, content), copy)
    assert copy.getvalue() == content


def test_a_transfer_ends_when_its_sender_has_gone(blobs, monkeypatch):
    content, copy = os.urandom(3 * PIECE_BYTES), io.BytesIO()
    digest, source = hashlib.sha256(content).hexdigest(), io.BytesIO(content)
    blobs.offer(digest, source, lambda: source.tell() != PIECE_BYTES)
    blobs.size(digest)
    monkeypatch.setattr(transfer, "ABSENT_POLLS", 2)
    with pytest.raises(TransferError, match="nobody offers"):
        blobs.fetch(digest, copy)
    assert copy.tell() == PIECE_BYTES


def publish(blobs, folder, seed):
    images = np.random.default_rng(seed).integers(0, 256, (100, 30, 30, 1), np.uint8)
    split = Split(images, np.arange(100) % 2)
    Dataset.of(("a", "b"), split, split, split).save(folder / "dataset.npz")
    return offer(blobs, (folder / "dataset.npz").read_bytes())


def test_the_cache_drops_the_dataset_used_longest_ago_and_nothing_else(lab, blobs):
    cache = DatasetCache(lab.folder / "held", 600_000, blobs)
    stranger = lab.folder / "held" / "mine.npz"
    stranger.write_bytes(bytes(10**6))
    first, second, third = (publish(blobs, lab.folder, seed) for seed in range(3))
    for digest in (first, second, first, third):
        cache.fetch(digest)
        time.sleep(0.02)
    assert {path.stem for path in stranger.parent.iterdir()} == {first, third, "mine"}
    with pytest.raises(TransferError, match="--cache-size"):
        DatasetCache(lab.folder / "tiny", 1000, blobs).fetch(first)


def test_damaged_data_is_never_used(lab, blobs):
    folder, digest = lab.folder / "held", publish(blobs, lab.folder, 0)
    good = (path := DatasetCache(folder, 10**9, blobs).fetch(digest)).read_bytes()
    path.write_bytes(good[:-1])
    assert DatasetCache(folder, 10**9, blobs).fetch(digest).read_bytes() == good
    blobs.offer(JOB, io.BytesIO(good))
    with pytest.raises(TransferError, match="damaged"):
        DatasetCache(folder, 10**9, blobs).fetch(JOB)
    assert list(folder.iterdir()) == [path]


def test_a_slow_dataset_holds_up_no_caller_and_no_other_dataset(lab, blobs):
    cache, quick = DatasetCache(lab.folder / "held", 10**9, blobs), publish(blobs, lab.folder, 0)
    go = threading.Event()

    class Slow(io.BytesIO):
        def read(self, size):
            go.wait()
            return super().read(size)

    content = (lab.folder / "dataset.npz").read_bytes() + b"!"
    blobs.offer(slow := hashlib.sha256(content).hexdigest(), Slow(content))
    assert cache.fetch(slow, 0) is None
    assert cache.fetch(quick)
    assert cache.fetch(slow, 3600) is None
    go.set()
    assert wait_for(lambda: cache.fetch(slow, 0)).read_bytes() == content


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
def test_gpu_metrics_are_those_of_cudas_gpu():
    [collector] = gpu_collectors("cuda:0")
    samples = {sample.name: sample for metric in collector.collect() for sample in metric.samples}
    gpu, capacity = (
        torch.cuda.get_device_properties(0),
        samples["evofarm_gpu_memory_capacity_bytes"],
    )
    assert capacity.labels == {"uuid": f"GPU-{gpu.uuid}"}
    assert capacity.value == pytest.approx(gpu.total_memory, rel=0.1)
