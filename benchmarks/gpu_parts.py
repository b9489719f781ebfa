"""The parts of gpu.py, which starts this module once for each. Each keeps to its deadline."""

import json
import statistics
import subprocess
import sys
import threading
import time
from contextlib import closing
from itertools import zip_longest
from pathlib import Path
from types import SimpleNamespace

import msgspec
import torch

import evofarm
from benchmarks.baselines import plain_trainer
from benchmarks.trainer import LEARNED, error
from evo_coordinator.farm.dispatch import Dispatcher
from evo_coordinator.farm.local import LocalFarm
from evo_shared.process.messages import Setup
from evo_shared.process.supervisor import Supervisor
from evo_shared.protocol.architecture import Architecture, ConvLayer, HiddenLayer
from evo_shared.protocol.dataset import Dataset, Split, file_digest, read_info
from evo_shared.protocol.description import Limits
from evo_shared.protocol.job import Job, control_job
from evo_worker.daemon.gpu_metrics import gpu_collectors
from evo_worker.engines.cuda.queued import RUN_STEPS
from evo_worker.training.trainer import TorchTrainer
from evofarm.farms import TRAINER
from evofarm.gpu_check import check_gpu

# The baseline's first network would pay for torch's lazy imports and for loading cuDNN.
WARM_UP = Architecture(
    (ConvLayer(2, 2, "relu", 9),),
    (HiddenLayer("lstm", 8, "relu", "l1l2", 0.5), HiddenLayer("dense", 8, "relu", "none", 0.0)),
    *(200, "adam", 0.001),
)
COMPARED = 16  # networks that train at every number of slots
MARGIN_SECONDS = 5  # for ending and saving


def save(**result):
    """Only what is short is printed."""
    with Path(options.results, "results.jsonl").open("a") as file:
        file.write(json.dumps({"part": options.part, **result}) + "\n")
    shown = [f"{name}: {value}" for name, value in result.items() if name not in ("rows", "ended")]
    print("; ".join(shown) or "ended", flush=True)


def seconds_left():
    return options.deadline - MARGIN_SECONDS - time.time()


def networks():
    return msgspec.json.Decoder(Architecture).decode_lines(Path(options.networks).read_bytes())


def mnist():
    """Split as the baseline splits it."""
    file = Path(options.scratch, "mnist.npz")
    if not file.exists():
        images, labels = (t.numpy() for t in plain_trainer.load(Path(options.data), "train", "cpu"))
        images, cut = images.transpose(0, 2, 3, 1).astype("uint8"), -plain_trainer.VALIDATION_SIZE
        train, validation = Split(images[:cut], labels[:cut]), Split(images[cut:], labels[cut:])
        Dataset.of(tuple("0123456789"), train, validation, validation).save(file)
    return file


def jobs_of(chosen):
    data = file_digest(mnist()), read_info(mnist()).shape
    return [Job(n, *data, options.epochs, options.epochs, options.fraction, seed=0) for n in chosen]


def time_evofarm(chosen, slots):
    """Through the local farm. Each job's set-up and capture count; the process's start is apart."""
    jobs, launched, outcomes = jobs_of(chosen), time.perf_counter(), {}
    supervisor = Supervisor(Setup(TRAINER, options.device, slots))
    with closing(LocalFarm([supervisor], mnist())) as farm:
        dispatcher = Dispatcher(farm, "benchmark", read_info(mnist()).size("train"), Limits())
        list(dispatcher.run([control_job(jobs[0])]))
        began = time.perf_counter()
        for group in dispatcher.run(jobs):
            outcomes |= {job: trained.outcome for job, _, trained in group}
            if seconds_left() < 0:  # the costliest go first, so a part of them would mislead
                save(slots=slots, unfinished=len(jobs) - len(outcomes))
                sys.exit(1)
        seconds = time.perf_counter() - began
    rows = [{"error": outcomes[job].error, "losses": outcomes[job].losses} for job in jobs]
    result = {"per_hour": round(3600 * len(jobs) / seconds), "rows": rows}
    save(
        device=outcomes[jobs[0]].device,
        slots=slots,
        networks=len(jobs),
        start_seconds=round(began - launched, 1),
        retries=dict(dispatcher.retries),
        **{"fallbacks": supervisor.fallbacks, **result},
    )
    return result


def time_baseline(processes, seconds):
    """The first networks, as many as it ends in the time. Its start never counts against it."""
    running = []
    for number in range(processes):
        share = Path(options.scratch, f"share{number}.jsonl")
        own = [WARM_UP, *networks()[number::processes]]
        share.write_bytes(msgspec.json.Encoder().encode_lines(own))
        command = ["timeout", f"{max(seconds, 1):.0f}", sys.executable, plain_trainer.__file__]
        command += [share, "--data", options.data, "--device", options.device]
        command += ["--epochs", options.epochs, "--fraction", options.fraction]
        running.append(subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE))
    shares = [process.communicate()[0].splitlines()[1:] for process in running]
    lines = [line for turn in zip_longest(*shares) for line in turn] + [None]
    rows = list(map(json.loads, lines[: lines.index(None)]))
    if not rows:
        sys.exit("The baseline ended no network in its time.")
    # As if the networks were shared out perfectly.
    per_hour = round(3600 * len(rows) * processes / sum(row["seconds"] for row in rows))
    save(baseline_processes=processes, networks=len(rows), per_hour=per_hour, rows=rows)
    return {"per_hour": per_hour, "rows": rows}


def compare(processes, seconds):
    plain = time_baseline(processes, seconds)
    ours = time_evofarm(networks()[: len(plain["rows"])], options.slots[0])
    pairs = zip(ours["rows"], plain["rows"], strict=True)
    ratios = [error(a) / error(b) for a, b in pairs if 0 < error(b) < LEARNED]
    save(
        baseline_processes=processes,
        speed_up=round(ours["per_hour"] / plain["per_hour"], 1),
        median_error_ratio=round(statistics.median(ratios), 3) if ratios else None,
        errors_compared=len(ratios),
    )


def check():
    """What `evo-coord doctor` does."""
    for speed in check_gpu(Setup(TRAINER, options.device, options.slots[0])):
        save(torch=torch.__version__, **speed._asdict())


def throughput():
    time_evofarm(networks(), options.slots[0])


def baseline():
    compare(1, 0.75 * seconds_left())


def processes():
    for number, count in enumerate(options.processes):
        compare(count, 0.6 * seconds_left() / (len(options.processes) - number))


def search():
    """The published search, as far as it gets."""
    samples, done, collectors = [], threading.Event(), gpu_collectors(options.device)

    def watch():
        while collectors and not done.wait(0.5):
            samples.extend(sample.value for sample in next(collectors[0].collect()).samples)

    threading.Thread(target=watch, daemon=True).start()
    names = "device", "epochs", "fraction", "population", "generations"
    status = evofarm.search(
        **{name: getattr(options, name) for name in names},
        data_dir=options.data,
        time=seconds_left(),
        finalize=False,
        out=Path(options.scratch, "run"),
    ).status()
    done.set()
    names = "stopped_by", "elapsed", "generation", "trials"
    save(
        **{name: getattr(status, name) for name in names},
        best_validation_error=status.best.error,
        utilisation=statistics.fmean(samples) if samples else None,
    )


def slots():
    results = [time_evofarm(networks()[:COMPARED], count)["rows"] for count in options.slots]
    same = sum(row.count(row[0]) == len(row) for row in zip(*results, strict=True))
    save(slots=options.slots, networks=len(results[0]), same_losses_and_error=same)


def profile():
    """Each job's time until it has made cuDNN's plans and its graph, and the kernels' times."""
    trainer, jobs, first_steps = TorchTrainer(options.device), jobs_of(networks()[:8]), []
    jobs = [msgspec.structs.replace(job, stop_epoch=1) for job in jobs]
    for job in jobs:
        beats = [time.perf_counter()]
        trainer.train(job, str(mnist()), lambda beats=beats: beats.append(time.perf_counter()))
        first_steps.append(round(beats[min(RUN_STEPS + 1, len(beats) - 1)] - beats[0], 3))
    save(seconds_to_first_steps=first_steps)
    with torch.profiler.profile() as profiler:
        for job in jobs[:3]:
            trainer.train(job, str(mnist()), lambda: None)
    table = profiler.key_averages().table("self_device_time_total", 40, max_name_column_width=110)
    Path(options.results, "profile.txt").write_text(table)


def tests():
    """Those that need Redis and Celery are left to `pytest -m gpu` in a full install."""
    root, log = Path(__file__).parents[1], Path(options.results, "tests.txt")
    command = sys.executable, "-m", "pytest", "-v", "-m", "gpu", "tests/worker/test_cuda.py"
    with log.open("w") as file:
        failed = subprocess.run(command, cwd=root, stdout=file, stderr=file).returncode
    save(tests=log.read_text().splitlines()[-1].strip("= "))
    if failed:
        sys.exit(failed)


if __name__ == "__main__":
    options = SimpleNamespace(**json.loads(sys.argv[1]))
    globals()[options.part]()
    save(ended=True)
