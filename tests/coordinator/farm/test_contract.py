"""What both farms promise, through the one dispatcher."""

from contextlib import ExitStack, closing
from itertools import chain

import pytest
from msgspec.structs import replace

from evo_coordinator.data import load_dataset
from evo_coordinator.farm.dispatch import Dispatcher
from evo_shared.protocol.architecture import ConvLayer
from evo_shared.protocol.description import Limits
from evofarm import farms
from evofarm.options import Options
from tests.support.lab import wait_for
from tests.support.samples import SMALL, job_of


@pytest.fixture(params=["local", "celery"])
def farm(request, lab, monkeypatch):
    """A dispatcher on one worker, and a maker of jobs that differ in cost."""
    file = lab.folder / "dataset.npz"
    digest = load_dataset("mnist-sample").dataset.save(file)
    options = Options(workers=1, device="cpu")
    if request.param == "celery":
        options = Options(broker=lab.redis().url)
        lab.worker()
    monkeypatch.setattr(farms, "TRAINER", "tests.support.scripted:ScriptedTrainer")
    for name in ("PYTHONPATH", "EVO_TEST_SCRIPT"):
        monkeypatch.setenv(name, lab.env[name])

    def job(filters, **fields):
        return job_of(replace(SMALL, conv=(ConvLayer(filters, 5, "relu", 2),)), digest, **fields)

    with ExitStack() as stack:
        opened = farms.prepare_farm(options, stack)[0]("0" * 12, file, digest)
        dispatcher = Dispatcher(opened, "0" * 12, 5000, Limits(parameters=10**6))
        finish(dispatcher, [job(1)])  # now the worker has the dataset
        yield dispatcher, job


def finish(dispatcher, jobs, seconds=None):
    return list(chain.from_iterable(dispatcher.run(jobs, seconds)))


def test_equal_jobs_train_once_and_the_costliest_first(farm, lab):
    dispatcher, job = farm
    done = finish(dispatcher, [job(4), job(64), job(4), job(2), job(16)])
    assert [finished.job for finished in done] == [job(64), job(16), job(4), job(2)]
    assert len(lab.script.journal("start", job(4).id)) == 1
    assert all(finished.trained.outcome.status == "ok" and finished.worker for finished in done)


def test_the_cheapest_go_first_when_not_all_will_fit(farm):
    dispatcher, job = farm
    done = finish(dispatcher, [job(4), job(64), job(2)], seconds=0)
    assert [finished.job for finished in done] == [job(2), job(4), job(64)]


def test_weights_come_back_only_when_wanted(farm):
    dispatcher, job = farm
    wanted, plain = job(8, weights=True), job(2)
    weights = {done.job: done.trained.weights for done in finish(dispatcher, [wanted, plain])}
    assert weights == {wanted: wanted.id.encode() * 40_000, plain: None}


def test_a_network_over_the_limit_fails_without_being_sent(farm, lab):
    dispatcher, job = farm
    [(_, _, trained)] = finish(dispatcher, [job(256)])
    assert (trained.outcome.status, trained.outcome.error) == ("too-large", None)
    assert "parameters" in trained.outcome.detail
    assert lab.script.journal("start", job(256).id) == []


def test_stopping_cancels_running_and_queued_jobs_and_keeps_the_process(farm, lab):
    dispatcher, job = farm
    lab.script.set(hold=[job(64).id])
    with closing(dispatcher.run([job(64), job(32)])) as groups:
        wait_for(lambda: not next(groups) and job(64).id in dispatcher.farm.state.running)
        lab.starts(job(64).id)
    assert [finished.job for finished in finish(dispatcher, [job(2)])] == [job(2)]
    assert lab.script.journal("start", job(32).id) == []
    assert len({entry["pid"] for entry in lab.script.journal("start")}) == 1
