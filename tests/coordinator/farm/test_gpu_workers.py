"""A GPU's worker: the fallback, idleness and caps by script, and the real thing on a GPU."""

import re
import threading
from contextlib import closing
from urllib.request import urlopen

import psutil
import pytest

from evo_coordinator.data import load_dataset
from evo_shared.process.messages import Setup
from evo_shared.process.supervisor import Supervisor, Timeouts
from evo_worker.engines.devices import slots_on
from tests.support.lab import free_port, is_gone, results, wait_for
from tests.support.samples import SMALL, job_of
from tests.worker.gpus import needs_gpu


def metric(port, name):
    with urlopen(f"http://127.0.0.1:{port}/metrics") as page:
        return float(re.search(rf"^evofarm_{name}\S* (\S+)", page.read().decode(), re.M)[1])


@pytest.mark.parametrize("failing", ["self-check", "capture"])
def test_failed_graphs_are_logged_and_counted_and_change_no_trial(
    lab, undisturbed, victim, failing
):
    lab.script.set(self_check_fails=failing == "self-check", uncapturable=[victim])
    lab.redis()
    worker = lab.worker("--slots", 3, "--metrics-port", port := free_port(), lease=None)
    lab.search().ends()
    assert results(lab.run) == undisturbed
    assert set(lab.status().retries) <= {"returned"}
    assert worker.log.count("trains without CUDA graphs") == 1
    assert metric(port, "worker_eager_fallback") == 1


def test_jobs_that_disturb_each_other_leave_one_slot_with_a_message_and_a_metric(lab, undisturbed):
    lab.script.set(slots_differ=True, seconds=0.05)
    lab.redis()
    worker = lab.worker("--slots", 3, "--metrics-port", port := free_port(), lease=None)
    lab.search().ends()
    assert results(lab.run) == undisturbed
    assert worker.log.count("trains one job at a time") == 1
    names = "single_slot_fallback", "slots", "eager_fallback"
    assert [metric(port, f"worker_{name}") for name in names] == [1, 1, 0]
    wait_for(lambda: lab.coord("workers", "--json").ends().rows[0]["workers"][0]["slots"] == 1)
    starts, finishes = (lab.script.journal(event) for event in ("start", "finish"))
    assert all(a["time"] <= b["time"] for a, b in zip(finishes, starts[1:], strict=False))
    worker.terminate()
    worker.ends()


def test_a_local_farm_falls_back_too(lab, undisturbed):
    lab.script.set(self_check_fails=True, slots_differ=True)
    log = lab.search("--workers", 1, "--slots", 3).ends().log
    assert "the self-check differed" in log
    assert "trains one job at a time" in log
    assert results(lab.run) == undisturbed


def test_an_idle_gpus_process_ends_and_a_busy_ones_does_not(lab, monkeypatch):
    for name in ("PYTHONPATH", "EVO_TEST_SCRIPT"):
        monkeypatch.setenv(name, lab.env[name])
    file = lab.folder / "dataset.npz"
    job = job_of(SMALL, load_dataset("mnist-sample").dataset.save(file))
    lab.script.set(seconds=1.5)
    setup = Setup("tests.support.scripted:ScriptedTrainer", "cuda:0", slots=2)
    threads = threading.active_count()
    with closing(Supervisor(setup, Timeouts(idle=0.5))) as supervisor:
        for times in 1, 2:
            assert supervisor.run(job, str(file), False, lambda: True).outcome.status == "ok"
            pid = lab.starts(job.id, times)["pid"]
            wait_for(lambda pid=pid: not psutil.pid_exists(pid))
    wait_for(lambda: threading.active_count() <= threads)


def test_a_gpu_has_several_slots_and_a_core_one():
    assert [slots_on("cpu", asked) for asked in (None, 64)] == [1, 64]
    assert [slots_on("cuda:1", asked) for asked in (None, 2, 64)] == [8, 2, 24]


def test_the_caps_reach_the_training_process_and_outlast_a_resume(lab):
    lab.search("--workers", 1, "--slots", 2, "--gpu-memory", 1.5, "--generations", 0).ends()
    lab.script.set(hold=["*"])
    earlier = len(lab.script.journal("start"))
    resumed = lab.coord("resume", lab.run, "--generations", 1)
    lab.starts(None, earlier + 2)
    [child] = resumed.children()
    assert '"slots":2,"memory":1500000000' in child.cmdline()[-1]


@pytest.mark.parametrize("device", [pytest.param("cuda:0", marks=needs_gpu)])
def test_a_gpus_worker_serves_a_search_and_killing_it_loses_nothing(real_lab, device):
    lab, longer = real_lab, ("--fraction", 1, "--epochs", 3)
    lab.search(*longer, "--device", device, "--slots", 1, "--out", lab.folder / "alone").ends()
    lab.redis()
    first = lab.worker("--device", device, "--metrics-port", port := free_port(), lease=None)
    search = lab.search(*longer)
    first.says(": ok after")
    assert metric(port, "gpu_memory_used_bytes") > 0
    assert metric(port, "gpu_temperature_celsius") > 0
    assert metric(port, "worker_eager_fallback") == 0
    wait_for(lambda: metric(port, "worker_busy_slots"))
    [child] = first.children()
    first.kill()
    wait_for(lambda: is_gone(child))
    lab.worker("--device", device, lease=None)
    search.ends()
    assert results(lab.run) == results(lab.folder / "alone")
