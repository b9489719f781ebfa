"""Whatever befalls the farm, a search ends with the trials of an undisturbed one."""

import os
import random
import re
import shutil
import signal
import subprocess
import time
from contextlib import contextmanager

import pytest

from evo_shared.queue.broker import QUEUE_KEYS
from evo_shared.queue.registry import Registry, WorkerEntry
from tests.support.lab import is_gone, results, wait_for

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="mounts a small disk")


@pytest.fixture(params=["local", "celery"])
def any_farm(request, lab):
    """The arguments for a search on two workers of either farm."""
    lab.env["EVO_TEST_HUNG_SECONDS"] = "3" if "hang" in request.node.name else ""
    lab.env["EVO_TEST_IMPATIENT"] = "1"
    if request.param == "local":
        return "--workers", 2
    lab.redis()
    lab.worker(), lab.worker()
    return ()


def holding(lab, victim, workers):
    """Start a search, and return it with the worker that is in the middle of the victim."""
    lab.script.set(hold=[victim])
    search = lab.search()
    parent = lab.starts(victim)["parent"]
    return search, next(worker for worker in workers if worker.pid == parent)


@contextmanager
def small_disk(folder, size):
    folder.mkdir()
    mount = subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={size}", "none", folder])
    if mount.returncode:
        pytest.skip("this root may not mount")
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def fill(disk):
    with pytest.raises(OSError, match="No space"):
        (disk / "filler").write_bytes(bytes(shutil.disk_usage(disk).total + 1))
    return disk / "filler"


def test_a_killed_worker(lab, victim, undisturbed):
    lab.redis()
    search, worker = holding(lab, victim, [lab.worker(), lab.worker()])
    orphans = worker.children()
    worker.kill()
    lab.starts(victim, 2)
    lab.script.set()
    search.ends()
    assert results(lab.run) == undisturbed
    assert lab.status().retries["lost"] >= 1
    assert orphans
    wait_for(lambda: all(map(is_gone, orphans)))


def test_a_frozen_worker_that_wakes_with_a_late_result(lab, victim, undisturbed):
    lab.redis()
    search, worker = holding(lab, victim, [lab.worker(), lab.worker()])
    worker.send_signal(signal.SIGSTOP)
    lab.starts(victim, 2)
    lab.script.set(seconds=0.2)
    wait_for(lambda: len(lab.script.journal("finish", victim)) == 2)
    worker.send_signal(signal.SIGCONT)
    search.ends()
    assert results(lab.run) == undisturbed


def test_an_idle_worker_frozen_and_then_killed_with_a_message(lab, undisturbed):
    server, idle = lab.redis(), lab.worker()
    lab.script.set(hold=["*"])
    wait_for(lambda: server.client.info("clients")["blocked_clients"])
    # The worker's pending BRPOP swallows a message, or else this one does.
    idle.send_signal(signal.SIGSTOP)
    search = lab.search()
    wait_for(lambda: server.client.rpop(QUEUE_KEYS[1]))
    search.says("its message vanished")
    idle.destroy()
    lab.script.set()
    lab.worker()
    search.ends()
    assert results(lab.run) == undisturbed


def test_sigterm_hands_the_job_back(lab, victim, undisturbed):
    lab.redis()
    # With so long a lease, only handing back can get the job started again.
    search, worker = holding(lab, victim, [lab.worker(lease=600), lab.worker(lease=600)])
    children = worker.children()
    worker.terminate()
    worker.ends()
    lab.starts(victim, 2)
    lab.script.set()
    search.ends()
    assert results(lab.run) == undisturbed
    assert lab.status().retries["returned"] >= 1
    assert all(map(is_gone, children))


@pytest.mark.parametrize(
    ("blow", "cause"),
    [(signal.SIGKILL, "killed"), (signal.SIGSEGV, "crash"), (signal.SIGSTOP, "hung")],
    ids=["oom-killer", "crash", "frozen"],
)
def test_a_training_process_that_is_struck(lab, any_farm, victim, undisturbed, blow, cause):
    lab.script.set(hold=[victim])
    search = lab.search(*any_farm)
    pid = lab.starts(victim)["pid"]
    time.sleep(2)  # past its first heartbeat, and so past the allowance for starting
    os.kill(pid, blow)
    lab.starts(victim, 2)
    lab.script.set()
    search.ends()
    assert results(lab.run) == undisturbed
    assert lab.status().retries[cause] == 1


@pytest.mark.parametrize(("mishap", "cause"), [("hang_once", "hung"), ("memory_once", "memory")])
def test_a_training_that_fails_once(lab, any_farm, victim, undisturbed, mishap, cause):
    lab.script.set(**{mishap: [victim]})
    lab.search(*any_farm).ends()
    assert results(lab.run) == undisturbed
    assert lab.status().retries[cause] == 1


@pytest.mark.parametrize(
    ("mishap", "trace"), [("segfault", "Segmentation fault"), ("explode", "Traceback")]
)
def test_a_candidate_that_kills_its_process_fails_by_name(lab, any_farm, victim, mishap, trace):
    lab.script.set(**{mishap: [victim]})
    lab.search(*any_farm).ends()
    trials = lab.coord("trials", lab.run, "--format", "jsonl").ends().rows
    [failed] = [trial for trial in trials if trial["status"] != "ok"]
    assert (failed["job"], failed["status"], failed["error"]) == (victim, "crashed", None)
    assert trace in failed["detail"]
    assert len(lab.script.journal("start", victim)) == 3
    assert trials[-1]["generation"] == 3


@pytest.mark.parametrize(
    ("mishap", "status", "remedy"),
    [
        ("memory", "out-of-memory", "more memory"),
        ("oom_kill", "out-of-memory", "more memory"),
        ("hang", "hung", "another --device"),
    ],
)
def test_a_job_that_no_worker_can_train_fails_by_name(
    lab, any_farm, victim, mishap, status, remedy
):
    lab.script.set(**{mishap: [victim]})
    assert remedy in lab.search(*any_farm).ends().log
    trials = lab.coord("trials", lab.run, "--format", "jsonl").ends().rows
    [failed] = [trial for trial in trials if trial["status"] != "ok"]
    assert (failed["job"], failed["status"], failed["error"]) == (victim, status, None)
    assert remedy in failed["detail"]
    assert trials[-1]["generation"] == 3


def test_memory_that_others_hold_is_only_a_fault(lab, any_farm, victim, undisturbed):
    lab.script.set(memory=[victim], free_memory=0.1)
    search = lab.search(*any_farm)
    lab.starts(victim, 5)  # three would fail it on a free worker
    lab.script.set()
    search.ends()
    assert results(lab.run) == undisturbed


@pytest.mark.parametrize("large_worker", ["stays", "leaves"])
def test_a_job_waits_for_the_kind_of_worker_that_it_may_fit(lab, victim, undisturbed, large_worker):
    server, lab.env["EVO_TEST_IMPATIENT"] = lab.redis(), "1"
    small = type(lab.script)(lab.folder / "small")
    small.set(memory=[victim])
    # The large worker is kept busy by another run.
    lab.script.set(hold=["*"])
    large, other = lab.worker(), lab.search("--out", "other", "--seed", 1)
    lab.starts(None)
    limited = "prlimit", "--as=3000000000", "env", "MALLOC_ARENA_MAX=1", "OPENBLAS_NUM_THREADS=1"
    worker = lab.worker(env={"EVO_TEST_SCRIPT": str(small.folder)}, inside=limited)
    search = lab.search()
    worker.says("serves")
    wait_for(lambda: re.search(r'outcome="declined"} [1-9]', worker.metrics()))
    assert len({entry.hardware for entry in Registry(server.client, WorkerEntry).members()}) == 2
    other.kill()
    if large_worker == "stays":
        lab.script.set()
        search.ends()
        assert results(lab.run) == undisturbed
    else:
        large.terminate()
        assert "on a CPU with 3 GB of RAM" in search.ends().log
        assert [row[2] for row in results(lab.run) if row[4] == "out-of-memory"] == [victim]
    assert len(small.journal("start", victim)) == 3


def test_neighbours_of_a_crashing_candidate_are_not_blamed(lab, victim):
    lab.script.set(segfault=[victim], seconds=0.3)
    lab.search("--workers", 1, "--slots", 4).ends()
    assert [row[2] for row in results(lab.run) if row[4] != "ok"] == [victim]


@pytest.mark.parametrize("keeps_data", ["yes", "no"])
def test_redis_is_restarted(lab, victim, undisturbed, keeps_data):
    server = lab.redis("--appendonly", keeps_data, "--appendfsync", "always")
    search, _ = holding(lab, victim, [lab.worker(), lab.worker()])
    server.program.destroy()
    search.says("Waiting for the broker")
    lab.script.set()
    wait_for(lambda: lab.script.journal("finish", victim))
    server.start()
    search.ends()
    assert results(lab.run) == undisturbed


def test_redis_is_full(lab, victim, undisturbed):
    server = lab.redis()
    search, _ = holding(lab, victim, [lab.worker(), lab.worker()])
    server.client.config_set("maxmemory", 1)
    search.says("Waiting for the broker")
    lab.script.set()
    time.sleep(2)
    server.client.config_set("maxmemory", 0)
    search.ends()
    assert results(lab.run) == undisturbed


def test_the_coordinator_is_killed_at_any_moment(lab, any_farm, undisturbed):
    lab.script.set(seconds=0.15)
    moments, stored = random.Random(3), {}
    for attempt in range(6):
        search = lab.search(*any_farm, "--or-resume")
        begun = len(lab.script.journal("start"))
        if attempt:
            wait_for(lambda: len(lab.script.journal("start")) > begun or search.poll() == 0)  # noqa: B023
        else:
            wait_for(lab.run.exists)  # before it has a ledger
        time.sleep(moments.uniform(0, 0.3) * bool(attempt))
        children = search.children()
        search.kill()
        wait_for(lambda: all(map(is_gone, children)))  # noqa: B023
        search.wait()
        if (lab.run / "ledger.sqlite").exists():
            for row in results(lab.run):
                stored.setdefault(row[2], len(lab.script.journal("start", row[2])))
    lab.search(*any_farm, "--or-resume").ends()
    assert results(lab.run) == undisturbed
    assert stored
    assert stored == {job: len(lab.script.journal("start", job)) for job in stored}


def test_a_result_waits_for_a_killed_coordinator(lab, victim, undisturbed):
    lab.redis()
    search, worker = holding(lab, victim, [lab.worker()])
    search.kill()
    lab.script.set()
    worker.says(f"job {victim[:12]}: ok")
    lab.coord("resume", lab.run).ends()
    assert results(lab.run) == undisturbed
    assert len(lab.script.journal("start", victim)) == 1


@needs_root
def test_the_coordinators_disk_is_full(lab, any_farm, victim, undisturbed):
    with small_disk(lab.folder / "disk", "16m") as disk:
        lab.script.set(hold=[victim])
        search = lab.search(*any_farm, "--out", disk / "run")
        lab.starts(victim)
        filler = fill(disk)
        lab.script.set()
        search.says("is full")
        filler.unlink()
        search.ends()
        assert results(disk / "run") == undisturbed


@needs_root
def test_a_worker_with_a_full_cache_sits_out_until_there_is_space(lab, undisturbed):
    lab.redis()
    with small_disk(lab.folder / "disk", "16m") as disk:
        filler = fill(disk)
        worker, search = lab.worker("--cache-dir", disk / "cache"), lab.search()
        worker.says("Taking this worker out")
        search.says("Waiting for a worker")
        assert "No space left" in lab.coord("workers").ends().out
        filler.unlink()
        search.ends()
    assert results(lab.run) == undisturbed


def test_a_worker_that_fails_every_job_takes_itself_out(lab, undisturbed):
    lab.redis()
    broken = type(lab.script)(lab.folder / "broken")
    broken.set(explode=["*"])
    worker = lab.worker("--slots", 2, env={"EVO_TEST_SCRIPT": str(broken.folder)})
    search = lab.search()
    worker.says("Taking this worker out")
    lab.worker()
    search.ends()
    assert results(lab.run) == undisturbed
    assert "took itself out: RuntimeError: the driver is broken" in lab.coord("workers").ends().out
    worker.terminate()
    worker.ends()


def test_a_local_farm_that_can_train_nothing_stops_without_a_score(lab, undisturbed):
    lab.script.set(explode=["*"])
    lab.search("--workers", 2).refuses("no worker can train", "the driver is broken", code=1)
    assert results(lab.run) == []
    lab.script.set()
    lab.coord("resume", lab.run).ends()
    assert results(lab.run) == undisturbed


def test_a_local_farm_waits_for_a_device_that_stops_working(lab, victim, undisturbed):
    lab.script.set(hold=[victim])
    search = lab.search("--workers", 1)
    pid = lab.starts(victim)["pid"]
    lab.script.set(hold=[victim], explode=["*"])
    os.kill(pid, signal.SIGSEGV)
    search.says("Waiting for a worker that can train")
    lab.script.set()
    search.ends()
    assert results(lab.run) == undisturbed


def test_no_workers_for_a_while_and_then_they_come_and_go(lab, undisturbed):
    lab.redis()
    lab.script.set(seconds=0.2)
    search = lab.search()
    search.says("Waiting for a worker")
    for finished in (3, 8):
        worker = lab.worker()
        wait_for(lambda: len(lab.script.journal("finish")) >= finished)  # noqa: B023
        worker.terminate()
        worker.ends()
    lab.worker(env={"EVO_TEST_DEVICE": "another GPU"})
    search.ends()
    assert results(lab.run) == undisturbed
    assert "This run mixed them" in lab.coord("status", lab.run).ends().out


def test_a_job_that_outlasts_its_lease_runs_once(lab, victim, undisturbed):
    lab.redis()
    search, _ = holding(lab, victim, [lab.worker(lease=5), lab.worker(lease=5)])
    time.sleep(12)
    lab.script.set()
    search.ends()
    assert results(lab.run) == undisturbed
    assert len(lab.script.journal("start", victim)) == 1
