"""Runs a command once for each system call that changes a file, and kills it at that call.

`killer.py FOLDER exchange|renames COMMAND...` begins each time in a copy of FOLDER/before. It
leaves FOLDER/killed/N, and in FOLDER/retried/N what the same command then makes of that. Each try
is a fork, which finds its imports, trainings and ONNX file ready from an undisturbed first one.
"""

import ctypes
import gc
import io
import os
import re
import shutil
import signal
import subprocess
import sys
from collections import Counter
from functools import cache
from pathlib import Path

from evo_coordinator.farm.base import Delivery, FarmState
from evo_coordinator.report import page
from evo_coordinator.report.run import sections
from evo_worker.models import export
from evo_worker.training.trainer import TorchTrainer
from evofarm import commands, wiring

CHANGES = "/^(open|creat|p?write|f(data)?sync|ftruncate|rename|mkdir|rmdir|unlink|utime|f?chmod)"
PR_SET_PTRACER = 0x59616D61


@cache
def trained(job):
    return TorchTrainer("cpu").train(job, "run/dataset.npz", lambda: None)


class ThisProcess:
    def __init__(self, *_):
        self.state, self.jobs = FarmState(slots=1), []
        self.cancel, self.kinds = self.jobs.clear, set

    def room(self):
        return 1

    def submit(self, job, **_):
        self.jobs.append(job)

    def collect(self, _):
        return [Delivery(job.id, "here", trained(job)) for job in [self.jobs.pop(0)]]


def run(folder, command):
    os.chdir(folder)
    commands.coordinator.main(command, standalone_mode=False)


def traced(folder, command, *options):
    """The exit status of a fork under strace, and the calls that it made."""
    wait, go = os.pipe()
    if not (child := os.fork()):
        try:
            ctypes.CDLL(None).prctl(PR_SET_PTRACER, ctypes.c_ulong(os.getppid()), 0, 0, 0)
            sys.stdout = sys.stderr = io.StringIO()
            os.read(wait, 1)
            run(folder, command)
            os._exit(0)
        finally:
            os._exit(1)
    strace = ["strace", "-p", str(child), "-e", f"trace={CHANGES}", *options]
    with subprocess.Popen(strace, stderr=subprocess.PIPE, text=True, errors="replace") as tracer:
        attached = tracer.stderr.readline()
        os.write(go, b".")
        assert "attached" in attached, attached
        calls = tracer.stderr.readlines()
    os.close(wait), os.close(go)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), calls


def main(root, swap, command):
    def fresh(name):
        return shutil.copytree(root / "before", root / name)

    wiring.prepare_farm = lambda *_: (ThisProcess, None)
    export.to_onnx = remembered(export.to_onnx)
    sections.sections = lambda *_: {}
    page.write_page = lambda target, *_, **__: page.write_text(target, "a report")
    run(fresh("after"), command)
    gc.freeze()  # or a collection in a fork would copy all of torch's objects

    as_on_nfs = ["-e", "inject=renameat2:error=EINVAL"] * (swap == "renames")
    code, calls = traced(fresh("counted"), command, *as_on_nfs)
    assert code == 0
    seen = Counter()
    for number, call in enumerate(calls):
        name = re.match(r"\w*", call)[0]
        seen[name] += 1
        if not name or (name.startswith("open") and "O_CREAT" not in call):
            continue
        if as_on_nfs and name not in ("rename", "renameat"):  # all else is as with an exchange
            continue
        killed, kill = fresh(f"killed/{number}"), f"inject={name}:signal=KILL:when={seen[name]}"
        assert traced(killed, command, "-e", kill, *as_on_nfs)[0] == -signal.SIGKILL, call
        run(shutil.copytree(killed, root / f"retried/{number}"), command)


def remembered(to_onnx):
    made = {}
    return lambda model: made.get(model.weights) or made.setdefault(model.weights, to_onnx(model))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], sys.argv[3:])
