"""Several runs, several versions and strangers on one Redis."""

import io
import json
import signal
import subprocess
import threading

import msgspec
import pytest

from evo_shared.model import sha256
from evo_shared.protocol.architecture import ConvLayer
from evo_shared.queue.blobs import Blobs
from evo_shared.queue.board import Board, Ticket
from evo_shared.queue.broker import QUEUE_KEYS, TASK, Broker
from tests.support.lab import free_port, results, wait_for
from tests.support.samples import SMALL, job_of

PASSWORD = "s3cr/t@p#ss wörd"
ENCODED = "s3cr%2Ft%40p%23ss%20w%C3%B6rd"


def test_runs_take_turns_on_one_worker(lab, undisturbed):
    lab.redis()
    lab.script.set(seconds=0.05)
    long_run = lab.folder / "long"
    long = lab.search("--out", long_run, "--population", 2000, "--seed", 1)
    short = lab.search()
    long.says("Waiting for a worker"), short.says("Waiting for a worker")
    listed = wait_for(lambda: lab.coord("workers", "--json").ends().rows[0]["runs"][1:])
    assert listed[0]["owner"]
    assert listed[0]["queued"] > 0
    lab.worker()
    short.ends()
    assert results(lab.run) == undisturbed
    assert 5 < len(results(long_run)) < 1000


def test_a_second_coordinator_is_refused(lab, victim, undisturbed):
    lab.script.set(hold=[victim])
    search = lab.search()
    lab.starts(victim)
    assert lab.status().state == "running"
    lab.coord("resume", lab.run).refuses("another coordinator")
    lab.coord("finalize", lab.run).refuses("another coordinator")
    lab.script.set()
    search.ends()
    assert results(lab.run) == undisturbed


def test_a_stopped_run_frees_its_worker_and_drops_its_queue(lab):
    server, worker = lab.redis(), lab.worker()
    lab.script.set(hold=["*"])
    search = lab.search()
    lab.starts(None)
    wait_for(lambda: sum(map(server.client.llen, QUEUE_KEYS)))
    search.send_signal(signal.SIGINT)
    search.ends(130)
    assert sum(map(server.client.llen, QUEUE_KEYS)) == 0
    worker.says(": returned after")
    assert len(lab.script.journal("start")) == 1
    wait_for(lambda: not server.client.keys("evofarm:blob:*"))


def test_a_killed_run_leaves_only_keys_that_expire_and_jobs_that_are_dropped(lab):
    server, worker = lab.redis(), lab.worker()
    lab.script.set(hold=["*"])
    search = lab.search()
    lab.starts(None)
    wait_for(lambda: sum(map(server.client.llen, QUEUE_KEYS)))
    search.kill()
    search.wait()
    server.client.delete(*server.client.keys("evofarm:run:*:alive"))  # as its expiry would
    lab.script.set()
    worker.says("dropped")
    assert len(lab.script.journal("start")) == 1
    keys = server.client.keys()
    assert any(b"reports" in key for key in keys)
    wait_for(lambda: -1 not in map(server.client.ttl, keys), 10)
    assert all(server.client.ttl(key) <= 10 for key in keys if b":blob:" in key)
    assert all(key.startswith(b"evofarm:") for key in keys)


def test_a_worker_of_another_version_takes_no_job_and_is_explained(lab):
    lab.redis()
    lab.worker(env={"EVO_TEST_TRAINER": "99"})
    lab.search().says("Waiting for a worker")
    wait_for(lambda: "has trainer version 99" in lab.coord("workers").ends().out)
    assert "Install the same evofarm" in lab.coord("doctor").ends(1).out
    assert lab.script.journal("start") == []


def test_a_worker_of_the_first_protocol_is_explained(lab):
    client = lab.redis().client
    old = {"name": "w", "host": "h", "version": "0.2.0", "device": "cpu", "slots": 1}
    client.hset("evofarm:workers", "w", json.dumps(old | {"seen_at": client.time()[0] + 600}))
    assert "speaks protocol 1" in lab.coord("workers").ends().out


def test_redis_cluster_is_refused_by_name(lab):
    server = lab.redis("--cluster-enabled", "yes", "--cluster-port", free_port())
    lab.search().refuses("Redis Cluster", "standalone")
    assert not lab.run.exists()
    database = 0 if "valkey_version" in server.client.info() else 1  # Redis refuses to select it
    lab.worker("--broker", f"{server.url[:-1]}{database}").refuses("Redis Cluster")


def test_after_an_upgrade_a_run_is_finalized_but_not_searched_on(lab, undisturbed):
    lab.search().ends()
    lab.env["EVO_TEST_TRAINER"] = "99"
    lab.coord("resume", lab.run, "--generations", 5).refuses("trainer version 1", "finalize")
    lab.coord("finalize", lab.run, "--top", 2, "--repeats", 2).ends()
    assert lab.status().state == "finalized"
    assert results(lab.run) == undisturbed
    assert lab.coord("report", lab.run).ends().out.strip() == str(lab.run / "report.html")


def test_a_worker_refuses_bad_messages_and_goes_on(lab, undisturbed):
    server, worker = lab.redis(), lab.worker()
    huge = job_of(msgspec.structs.replace(SMALL, conv=(ConvLayer(4096, 31, "relu", 1),) * 2))
    Board(server.client, "0" * 12).want([huge.id])
    good = msgspec.json.encode(Ticket("0" * 12, job_of(SMALL))).decode()
    messages = {
        "not a ticket": {"job": 1},
        "malformed": "{nonsense",
        "over the limit": msgspec.json.encode(Ticket("0" * 12, huge)).decode(),
        "$.job.dataset": good.replace(huge.dataset, "../elsewhere"),
        "needs trainer version 7": good.replace('"trainer":1', '"trainer":7'),
    }
    with Broker.parse(server.url).celery() as app:
        for message in messages.values():
            app.send_task(TASK, [message])
        app.send_task(TASK, [good], serializer="pickle")
    for cause in (*messages, "untrusted content"):
        worker.says(cause)
    assert lab.script.journal("start") == []
    assert not server.client.pubsub_channels()  # remote control would listen on one
    assert not server.client.pubsub_numpat()
    lab.search().ends()
    assert results(lab.run) == undisturbed


def test_a_file_that_is_no_dataset_fails_its_job_and_frees_the_slot(lab):
    server, worker, run = lab.redis(), lab.worker(), "0" * 12
    content, stopping = b"no dataset", threading.Event()
    job, board = job_of(SMALL, sha256(content)), Board(server.client, run)
    offer = Blobs(server.client, stopping).offer(job.dataset, io.BytesIO(content))

    def crash():
        board.want([job.id])
        app.send_task(TASK, [msgspec.json.encode(Ticket(run, job)).decode()])
        return [r.fault for r in board.read(0.5).values() if r.fault.kind == "crash"]

    try:
        with Broker.parse(server.url).celery() as app:
            assert "the job's dataset is not one" in wait_for(crash, 30)[0].detail
    finally:
        stopping.set()
        offer.join()
    wait_for(lambda: not lab.coord("workers", "--json").ends().rows[0]["workers"][0]["jobs"])
    assert "Traceback" not in worker.log


def test_a_password_works_and_is_shown_nowhere(lab, victim, undisturbed):
    server = lab.redis("--requirepass", PASSWORD)
    (lab.folder / "secret").write_text(PASSWORD + "\r\n")
    url = f"redis://:{ENCODED}@127.0.0.1:{server.port}/0"
    lab.script.set(hold=[victim])
    workers = lab.worker("--password-file", "secret"), lab.worker("--broker", url)
    for worker in workers:
        worker.says("serves")
    search = lab.search("--broker", url, "--finalize")
    lab.starts(victim)
    # Only an idle worker's consumer notices that Redis has gone.
    wait_for(lambda: lab.status().trials == sum(row[1] <= 1 for row in undisturbed) - 1)
    server.program.destroy()
    lab.script.set()
    search.says("Waiting for the broker")
    wait_for(lambda: any("Cannot connect" in worker.log for worker in workers))
    lab.coord("doctor", "--broker", url).ends(1)
    lab.search("--broker", url, "--out", "other").refuses("cannot reach", code=1)
    server.start()
    search.ends()
    assert results(lab.run) == undisturbed

    lab.coord("resume", lab.run).refuses("password")
    lab.coord("workers", "--broker", url.replace("s3cr", "s3cr3")).refuses("password")
    lab.coord("workers", "--broker", url.replace(ENCODED, PASSWORD)).refuses("percent-encode")
    lab.coord("workers", "--broker", url.replace("//:", "//")).refuses("no password")
    written = [path for path in lab.folder.rglob("*") if path.is_file() and path.name != "secret"]
    assert lab.run / "report.html" in written
    assert [path for path in written if b"s3cr" in path.read_bytes()] == []


def test_tls_works_and_checks_the_certificate(lab, undisturbed):
    key, certificate, port = lab.folder / "key", lab.folder / "crt", free_port()
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -addext"
    files = "-keyout", key, "-out", certificate
    subprocess.run([*request.split(), "subjectAltName=DNS:localhost", *files], check=True)
    tls = "--tls-port", port, "--tls-key-file", key, "--tls-cert-file", certificate
    lab.redis(*tls, "--tls-auth-clients", "no")
    lab.worker("--broker", f"rediss://localhost:{port}").refuses("certificate", code=1)
    trusting = f":{port}/0?ssl_ca_certs={certificate}"
    lab.worker("--broker", f"rediss://127.0.0.1{trusting}").refuses("mismatch", code=1)
    lab.env["EVO_BROKER"] = f"rediss://localhost{trusting}"
    lab.worker()
    lab.search().ends()
    assert results(lab.run) == undisturbed
    untrusting = Broker.parse(f"rediss://localhost:{port}").celery()
    with untrusting.connection_for_read() as ours, pytest.raises(Exception, match="certificate"):
        ours.connect()


def test_doctor_finds_settings_that_lose_work(lab):
    lab.redis("--maxmemory", "100mb", "--maxmemory-policy", "allkeys-lru")
    findings = lab.coord("doctor", "--json", "--dataset", "nowhere").ends(1).rows
    said = json.dumps(findings)
    assert all(word in said for word in ("noeviction", "appendonly", "evo-worker start", "nowhere"))
    assert all(finding["remedy"] for finding in findings if finding["level"] != "ok")
    del lab.env["EVO_BROKER"]
    assert "5,000 training images" in lab.coord("doctor").ends().out
