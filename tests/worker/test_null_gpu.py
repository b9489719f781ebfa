"""torch's real CUDA code on the null GPU: which calls are made, and how each failure ends."""

import sys
from contextlib import closing

import pytest

from evo_coordinator.data import load_dataset
from evo_shared.process.messages import Setup
from evo_shared.process.supervisor import Supervisor
from evofarm.farms import TRAINER
from tests import null_gpu
from tests.coordinator.farm.test_gpu_workers import metric
from tests.support.lab import SMALL_SEARCH, free_port
from tests.support.samples import SMALL, job_of

pytestmark = pytest.mark.skipif(bool(null_gpu.missing()), reason=str(null_gpu.missing()))


@pytest.fixture
def lab(real_lab):
    real_lab.env |= null_gpu.environment() | {"EVO_DEVICE": "auto"}
    return real_lab


def scenario(lab, name):
    [result] = lab.launch(sys.executable, "-m", "tests.null_gpu.scenarios", name).ends().rows
    return result


def fault_with(monkeypatch, tmp_path, **settings):
    for name, value in (null_gpu.environment() | settings).items():
        monkeypatch.setenv(name, value)
    file = tmp_path / "dataset.npz"
    job = job_of(SMALL, load_dataset("mnist-sample").dataset.save(file))
    with closing(Supervisor(Setup(TRAINER, "cuda:0", graphs=False))) as supervisor:
        return supervisor._in_slots(job, str(file), 1, lambda: True)


def test_random_networks_on_eight_slots_make_small_graphs_and_no_illegal_call(lab):
    found = scenario(lab, "random_networks")
    assert found["networks"] == 96
    assert found["illegal"] == 0
    assert 30 < found["mean nodes"] <= 80
    assert found["replays"] > found["graphs"] == found["graphs destroyed"] > 96


def test_recurrent_layers_train_with_tf32_and_a_stored_score_is_without(lab):
    found = scenario(lab, "recurrent_precision")
    assert found["trained"]["recurrent with TF32"] > 0
    assert found["trained"]["recurrent without TF32"] == 0
    assert found["scored"] == found["trained"]


def test_a_capture_without_memory_leaves_no_graph_to_be_destroyed_outside_the_lock(lab):
    assert scenario(lab, "capture_without_memory") == {
        "illegal": 0,
        "graphs": 1,
        "graphs destroyed": 1,
    }


def test_a_cuda_error_keeps_its_cause(monkeypatch, tmp_path):
    fault = fault_with(monkeypatch, tmp_path, NULL_CC="61")
    assert fault.kind == "crash"
    assert "no kernel image is available" in fault.summary


@pytest.mark.parametrize(
    ("settings", "kind"), [({"NULL_WS_GB": "100"}, "memory"), ({"NULL_BROKEN_CUDNN": "1"}, "crash")]
)
def test_cudnn_without_memory_is_told_from_a_broken_one(monkeypatch, tmp_path, settings, kind):
    fault = fault_with(monkeypatch, tmp_path, **settings)
    assert fault.kind == kind
    assert "unable to find an engine" in fault.summary


@pytest.mark.parametrize(
    ("settings", "cause"),
    [({"NULL_CC": "61"}, "compute capability 6.1"), ({"NULL_DRIVER": "12040"}, "too old")],
)
def test_a_gpu_that_torch_cannot_use_is_refused_or_passed_over(lab, settings, cause):
    lab.search("--device", "cuda", env=settings).refuses(cause, "CUDA 12.6")
    assert not lab.run.exists()
    log = lab.search("--workers", 1, "--generations", 0, env=settings).ends().log
    assert all(words in log for words in (cause, "CUDA 12.6", "worker(s) on cpu"))
    found = lab.coord("doctor", "--json", env=settings).ends().rows
    assert [cause in row["finding"] for row in found if row["topic"] == "devices"] == [True]
    assert {row["level"] for row in found if row["topic"] == "devices"} == {"warning"}


def test_a_driver_that_is_not_ready_is_a_failure_that_may_pass(lab):
    lab.redis()
    worker = lab.worker("--device", "cuda:0", env={"NULL_DRIVER_NOT_LOADED": "1"})
    worker.refuses("driver is not ready", code=1)


def test_doctor_runs_the_self_check_and_times_both_paths(lab):
    [found] = [r for r in lab.coord("doctor", "--json").ends().rows if r["topic"] == "cuda:0"]
    assert found["level"] == "ok"
    assert all(word in found["finding"] for word in ("Null GPU", "images a second", "eager"))


def test_doctor_names_a_gpu_that_cannot_train(lab):
    found = lab.coord("doctor", "--json", env={"NULL_BROKEN_CUDNN": "1"}).ends(1).rows
    [problem] = [row for row in found if row["level"] == "problem"]
    assert "unable to find an engine" in problem["finding"]


def test_a_search_goes_through_a_gpu_worker_to_a_model_and_a_report(lab):
    lab.redis()
    worker = lab.worker("--device", "cuda:0", "--metrics-port", port := free_port(), lease=None)
    lab.coord("start", *SMALL_SEARCH, "--generations", 1, "--out", lab.run).ends()
    status = lab.status()
    assert (status.state, status.retries) == ("finalized", {})
    assert [hardware.split(", ")[:2] for hardware in status.hardware] == [["Null GPU", "bfloat16"]]
    assert (lab.run / "model/model.safetensors").exists()
    assert "Null GPU" in (lab.run / "report.html").read_text()
    assert null_gpu.ILLEGAL not in worker.log
    for name in "worker_eager_fallback", "worker_single_slot_fallback", "gpu_utilization_ratio":
        assert metric(port, name) == 0
