"""Time and memory of reading image files, beside torchvision's ImageFolder with a DataLoader.

    python -m benchmarks.load_images FOLDER [--counts 10000 100000] [--kind png|jpeg|colour|photo]

The files are made in FOLDER from Fashion-MNIST and kept for the next time. Each measurement has
a process of its own, on the cores that this one may use, with the files in the page cache.
Imports are not timed. The baseline is the best of 0 workers and a worker for each core.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
from PIL import Image

from benchmarks.pictures import FASHION, coloured

KINDS = {"png": None, "jpeg": None, "colour": (64, 64), "photo": (500, 375)}
PHOTO_INPUT = (42, 55)  # the default size for pictures of 4:3


def make_files(root: Path, count: int, kind: str) -> None:
    from evo_coordinator.data import load_dataset

    images, labels = load_dataset("fashion-mnist", data_dir=FASHION).dataset.train
    for label in range(10):
        (root / str(label)).mkdir(parents=True)
    for number in range(count):
        shift, row = divmod(number, len(images))  # shifted, so that none is a copy
        pixels = np.roll(images[row], shift, axis=1)
        image = Image.fromarray(coloured(pixels[None])[0] if KINDS[kind] else pixels[..., 0])
        suffix = "png" if kind == "png" else "jpg"
        image.resize(KINDS[kind] or image.size).save(root / f"{labels[row]}/{number}.{suffix}")


def clocks() -> np.ndarray:
    """Seconds on the wall, and of the CPU in this process and its ended children."""
    return np.array([time.perf_counter(), sum(os.times()[:4])])


def read_with_evofarm(root: str, kind: str) -> tuple[float, ...]:
    from evo_coordinator.data import load_dataset, reading  # noqa: F401

    started = clocks()
    dataset = load_dataset(root).dataset
    splits = dataset.train, dataset.validation, dataset.test
    return *(clocks() - started), sum(split.images.nbytes for split in splits)


def read_with_torchvision(root: str, kind: str, workers: str) -> tuple[float, ...]:
    import torch
    from torch.utils.data import DataLoader
    from torchvision import datasets, transforms

    transform = transforms.PILToTensor()
    if kind == "photo":
        transform = transforms.Compose([transforms.Resize(PHOTO_INPUT), transform])
    started = clocks()
    loader = DataLoader(datasets.ImageFolder(root, transform), 512, num_workers=int(workers))
    images = torch.cat([batch for batch, _ in loader])
    return *(clocks() - started), images.nbytes


def measured(cache: str, reader: str, *arguments: object) -> dict[str, float]:
    """The peak is the process's own high-water mark plus those of its children."""
    code = (
        f"from benchmarks.load_images import *; result = {reader}(*sys.argv[1:]);"
        "print(json.dumps([*result, high_water(os.getpid())]))"
    )
    command = [sys.executable, "-W", "ignore", "-c", code, *map(str, arguments)]
    children: dict[int, int] = {}
    env = os.environ | {"XDG_CACHE_HOME": cache}
    with psutil.Popen(command, env=env, stdout=subprocess.PIPE) as process:
        while process.poll() is None:
            children |= {c.pid: peak for c in process.children() if (peak := high_water(c.pid))}
            time.sleep(0.25)
        seconds, cpu, data, peak = json.load(process.stdout)
    peak += sum(children.values())
    return {"seconds": seconds, "cpu": cpu, "data": data / 1e6, "peak": peak / 1e6}


def high_water(pid: int) -> int:
    try:
        return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) * 1024
    except (OSError, IndexError):
        return 0


def compare(root: Path, kind: str, repeats: int) -> dict[str, float]:
    cores, runs = len(os.sched_getaffinity(0)), []
    for _ in range(repeats):
        for file in root.glob("*/*"):  # so that neither side waits for the disk
            file.read_bytes()
        with tempfile.TemporaryDirectory() as cache:
            first, second = (measured(cache, "read_with_evofarm", root, kind) for _ in range(2))
            theirs = [measured(cache, "read_with_torchvision", root, kind, n) for n in (0, cores)]
        runs.append(
            {
                "torchvision_seconds": min(run["seconds"] for run in theirs),
                "torchvision_cpu_seconds": min(run["cpu"] for run in theirs),
                "first_seconds": first["seconds"],
                "first_cpu_seconds": first["cpu"],
                "second_seconds": second["seconds"],
                "data_mb": first["data"],
                "peak_mb": max(first["peak"], second["peak"]),
            }
        )
    result = {key: statistics.median(run[key] for run in runs) for key in runs[0]}
    result["speedup"] = result["torchvision_seconds"] / result["first_seconds"]
    return {"cores": cores} | {key: round(value, 2) for key, value in result.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--counts", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--kind", choices=KINDS, default="png")
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    for count in args.counts:
        root = args.folder / f"{args.kind}-{count}"
        if not root.exists():
            make_files(root, count, args.kind)
        result = compare(root, args.kind, args.repeats)
        print(json.dumps({"kind": args.kind, "files": count} | result), flush=True)


if __name__ == "__main__":
    main()
