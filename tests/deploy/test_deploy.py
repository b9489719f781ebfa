"""The files of deploy/, run with the programs that they are written for."""

import json
import re
import runpy
import shlex
import shutil
import subprocess
import time
from contextlib import suppress
from urllib.error import URLError
from urllib.parse import urlencode

import psutil
import pytest
import redis

from evo_shared.protocol.job import Outcome
from evo_shared.queue.board import Board, Report
from evo_shared.queue.broker import Broker
from evo_worker.daemon.gpu_metrics import _READINGS
from tests.support.lab import BIN, ROOT, SMALL_SEARCH, free_port, get, results, wait_for

DEPLOY = ROOT / "deploy"
DASHBOARD = DEPLOY / "grafana/dashboards/evofarm.json"
QUERIES = [
    target["expr"].replace("$__rate_interval", "20s")
    for panel in json.loads(DASHBOARD.read_text())["panels"]
    for target in panel.get("targets", ())
]


def ask(port, path):
    return get(f"http://127.0.0.1:{port}{path}")


def unit_text(name):
    return (DEPLOY / "systemd" / name).read_text().replace("/opt/evofarm/bin", str(BIN))


def start_unit(lab, name, instance):
    """Run a unit's own ExecStart line, with its specifiers expanded as systemd would."""
    [line] = re.findall(r"(?m)^ExecStart=(.*)", unit_text(name))
    folders = {"${CREDENTIALS_DIRECTORY}": "", "%E": "etc", "%S": "state"}
    for specifier, folder in folders.items():
        line = line.replace(specifier, str(lab.folder / folder))
    return lab.launch(*shlex.split(line.replace("%i", instance)))


def listening(pid):
    return [c.laddr for c in psutil.Process(pid).net_connections() if c.status == "LISTEN"]


def test_the_units_run_a_search_that_prometheus_and_the_dashboard_see(real_lab):
    lab = real_lab
    server = lab.redis(shipped=True)
    password = server.password_file
    del lab.env["EVO_PASSWORD_FILE"]  # the units name it themselves
    assert password.stat().st_mode & 0o077 == 0
    assert password.read_text() not in server.acl.read_text()
    with (
        redis.Redis("127.0.0.1", server.port) as anonymous,
        pytest.raises(redis.AuthenticationError),
    ):
        anonymous.ping()
    with Broker.parse(server.url, password).connect() as client:
        for forbidden in ("FLUSHALL",), ("CONFIG", "GET", "dir"), ("GET", "another:key"):
            with pytest.raises(redis.exceptions.NoPermissionError):
                client.execute_command(*forbidden)

    worker = start_unit(lab, "evo-worker@.service", "cpu")
    [(address, worker_port)] = wait_for(lambda: listening(worker.pid))
    assert address == "127.0.0.1"
    coordinator_port, port = free_port(), free_port()
    shutil.copytree(DEPLOY / "prometheus", lab.folder / "prometheus")
    for name, target in ("workers", worker_port), ("coordinators", coordinator_port):
        (lab.folder / f"prometheus/targets/{name}.yml").write_text(
            f"- targets: ['{address}:{target}']"
        )
    lab.launch(
        "prometheus",
        "--config.file=prometheus/prometheus.yml",
        "--storage.tsdb.path=series",
        f"--web.listen-address={address}:{port}",
    )
    (lab.folder / "etc/evofarm").mkdir(parents=True)
    (lab.folder / "etc/evofarm/digits.toml").write_text(
        "dataset = 'mnist-sample'\nimage_size = 12\nepochs = 1\nfraction = 0.02\npopulation = 4\n"
        f"generations = 100000\npatience = 0\nmetrics_port = {coordinator_port}\n"
    )
    search = start_unit(lab, "evo-coord@.service", "digits")

    unanswered = {query for query in QUERIES if "evofarm_gpu" not in query}
    assert len(unanswered) > 12

    def all_answered():
        with suppress(URLError):
            for query in list(unanswered):
                answer = json.loads(ask(port, "/api/v1/query?" + urlencode({"query": query})))
                if any(series["value"][1] != "NaN" for series in answer["data"]["result"]):
                    unanswered.remove(query)
        return not unanswered

    with suppress(AssertionError):
        wait_for(all_answered, 120)
    assert not unanswered, search.log + worker.log
    for target in worker_port, coordinator_port:
        subprocess.run(["promtool", "check", "metrics"], input=ask(target, "/metrics"), check=True)
    checkup = lab.coord("doctor", "--password-file", password, "--json").ends().rows
    assert [finding for finding in checkup if finding["topic"] == "redis"] == []

    search.terminate()
    search.ends(130)
    resumed = start_unit(lab, "evo-coord@.service", "digits")
    resumed.says("best error")
    assert "| 0 trials" not in resumed.log
    worker.terminate()
    worker.ends()
    assert password.read_text() not in worker.log + search.log + " ".join(worker.args)
    start_unit(lab, "evo-coord@.service", "misspelt").ends(2)  # RestartPreventExitStatus


def test_redis_names_no_path_that_its_container_lacks():
    service = (DEPLOY / "compose.yaml").read_text().partition("  prometheus:")[0]
    mounts = re.findall(r"(?m)^ +- \S+?:(/[^:\s]+)", service)
    [command] = re.findall(r"command: (.*)", service)
    config = re.sub("#.*", "", (DEPLOY / "redis/redis.conf").read_text())
    paths = re.findall(r"/[\w./]+", command + config)
    assert {"/data", "/etc/redis/users.acl"} <= set(paths)
    assert [path for path in paths if not path.startswith(tuple(mounts))] == []


def test_a_waiting_result_outlasts_a_restart_of_the_shipped_redis(lab):
    server = lab.redis(shipped=True)
    board, report = Board(server.client, "0" * 12), Report("b" * 64, "w", Outcome("ok", 0.1))
    board.want([report.job])
    assert board.finish(report)
    server.stop()
    server.start()
    assert list(board.read(0).values()) == [report]
    assert not board.claim(report.job, "w", 10)


def test_a_dead_redis_shows_in_the_metrics_and_costs_no_training(lab, victim, undisturbed):
    server, port = lab.redis(shipped=True), free_port()
    lab.worker(), lab.worker()
    lab.script.set(hold=[victim])
    search = lab.search("--metrics-port", port)

    def gauges():
        pattern = rb"(?m)^evofarm_run_(broker_up|running_jobs)\S+ (\S+)"
        return {k.decode(): float(v) for k, v in re.findall(pattern, ask(port, "/metrics"))}

    lab.starts(victim)
    wait_for(lambda: gauges() == {"broker_up": 1, "running_jobs": 1})
    server.stop()
    wait_for(lambda: gauges() == {"broker_up": 0, "running_jobs": 0})
    time.sleep(5)  # the lease lapses
    server.start()
    wait_for(lambda: gauges() == {"broker_up": 1, "running_jobs": 1})
    lab.script.set()
    search.ends()
    assert results(lab.run) == undisturbed
    assert len(lab.script.journal("start", victim)) == 1


def test_the_worker_unit_makes_all_device_files_outside_its_sandbox():
    before = re.findall(r"(?m)^ExecStartPre=-\+/usr/bin/env (.*)", unit_text("evo-worker@.service"))
    assert before == ["nvidia-smi -L", "nvidia-modprobe -u -c 0"]


def test_systemd_accepts_the_units(tmp_path):
    for name in ("evo-worker@.service", "evo-coord@.service"):
        (tmp_path / name).write_text(unit_text(name))
    instances = [tmp_path / "evo-worker@cpu.service", tmp_path / "evo-coord@digits.service"]
    command = "systemd-analyze", "verify", "--recursive-errors=no", *instances
    verified = subprocess.run(command, capture_output=True, text=True)
    assert (verified.returncode, verified.stderr) == (0, "")


def test_alerts_fire_when_they_should_and_never_for_idleness():
    subprocess.run(
        ["promtool", "check", "config", DEPLOY / "prometheus/prometheus.yml"], check=True
    )
    subprocess.run(["promtool", "test", "rules", ROOT / "tests/deploy/alerts_test.yml"], check=True)


def test_the_dashboard_is_what_grafanas_sdk_builds_and_names_real_gpu_metrics():
    built = runpy.run_path(DEPLOY / "grafana/build_dashboard.py")["build"]()
    assert json.loads(built) == json.loads(DASHBOARD.read_text())
    assert set(re.findall(r"evofarm_gpu_(\w+)", " ".join(QUERIES))) == set(_READINGS)


@pytest.mark.skipif(not shutil.which("docker-compose"), reason="needs docker-compose")
def test_compose_accepts_its_file_and_insists_on_a_password(lab):
    command = "docker-compose", "--file", DEPLOY / "compose.yaml", "config"
    assert "GRAFANA_PASSWORD" in lab.launch(*command).ends(1).log
    assert "prom/prometheus" in lab.launch(*command, env={"GRAFANA_PASSWORD": "x"}).ends().out


def test_the_local_farm_searches_and_leaves_nothing_running(real_lab):
    small = *SMALL_SEARCH, "--generations", 0, "--image-size", 12, "--no-finalize"
    farm = real_lab.launch(DEPLOY / "local-farm", *small, "--out", real_lab.run)
    farm.says("generation 0")
    started = farm.children()
    assert {"redis-server", "prometheus"} < {process.name() for process in started}
    farm.ends()
    assert real_lab.status().trials == 6
    assert psutil.wait_procs(started, 10)[1] == []
