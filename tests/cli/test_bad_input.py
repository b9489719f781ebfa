"""Each mistake gets one clear line, a failing status, and changes nothing."""

import socket

import pytest
import torch

from tests.support.lab import free_port

SAMPLE = "start", "--dataset", "mnist-sample"
FILES = {
    "key.toml": "populaton = 10",
    "type.toml": "population = 'many'",
    "syntax.toml": "population = = 3",
    "parameter.toml": "[parameters]\nalpah = 1",
    "nets.jsonl": '{"conv": []}',
    "empty.jsonl": "",
    "busy/thesis.tex": "precious",
}


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((*SAMPLE, "--algorithm", "mob"), "unknown algorithm 'mob'; did you mean 'mbo'"),
        ((*SAMPLE, "--metric", "f1"), "known: auto, error, balanced"),
        ((*SAMPLE, "--population", 1), "population: expected int >= 2"),
        ((*SAMPLE, "--fraction", "nan"), "fraction"),
        ((*SAMPLE, "--time", 10), "not like 90s"),
        ((*SAMPLE, "--time", "0s"), "more than zero"),
        ((*SAMPLE, "--image-size", "big"), "not like 32"),
        ((*SAMPLE, "--device", "gpu"), "unknown device"),
        ((*SAMPLE, "--parameter", "alpha=-1"), "alpha: expected float >= 0"),
        ((*SAMPLE, "--broker", "amqp://127.0.0.1"), "must look like redis://"),
        ((*SAMPLE, "--out", "busy"), "not empty"),
        ((*SAMPLE, "--out", "key.toml"), "is a file"),
        ((*SAMPLE, "--populaton", 3), "--population"),
        (("start", "key.toml"), "key.toml: unknown key 'populaton'; did you mean 'population'"),
        (("start", "type.toml"), "type.toml: key population: expected int"),
        (("start", "syntax.toml"), "line 1"),
        (("start", "parameter.toml"), "did you mean 'alpha'"),
        (("start", "absent.toml"), "cannot read absent.toml"),
        (("start", "--data-dir", "busy"), "busy"),
        (("train", "nets.jsonl"), "nets.jsonl, line 1"),
        (("train", "empty.jsonl"), "no architecture"),
        (("resume", "busy"), "holds no run"),
        (("status", "absent"), "holds no run"),
        (("trials", "absent"), "holds no run"),
        (("init", "key.toml"), "exists already"),
        (("workers",), "--broker"),
    ],
    ids=lambda value: value if isinstance(value, str) else value[0],
)
def test_one_line_and_nothing_changes(lab, arguments, words):
    (lab.folder / "busy").mkdir()
    for name, text in FILES.items():
        (lab.folder / name).write_text(text)
    assert len(lab.coord(*arguments).refuses(words).log.splitlines()) == 1
    assert not (lab.folder / "runs").exists()
    assert all((lab.folder / name).read_text() == text for name, text in FILES.items())


def test_an_unreachable_broker(lab):
    broker = "--broker", f"redis://127.0.0.1:{free_port()}"
    lab.search(*broker).refuses("cannot reach the broker", code=1)
    lab.worker(*broker).refuses("cannot reach the broker", code=1)
    assert not lab.run.exists()


def test_a_metrics_port_in_use(lab):
    lab.redis()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = "--metrics-port", taken.getsockname()[1]
        lab.worker(*port).refuses("cannot serve metrics")
        lab.search(*port).refuses("cannot serve metrics")
    assert not lab.run.exists()


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_cuda_without_a_gpu_is_not_replaced_by_the_cpu(lab):
    lab.redis()
    lab.worker("--device", "cuda:0").refuses("needs a CUDA GPU")
    del lab.env["EVO_BROKER"]
    lab.search("--device", "cuda").refuses("needs a CUDA GPU")


def test_a_run_is_never_overwritten_and_has_no_model_before_finalize(lab):
    lab.search().ends()
    before = {path: path.read_bytes() for path in lab.run.iterdir()}
    lab.search("--seed", 9).refuses("already holds a run", "evo-coord resume")
    lab.coord("predict", lab.run, "a.png").refuses("no model yet", "finalize")
    lab.coord("export", lab.run).refuses("no model yet")
    lab.coord("finalize", lab.run, "--top", 0).refuses("top")
    assert {path: path.read_bytes() for path in lab.run.iterdir()} == before
