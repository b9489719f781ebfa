"""A card's figures: candidates per hour and errors against the yardstick, and a published search.

It runs from a clone with no install. All parts but `search` need only torch, NumPy, safetensors and
msgspec. Each measurement is kept in the results folder, so a stopped run goes on.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import threading
import time
from contextlib import closing
from functools import partial
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SOURCES = [str(ROOT / name) for name in ("", "shared", "coordinator", "gpu_worker", "cli")]
sys.path[:0] = SOURCES
os.environ["PYTHONPATH"] = os.pathsep.join([*SOURCES, *filter(None, [os.getenv("PYTHONPATH")])])

import msgspec

from benchmarks.trainer import LEARNED, error
from benchmarks.yardstick import plain_trainer
from evo_coordinator.farm.dispatch import Dispatcher
from evo_coordinator.farm.local import LocalFarm
from evo_shared.architecture import Architecture
from evo_shared.cost import Limits
from evo_shared.dataset import Dataset, Split
from evo_shared.job import Job
from evo_shared.training.messages import Setup
from evo_shared.training.supervisor import Supervisor, control_job


def kept(options, name, measure):
    file = options.results / f"{name}.json"
    if not file.exists():
        file.write_text(json.dumps(measure()))
    return json.loads(file.read_text())


def mnist(options):
    """Split as the yardstick splits it."""
    images, labels = (t.numpy() for t in plain_trainer.load(options.data, "train", "cpu"))
    images, cut = images.transpose(0, 2, 3, 1).astype("uint8"), -plain_trainer.VALIDATION_SIZE
    train, validation = Split(images[:cut], labels[:cut]), Split(images[cut:], labels[cut:])
    dataset = Dataset.of(tuple("0123456789"), train, validation, validation)
    file = options.results / "mnist.npz"
    return file, dataset.save(file), dataset.info


def time_evofarm(options, slots):
    """Through the local farm. Each job's set-up and capture count; the process's start is apart."""
    file, digest, info = mnist(options)
    networks = msgspec.json.Decoder(Architecture).decode_lines(options.networks.read_bytes())
    budget = options.epochs, options.epochs, options.fraction
    jobs = [Job(network, digest, info.shape, *budget, seed=0) for network in networks]
    launched = time.perf_counter()
    supervisor = Supervisor(Setup("evo_worker.trainer:TorchTrainer", options.device, slots))
    with closing(LocalFarm([supervisor], file)) as farm:
        dispatcher = Dispatcher(farm, "benchmark", info.size("train"), Limits())
        list(dispatcher.run([control_job(jobs[0])]))
        started = time.perf_counter()
        outcomes = {job: done.outcome for group in dispatcher.run(jobs) for job, _, done in group}
        seconds = time.perf_counter() - started
    return {
        "device": outcomes[jobs[0]].device,
        "graphs": supervisor.setup.graphs,
        "retries": dispatcher.retries,
        "start": started - launched,
        "seconds": seconds,
        "rows": [{"error": outcomes[job].error, "losses": outcomes[job].losses} for job in jobs],
    }


def time_yardstick(options, processes):
    """Neither its start nor an uneven share of the networks counts against it."""
    lines, running = options.networks.read_text().splitlines(), []
    for number in range(processes):
        share = options.results / f"share{number}.jsonl"
        share.write_text("\n".join(lines[number::processes]))
        command = [sys.executable, plain_trainer.__file__, share, "--data", options.data]
        command += ["--device", options.device, "--epochs", options.epochs]
        command += ["--fraction", options.fraction]
        running.append(subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE))
    rows = [None] * len(lines)
    for number, process in enumerate(running):
        rows[number::processes] = map(json.loads, process.communicate()[0].splitlines())
    return {"seconds": sum(row["seconds"] for row in rows) / processes, "rows": rows}


def ours(options):
    return {
        slots: kept(options, f"evofarm-{slots}", partial(time_evofarm, options, slots))
        for slots in options.slots
    }


def per_hour(result):
    return 3600 * len(result["rows"]) / result["seconds"]


def throughput(options):
    results = ours(options)
    for slots, result in results.items():
        print(
            f"{result['device']}, {slots} slot(s): {per_hour(result):,.0f} an hour after a start "
            f"of {result['start']:.1f} s; graphs: {result['graphs']}; retries: {result['retries']}"
        )
    first, *others = (result["rows"] for result in results.values())
    same = sum(row.count(row[0]) == len(row) for row in zip(first, *others, strict=True))
    print(
        f"{same} of {len(first)} networks have the same losses and error at {list(results)} slots"
    )


def baseline(options):
    slots, result = next(iter(ours(options).items()))
    for processes in options.processes:
        measure = partial(time_yardstick, options, processes)
        plain = kept(options, f"yardstick-{processes}", measure)
        pairs = zip(result["rows"], plain["rows"], strict=True)
        ratios = [error(a) / error(b) for a, b in pairs if error(b) < LEARNED]
        median = f"{statistics.median(ratios):.3f}" if ratios else "none"
        print(
            f"yardstick, {processes} process(es): {per_hour(plain):,.0f} an hour. evofarm at "
            f"{slots} slot(s): {per_hour(result) / per_hour(plain):.1f}x; "
            f"median ratio of errors {median} over {len(ratios)} networks"
        )


def time_search(options, name):
    import evofarm
    from evo_worker.daemon.gpu_metrics import gpu_collectors

    samples, done, collectors = [], threading.Event(), gpu_collectors(options.device)

    def watch():
        while collectors and not done.wait(0.5):
            samples.extend(sample.value for sample in next(collectors[0].collect()).samples)

    threading.Thread(target=watch, daemon=True).start()
    run = evofarm.search(
        data_dir=options.data,
        device=options.device,
        finalize=False,
        out=options.results / name,
        **{
            key: getattr(options, key)
            for key in ("epochs", "fraction", "population", "generations")
        },
    )
    done.set()
    status = run.status()
    return {
        "seconds": status.elapsed,
        "distinct networks": status.trials,
        "best validation error": status.best.error,
        "utilisation": statistics.fmean(samples) if samples else None,
        "trials": [(trial.job, trial.outcome.error) for trial in run.trials()],
    }


def search(options):
    import evofarm

    first = kept(options, "search", partial(time_search, options, "run"))
    print({name: value for name, value in first.items() if name != "trials"})
    run = evofarm.load_run(options.results / "run")
    run.finalize(options.top, options.repeats, 6 * options.epochs)
    for finalist in run.status().finalists:
        print(finalist.test, finalist.architecture.describe())
    again = kept(options, "search-again", partial(time_search, options, "run-again"))
    print("the same trials a second time:", first["trials"] == again["trials"])


def main():
    parts = {part.__name__: part for part in (throughput, baseline, search)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="folder of MNIST's IDX .gz files")
    parser.add_argument("--results", type=Path, required=True)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--device", default="cuda:0")
    parser.add_argument("--networks", type=Path, default=ROOT / "benchmarks/networks/fresh96.jsonl")
    parser.add_argument(
        "--slots", type=int, nargs="+", default=[8, 1, 16], help="the default first"
    )
    parser.add_argument("--processes", type=int, nargs="+", default=[1, 2, 4, 8])
    parser.add_argument("--fraction", type=float, default=0.5)
    sizes = {"epochs": 5, "population": 50, "generations": 100, "top": 20, "repeats": 3}
    for name, default in sizes.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    options.results.mkdir(parents=True, exist_ok=True)
    sys.stdout.reconfigure(line_buffering=True)
    for name in options.parts:
        parts[name](options)


if __name__ == "__main__":
    main()
