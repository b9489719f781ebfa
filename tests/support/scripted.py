"""A quick trainer that misbehaves on request, so that faults can be aimed at one job.

Its score depends on the job alone. It runs in the real training process, behind the real farms.
The folder in EVO_TEST_SCRIPT holds its rules, and the journal of what it did.
"""

import json
import os
import signal
import time
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from evo_shared.protocol.dataset import read_info
from evo_shared.protocol.fault import GraphsFailed, SlotsFailed
from evo_shared.protocol.job import Outcome, Trained, digest


class Script:
    def __init__(self, folder):
        self.folder = Path(folder)
        self.folder.mkdir(exist_ok=True)

    def set(self, **rules):
        """`seconds` for a job, `epoch_seconds`, and for each mishap jobs, datasets or ["*"]."""
        partial = self.folder / "rules.partial"
        partial.write_text(json.dumps(rules))
        partial.replace(self.folder / "rules")

    def rules(self):
        path = self.folder / "rules"
        return json.loads(path.read_text()) if path.exists() else {}

    def note(self, event, job):
        entry = {"event": event, "job": job, "pid": os.getpid(), "parent": os.getppid()}
        with (self.folder / "journal").open("a") as journal:
            journal.write(json.dumps(entry | {"time": time.time()}) + "\n")

    def journal(self, event, job=None):
        path = self.folder / "journal"
        lines = path.read_text().split("\n")[:-1] if path.exists() else []
        return [
            e for e in map(json.loads, lines) if e["event"] == event and job in (None, e["job"])
        ]


class ScriptedTrainer:
    def __init__(self, device, memory, graphs, slots):
        self.script, self.graphs = Script(os.environ["EVO_TEST_SCRIPT"]), graphs
        if graphs and self.script.rules().get("self_check_fails"):
            raise GraphsFailed("the self-check differed")
        if slots > 1 and self.script.rules().get("slots_differ"):
            raise SlotsFailed("other jobs changed a result")

    def train(self, job, dataset_file, beat):
        name, started = job.id, time.monotonic()
        self.script.note("start", name)
        beat()
        rules = self.script.rules()

        def due(mishap):
            return bool({name, job.dataset, "*"} & set(rules.get(mishap, ())))

        first_time = due("hang_once") or due("memory_once")
        first_time = first_time and len(self.script.journal("start", name)) == 1
        if due("segfault"):
            signal.raise_signal(signal.SIGSEGV)
        if due("explode"):
            raise RuntimeError("the driver is broken")
        if due("uncapturable") and self.graphs:
            raise GraphsFailed("a step could not be captured")
        if due("oom_kill"):
            signal.raise_signal(signal.SIGKILL)
        if due("memory") or (due("memory_once") and first_time):
            np.empty(1 << 60, np.uint8)
        if due("hang") or (due("hang_once") and first_time):
            time.sleep(3600)
        by_size = rules.get("epoch_seconds", 0) * job.stop_epoch * job.fraction
        while due("hold") or time.monotonic() < started + rules.get("seconds", 0) + by_size:
            time.sleep(0.01)
            beat()
            rules = self.script.rules()
        self.script.note("finish", name)
        return self.score(job, dataset_file, time.monotonic() - started)

    def score(self, job, dataset_file, seconds):
        error = 0.9 * int(digest(job.architecture)[:6], 16) / 16**6 + job.seed % 1000 / 1e5
        test_error = predictions = None
        if job.test:
            guesses = np.full(read_info(Path(dataset_file)).size("test"), job.seed % 2, "<u2")
            test_error, predictions = 1 - error, guesses.tobytes()  # the worst look the best
        losses, hardware = (1.0,) * job.stop_epoch, os.environ.get("EVO_TEST_DEVICE", "script")
        outcome = Outcome("ok", error, (error,), losses, test_error, predictions, seconds, hardware)
        for passed, rung in enumerate(job.rungs or (), 1):
            outcome = replace(outcome, rung_errors=(error,) * passed)
            if error > rung.threshold:
                return Trained(
                    replace(outcome, status="pruned", error=None, losses=losses[: rung.epoch])
                )
        return Trained(outcome, job.id.encode() * 40_000 if job.weights else None)
