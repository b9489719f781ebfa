"""The published protocol on MNIST through Redis and two daemons, within a time limit.

python -m benchmarks.mnist_search --data DIR --out RUN [--time 30m] [--late FILE]
"""

import argparse
import tempfile
from pathlib import Path

import msgspec

from evofarm import load_run
from tests.support.lab import Lab

LATE_NETWORKS = 24


def busy_seconds(worker):
    """Cancelled jobs are work too, so this comes from the worker's log, not from the ledger."""
    ended = (line for line in worker.log.splitlines() if " after " in line)
    return sum(float(line.split(" after ")[1].split()[0]) for line in ended)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--time", default="30m")
    parser.add_argument("--late", type=Path, help="write the last networks tried to this file")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Lab(folder, scripted=False) as lab:
        lab.redis()
        workers = lab.worker(lease=None), lab.worker(lease=None)
        options = "--data-dir", args.data.resolve(), "--out", args.out.resolve()
        search = lab.coord("start", *options, "--population", 10, "--time", args.time)
        print(search.ends(seconds=None).log + search.out)
        busy = sum(map(busy_seconds, workers))
    run = load_run(args.out)
    status, trials = run.status(), run.trials()
    searched = max(trial.elapsed for trial in trials)
    print(f"{len(trials)} trials in {searched:.0f} s: {3600 * len(trials) / searched:.0f} an hour")
    print(f"workers busy {busy / 2 / status.elapsed:.1%} of {status.elapsed:.0f} s")
    if args.late:
        late = [trial.architecture for trial in trials[-LATE_NETWORKS:]]
        args.late.write_bytes(msgspec.json.Encoder().encode_lines(late))


if __name__ == "__main__":
    main()
