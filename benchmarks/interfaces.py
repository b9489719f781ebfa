"""Every command's and Python function's time and peak memory, on a usual input and on ten times it.

python -m benchmarks.interfaces [WORD...]     times only the rows whose names have one of the words

Each is a new process, so imports count. Quick ones give the median of three runs.
"""

import os
import shlex
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from itertools import count
from pathlib import Path

import psutil

ROOT = Path(__file__).resolve().parents[1]
QUICK_SECONDS = 3
START = "--preset fast --generations 1 --population 4 --epochs 2 --max-flops 2e6"
SEARCH = "preset='fast', generations=1, population=4, epochs=2, max_flops=2e6"
TABLE = "t = numpy.load('table.npy'); X, y = t[:, :-1], t[:, -1]"

# A name, the usual input, and the command. {n} is 1 or 10, and {new} a name that is not yet taken.
# `run`, `ledger` and the other inputs are those of interface_inputs.py.
ROWS = [
    ("--help", "", "evo-coord --help"),
    ("init", "", "evo-coord init {new}.toml"),
    ("workers", "8 workers", "evo-coord workers --broker {broker}"),
    ("doctor", "2,000 pictures", "evo-coord doctor --dataset pictures"),
    ("start", "2,000 pictures", f"evo-coord start {START} --dataset pictures --out {{new}}"),
    ("resume", "2,000 pictures", "evo-coord resume {copy} --generations 2"),
    ("finalize", "2,000 pictures", "evo-coord finalize {copy} --top 2 --repeats 2 --epochs 3"),
    ("train", "2,000 pictures", "evo-coord train networks.jsonl --dataset pictures --epochs 2"),
    ("predict", "2,000 pictures", "evo-coord predict run pictures"),
    ("export", "0.5 million parameters", "evo-coord export wide --out {new}"),
    ("status", "2,000 trials", "evo-coord status ledger"),
    ("trials", "2,000 trials", "evo-coord trials ledger"),
    ("trials --format csv", "2,000 trials", "evo-coord trials ledger --format csv"),
    ("report", "2,000 trials", "evo-coord report ledger"),
    ("report RUN RUN...", "6 runs of 200 trials", "evo-coord report {runs}"),
    (
        "bench",
        "120 runs",
        "evo-coord bench --function levy,zakharov --runs {n}0 --dimensions 12,30",
    ),
    ("tune", "20 settings", "evo-coord tune --algorithm de --function levy --samples {n}0"),
    ("dnm fit", "5,000 rows", "evo-coord dnm fit table.csv --target kind --out {new}.json"),
    ("dnm predict", "5,000 rows", "evo-coord dnm predict neuron.json table.csv"),
    ("dnm forecast", "2,000 rows", "evo-coord dnm forecast series.csv --target load --folds 3"),
    ("dnm study", "24 runs", "evo-coord dnm study --tasks sigmoid,sphere --runs {twice}"),
    ("evo-worker start", "until it serves", "evo-worker start --broker {broker} --metrics-port 0"),
    ("import evofarm", "", "pass"),
    ("search()", "2,000 pictures", f"evofarm.search({SEARCH}, dataset='pictures', out='{{new}}')"),
    ("Run.resume()", "2,000 pictures", "evofarm.load_run('{copy}').resume(generations=2)"),
    ("Run.finalize()", "2,000 pictures", "evofarm.load_run('{copy}').finalize(2, 2, 3)"),
    ("Run.predict()", "2,000 pictures", "evofarm.load_run('run').predict('pictures')"),
    ("predict()", "2,000 pictures", "evofarm.predict('run/model', 'pictures')"),
    ("Run.export()", "0.5 million parameters", "evofarm.load_run('wide').export('{new}')"),
    ("Run.status()", "2,000 trials", "evofarm.load_run('ledger').status()"),
    ("Run.trials()", "2,000 trials", "evofarm.load_run('ledger').trials()"),
    ("Run.report()", "2,000 trials", "evofarm.load_run('ledger').report()"),
    (
        "minimize()",
        "50,000 evaluations",
        "evofarm.minimize(lambda x: abs(x - 1).sum(), [(-9, 9)] * 30, evaluations={n} * 50_000)",
    ),
    (
        "DendriticClassifier",
        "5,000 rows",
        f"{TABLE}; m = evofarm.DendriticClassifier(random_state=0).fit(X, y > 14); "
        "m.predict_proba(X); m.describe(); m.save('{new}.json')",
    ),
    (
        "DendriticRegressor",
        "5,000 rows",
        f"{TABLE}; evofarm.DendriticRegressor(random_state=0).fit(X, y).predict(X)",
    ),
    ("load_neuron()", "5,000 rows", f"{TABLE}; evofarm.load_neuron('array.json').predict(X)"),
]
_names = (f"new{number}" for number in count())


def words(template, folder, scale, port):
    if "{copy}" in template:
        subprocess.run(["cp", "-r", "run", copy := next(_names)], cwd=folder, check=True)
        template = template.replace("{copy}", copy)
    runs = " ".join(path.name for path in folder.glob("compared*"))
    broker = f"redis://127.0.0.1:{port}/{scale}"
    line = template.format(n=scale, twice=2 * scale, new=next(_names), runs=runs, broker=broker)
    if not line.startswith("evo-"):
        return [sys.executable, "-c", f"import evofarm{', numpy' * ('numpy' in line)}; {line}"]
    program, *arguments = shlex.split(line)
    return [Path(sys.executable).with_name(program), *arguments]


def tree_bytes(process):
    """Pages that the processes share count once."""
    with suppress(psutil.Error):
        return sum(p.memory_full_info().pss for p in [process, *process.children(recursive=True)])
    return 0


def measure(command, folder):
    """Seconds, and the peak of all its processes' memory. No picture is in the cache."""
    done, peaks, began = threading.Event(), [], time.perf_counter()
    env = os.environ | {"XDG_CACHE_HOME": str(folder / next(_names))}
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with psutil.Popen(command, cwd=folder, env=env, text=True, **pipes) as process:

        def watch():
            while not done.wait(0.5):
                peaks.append(tree_bytes(process))

        threading.Thread(target=watch).start()
        log, seconds = [], None
        for line in process.stderr:
            log.append(line)
            if " serves " in line:
                seconds = time.perf_counter() - began
                time.sleep(5)  # for its training process to load
                process.terminate()
        _, status, usage = os.wait4(process.pid, 0)
        done.set()
    assert status == 0, (command, "".join(log))
    return seconds or time.perf_counter() - began, max([usage.ru_maxrss * 1024, *peaks])


def cells(template, folder, scale, port):
    def once():
        return measure(words(template, folder, scale, port), folder)

    runs = [once()]
    if runs[0][0] < QUICK_SECONDS and "evo-worker" not in template:
        runs += [once(), once()]
    seconds, peak = map(statistics.median, zip(*runs, strict=True))
    return f"{seconds:.2f} s" if seconds < 1 else f"{seconds:.1f} s", f"{peak / 1e6:,.0f} MB"


def main():
    os.environ.setdefault("NUMBA_CACHE_DIR", str(Path.home() / ".cache/evofarm"))
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    redis = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    with (
        tempfile.TemporaryDirectory() as scratch,
        subprocess.Popen(redis, stdout=subprocess.DEVNULL, cwd=scratch) as server,
    ):
        try:
            folders = {scale: Path(scratch, str(scale)) for scale in (1, 10)}
            for scale, folder in folders.items():
                # In a process of its own, since a child's peak memory starts at its parent's.
                make = [sys.executable, "-m", "benchmarks.interface_inputs", folder]
                subprocess.run([*make, str(scale), str(port), *START.split()], cwd=ROOT, check=True)
            print("| Interface | Usual input | Time | Memory | At ten times | Memory |")
            print("|---|---|--:|--:|--:|--:|")
            for name, usual, template in ROWS:
                if any(word in name for word in sys.argv[1:] or [""]):
                    scales = (1, 10) if usual[:1].isdigit() else (1,)
                    found = [c for s in scales for c in cells(template, folders[s], s, port)]
                    found += [""] * (4 - len(found))
                    print(f"| `{name}` | {usual} |", " | ".join(found), "|", flush=True)
        finally:
            server.terminate()


if __name__ == "__main__":
    main()
