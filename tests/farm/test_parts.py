"""The retry policy, leases, blobs and the worker's cache, each by itself."""

import hashlib
import io
import os
import time

import numpy as np
import pytest
import torch

from evo_coordinator.farm.retry import Retry, RetryPolicy
from evo_shared.dataset import Dataset, Split
from evo_shared.fault import Fault
from evo_shared.job import Outcome
from evo_shared.queue.blobs import CHUNK_BYTES, Blobs
from evo_shared.queue.board import Board, Report
from evo_worker.daemon.cache import DatasetCache
from evo_worker.daemon.gpu_metrics import gpu_collectors

JOB = "b" * 64


def nothing():
    pass


@pytest.mark.parametrize("kind", ["memory", "hung", "killed", "worker", "lost", "returned"])
def test_faults_of_the_infrastructure_never_become_a_score(kind):
    policy = RetryPolicy()
    verdicts = [policy.after(JOB, Fault(kind, alone=True)) for _ in range(2000)]
    assert all(isinstance(verdict, Retry) and verdict.delay <= 30 for verdict in verdicts)


def test_only_crashes_while_alone_count():
    policy = RetryPolicy()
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
    assert board.read(0)[1] == [first]


@pytest.mark.parametrize("size", [0, 1, CHUNK_BYTES, 2 * CHUNK_BYTES + 1])
def test_a_blob_comes_back_whole(lab, size):
    blobs, content, copy = Blobs(lab.redis().client), os.urandom(size), io.BytesIO()
    digest = hashlib.sha256(content).hexdigest()
    blobs.put(digest, io.BytesIO(content), nothing)
    assert blobs.get(digest, copy, nothing)
    assert copy.getvalue() == content


def publish(blobs, folder, seed):
    images = np.random.default_rng(seed).integers(0, 256, (100, 30, 30, 1), np.uint8)
    split = Split(images, np.arange(100) % 2)
    digest = Dataset.of(("a", "b"), split, split, split).save(folder / "dataset.npz")
    blobs.put(digest, io.BytesIO((folder / "dataset.npz").read_bytes()), nothing)
    return digest


def test_the_cache_drops_the_dataset_used_longest_ago_and_nothing_else(lab):
    blobs = Blobs(lab.redis().client)
    cache = DatasetCache(lab.folder / "held", 600_000, blobs)
    stranger = lab.folder / "held" / "mine.npz"
    stranger.write_bytes(bytes(10**6))
    first, second, third = (publish(blobs, lab.folder, seed) for seed in range(3))
    for digest in (first, second, first, third):
        cache.fetch(digest, nothing)
        time.sleep(0.02)
    assert {path.stem for path in stranger.parent.iterdir()} == {first, third, "mine"}
    with pytest.raises(OSError, match="--cache-size"):
        DatasetCache(lab.folder / "tiny", 1000, blobs).fetch(first, nothing)


def test_damaged_data_is_never_used(lab):
    client = lab.redis().client
    blobs, folder = Blobs(client), lab.folder / "held"
    digest = publish(blobs, lab.folder, 0)
    good = (path := DatasetCache(folder, 10**9, blobs).fetch(digest, nothing)).read_bytes()
    path.write_bytes(good[:-1])
    assert DatasetCache(folder, 10**9, blobs).fetch(digest, nothing).read_bytes() == good
    path.unlink()
    client.hset(f"evofarm:blob:{digest}", "0", good[::-1])
    assert DatasetCache(folder, 10**9, blobs).fetch(digest, nothing) is None
    assert blobs.size(digest) is None
    assert list(folder.iterdir()) == []


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA card")
def test_gpu_metrics_are_those_of_cudas_card():
    [collector] = gpu_collectors("cuda:0")
    samples = {sample.name: sample for metric in collector.collect() for sample in metric.samples}
    card, capacity = (
        torch.cuda.get_device_properties(0),
        samples["evofarm_gpu_memory_capacity_bytes"],
    )
    assert capacity.labels == {"uuid": f"GPU-{card.uuid}"}
    assert capacity.value == pytest.approx(card.total_memory, rel=0.1)
