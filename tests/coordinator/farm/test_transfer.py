"""Datasets and weights pass through a Redis that could not hold them."""

import signal
from contextlib import closing

import pytest

from evo_shared.process.messages import Setup
from evo_shared.process.supervisor import Supervisor
from evo_shared.protocol.dataset import file_digest
from evo_worker.daemon.control import trains_on_tiny_data
from evofarm.farms import TRAINER
from tests.support.lab import results, wait_for
from tests.support.samples import SMALL, job_of
from tests.support.transfer import transfer_beside_a_search

FINALS = "--top", 1, "--repeats", 1


def test_a_dataset_larger_than_redis_reaches_two_workers_beside_another_run(lab):
    figures = transfer_beside_a_search(lab, 60 * 10**6, "15mb")
    assert figures.writes_that_redis_refused == 0
    assert figures.other_jobs_meanwhile > 0


def test_a_dataset_larger_than_the_cache_is_named_and_starves_no_other_run(lab):
    lab.redis()
    lab.worker("--cache-size", 0.002)
    lab.search("--out", "large", "--population", 500).says("more than --cache-size allows")
    lab.search("--image-size", 12).ends()
    assert results(lab.folder / "large") == []


@pytest.mark.parametrize("mishap", ["memory", "oom_kill"])
def test_a_dataset_larger_than_a_workers_memory_is_named_and_starves_no_other_run(lab, mishap):
    lab.redis()
    large = lab.search("--out", "large")
    large.says("Waiting for a worker")
    lab.script.set(**{mishap: [file_digest(lab.folder / "large/dataset.npz")]})
    lab.worker()
    large.says("nothing trains on this dataset")
    lab.search("--image-size", 12).ends()
    assert results(lab.folder / "large") == []


def test_the_real_trainer_passes_the_control_on_tiny_data():
    with closing(Supervisor(Setup(TRAINER, "cpu"))) as supervisor:
        assert trains_on_tiny_data(supervisor, job_of(SMALL), lambda: True)


def orphan_weights(lab):
    """Finish a final job while its coordinator is dead. Give the job and its worker."""
    server, worker = lab.redis(shipped=True), lab.worker()
    lab.search("--generations", 0).ends()
    begun = len(lab.script.journal("start"))
    lab.script.set(hold=["*"])
    finalize = lab.coord("finalize", lab.run, *FINALS)
    job = lab.starts(None, begun + 1)["job"]
    finalize.destroy()
    lab.script.set()
    worker.says(f"job {job[:12]}: ok")
    wait_for(lambda: any(map(server.client.xlen, server.client.scan_iter("evofarm:*:reports"))))
    return server, worker, job


def test_weights_wait_for_a_killed_coordinator_through_a_restart_of_redis(lab):
    server, _, job = orphan_weights(lab)
    server.stop()
    server.start()
    lab.coord("finalize", lab.run, *FINALS).ends()
    assert len(lab.script.journal("start", job)) == 1
    wait_for(lambda: not any(server.client.scan_iter("evofarm:blob:*")))  # the worker let go


def test_weights_that_died_with_their_worker_train_again(lab):
    server, worker, job = orphan_weights(lab)
    worker.send_signal(signal.SIGKILL)
    worker.wait()
    for key in server.client.scan_iter("evofarm:blob:*"):
        server.client.delete(key)  # as its expiry would
    lab.worker()
    assert "weights did not arrive" in lab.coord("finalize", lab.run, *FINALS).ends().log
    assert len(lab.script.journal("start", job)) == 2
