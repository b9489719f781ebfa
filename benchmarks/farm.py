"""What the farm itself costs.

python -m benchmarks.farm [recovery throughput transfer ledger memory]
"""

import signal
import sys
import tempfile
import time

import psutil

from evofarm import load_run
from tests.support.lab import Lab, wait_for
from tests.support.transfer import transfer_beside_a_search

RANDOM = "--algorithm", "random", "--patience", 0


def timed(program):
    started = time.perf_counter()
    program().ends(seconds=3600)
    return time.perf_counter() - started


def recovery(lab):
    """Seconds from a blow to a worker until its job starts on another, at default settings."""
    lab.redis()
    for blow in (signal.SIGKILL, signal.SIGSTOP) * 3:
        lab.script.set(hold=["*"])
        workers = [lab.worker(lease=None), lab.worker(lease=None)]
        begun = len(lab.script.journal("start"))
        search = lab.search("--evaluations", 1, "--out", lab.folder / f"run{begun}")
        first = lab.starts(None, begun + 1)
        time.sleep(2.3)  # just after a renewal, which is the worst moment
        next(worker for worker in workers if worker.pid == first["parent"]).send_signal(blow)
        struck = time.time()
        print(f"{blow.name}: again after {lab.starts(None, begun + 2)['time'] - struck:.1f} s")
        lab.script.set()
        search.ends()
        for worker in workers:
            worker.destroy()


def throughput(lab):
    """Jobs that take no time, through Redis and two daemons into the ledger."""
    lab.redis()
    for worker in lab.worker(lease=None), lab.worker(lease=None):
        worker.says("serves")
    for population in (50, 1000):
        out, size = lab.folder / str(population), ("--population", population)
        budget = "--generations", 1000, "--evaluations", 10_000
        seconds = timed(lambda: lab.search(*RANDOM, *size, *budget, "--out", out))  # noqa: B023
        status = load_run(out).status()
        print(f"population {population}: {status.trials / seconds:.0f} jobs/s", status.retries)


def transfer(lab):
    """A 1 GB dataset to two workers through a Redis of 100 MB, beside another search."""
    for name, figure in transfer_beside_a_search(lab, 10**9, "100mb")._asdict().items():
        print(f"{name}: {round(figure, 2):,}")


def ledger(lab):
    """A real run of 100,000 trials, whose last generation is still to come."""
    lab.search(*RANDOM, "--population", 50, "--generations", 2000).ends(seconds=3600)
    print(f"{lab.status().trials:,} trials")
    for name, *arguments in (
        ("status",),
        ("trials", "--format", "jsonl"),
        ("resume", "--generations", 2001),
    ):
        seconds = timed(lambda: lab.coord(name, lab.run, *arguments))  # noqa: B023
        print(f"{name}: {seconds:.2f} s")


def memory(lab):
    """One real worker's daemon and training process, over 500 different networks."""
    lab.scripted = False
    lab.redis()
    worker = lab.worker(lease=None)
    size = "--image-size", 14, "--population", 50, "--generations", 0
    lab.search(*RANDOM, *size).ends(seconds=3600)
    for generation in range(10):
        lab.coord("resume", lab.run, "--generations", generation).ends(seconds=3600)
        daemon, child = psutil.Process(worker.pid), wait_for(worker.children)[0]
        sizes = [process.memory_info().rss / 1e6 for process in (daemon, child)]
        print(f"{lab.status().trials} jobs: daemon {sizes[0]:.0f} MB, training {sizes[1]:.0f} MB")


if __name__ == "__main__":
    measures = {m.__name__: m for m in (recovery, throughput, transfer, ledger, memory)}
    for chosen in sys.argv[1:] or measures:
        print(f"== {chosen}", flush=True)
        with tempfile.TemporaryDirectory() as folder, Lab(folder) as scratch:
            measures[chosen](scratch)
