import logging
from contextlib import ExitStack

import psutil
import pytest

from evo_shared.process.machine import usable_cores, usable_memory
from evofarm import farms
from evofarm.options import Options

V1, V2 = "memory/{}memory.limit_in_bytes".format, "{}memory.max".format


@pytest.mark.parametrize(
    ("membership", "files", "limit"),
    [
        ("0::/", {V2(""): 5000}, 5000),
        ("0::/a/b", {V2("a/b/"): "max", V2("a/"): 6000, V2("other/"): 1}, 6000),
        ("0::/a/b", {V2("a/b/"): 4000, V2("a/"): 6000}, 4000),
        ("4:memory:/a\n1:cpu,cpuacct:/b\n0::/", {V1("a/"): 7000, V1("b/"): 1}, 7000),
        ("4:memory:/docker/the-hosts-path", {V1(""): 8000}, 8000),
        ("4:memory:/", {V1(""): 2**63 - 4096}, None),
        (None, {}, None),
    ],
)
def test_memory_is_the_lowest_limit_that_applies(tmp_path, membership, files, limit):
    files = {f"sys/fs/cgroup/{name}": value for name, value in files.items()}
    for name, value in (files | ({"proc/self/cgroup": membership} if membership else {})).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{value}\n")
    assert usable_memory(tmp_path) == (limit or psutil.virtual_memory().total)


def test_cores_are_those_that_joblib_allows(monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # joblib treats it as it does a quota
    assert usable_cores() == 1


@pytest.mark.parametrize(
    ("memory_gb", "dataset_gb", "asked", "workers"),
    [(64, 2, None, 3), (2.5, 0, None, 2), (6, 2, None, 1), (0.5, 0, None, 1), (0.5, 2, 2, 2)],
)
def test_memory_bounds_the_default(
    tmp_path, monkeypatch, caplog, memory_gb, dataset_gb, asked, workers
):
    monkeypatch.setattr(farms, "usable_cores", lambda: 3)
    monkeypatch.setattr(farms, "usable_memory", lambda: int(memory_gb * 1e9))
    caplog.set_level(logging.INFO, "evofarm")
    with (tmp_path / "dataset").open("wb") as file:
        file.truncate(dataset_gb * 10**9)  # sparse
    before = set(psutil.Process().children())
    with ExitStack() as stack:
        open_farm, _ = farms.prepare_farm(Options(device="cpu", workers=asked), stack)
        assert open_farm("run", tmp_path / "dataset", "hash").state.slots == workers
        assert len(set(psutil.Process().children()) - before) == workers
    assert ("Memory allows" in caplog.text) == (workers < 3 and not asked)
