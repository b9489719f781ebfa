"""Checks and times everything on a real GPU within ten minutes, the most important part first.

It runs from a clone with no install, and needs no network. Each result is added to results.jsonl
as it comes, and a second run skips the parts that ended. `--pack` makes a folder to carry to a
machine that has only torch and the usual scientific libraries. The parts are in gpu_parts.py.
"""

import argparse
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SOURCES = ("shared", "coordinator", "gpu_worker", "cli")
# Each part's share of the time. What one leaves goes to those after it.
PARTS = {
    "check": 2,
    "throughput": 4,
    "baseline": 4,
    "search": 4,
    "slots": 2,
    "profile": 1,
    "tests": 2,
    "processes": 2,
}
WHEELS = ("msgspec", "redis", "platformdirs", "clevercsv", "chardet")
MOST_BYTES = 60 << 20


def pack(options):
    folder = options.pack
    for name in (*SOURCES, "benchmarks", "tests"):
        litter = shutil.ignore_patterns("__pycache__", "fixtures")
        shutil.copytree(ROOT / name, folder / name, ignore=litter)
    shutil.copy(ROOT / "pyproject.toml", folder)
    shutil.copytree(options.data, folder / "mnist", copy_function=shutil.copyfile)
    if options.wheels:
        platforms = [f"--platform=manylinux{tag}_x86_64" for tag in ("_2_28", "_2_17", "2014")]
        pip("download", "--only-binary=:all:", "--python-version", options.python, *platforms,
            "--dest", folder / "wheels", *options.wheels)  # fmt: skip
    size = sum(path.stat().st_size for path in folder.rglob("*"))
    if size > MOST_BYTES:
        sys.exit(f"{folder} has {size >> 20} MiB, more than {MOST_BYTES >> 20}")
    print(f"{folder} has {size >> 20} MiB. In it, run: python benchmarks/gpu.py --results FOLDER")


def pip(command, *arguments):
    quietly = "--quiet", "--no-deps", "--disable-pip-version-check"
    subprocess.run([sys.executable, "-m", "pip", command, *quietly, *arguments], check=True)


def run_parts(options, scratch):
    """Each part has its own process, so one that hangs or crashes costs only its own time."""
    end = time.monotonic() + 60 * options.minutes
    paths = [ROOT, *(ROOT / name for name in SOURCES), *filter(None, [os.getenv("PYTHONPATH")])]
    if wheels := list(ROOT.glob("wheels/*.whl")):
        pip(
            "install",
            "--no-index",
            "--upgrade",
            "--no-compile",
            "--target",
            scratch / "site",
            *wheels,
        )
        paths.append(scratch / "site")
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, paths))}
    options.results.mkdir(parents=True, exist_ok=True)
    (results := options.results / "results.jsonl").touch()
    ended = {row["part"] for row in map(json.loads, results.open()) if row.get("ended")}
    parts, failed = [part for part in options.parts if part not in ended], []
    for number, part in enumerate(parts):
        seconds = (end - time.monotonic()) * PARTS[part] / sum(map(PARTS.get, parts[number:]))
        print(f"== {part}, for up to {seconds:.0f} s", flush=True)
        given = vars(options) | {
            "part": part,
            "deadline": time.time() + seconds,
            "scratch": scratch,
        }
        command = sys.executable, "-m", "benchmarks.gpu_parts", json.dumps(given, default=str)
        process = subprocess.Popen(command, env=environment, start_new_session=True)
        try:
            process.wait(seconds)
        except subprocess.TimeoutExpired:
            print(f"{part} ran out of time", flush=True)
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
        failed += [part] * bool(process.wait())
    if failed:
        sys.exit(f"These parts did not end: {' '.join(failed)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=ROOT / "mnist", help="MNIST's IDX .gz files")
    goal = parser.add_mutually_exclusive_group(required=True)
    goal.add_argument("--results", type=Path, metavar="FOLDER")
    goal.add_argument("--pack", type=Path, metavar="FOLDER")
    parser.add_argument("--wheels", nargs="*", default=WHEELS, help="what the machine lacks")
    parser.add_argument("--python", default="3.12", help="its version there")
    parser.add_argument("--minutes", type=float, default=9.5)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--device", default="cuda:0")
    parser.add_argument("--networks", type=Path, default=ROOT / "benchmarks/networks/fresh96.jsonl")
    parser.add_argument("--slots", type=int, nargs="+", default=[8, 1, 16], help="the usual first")
    parser.add_argument("--processes", type=int, nargs="+", default=[4], help="of the baseline")
    parser.add_argument("--fraction", type=float, default=0.5)
    for name, default in {"epochs": 5, "population": 50, "generations": 100}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    if not list(options.data.glob("train-*.gz")):
        parser.error(f"{options.data} does not hold MNIST's .gz files; name them with --data")
    if options.pack:
        pack(options)
        return
    with tempfile.TemporaryDirectory() as scratch:
        run_parts(options, Path(scratch))


if __name__ == "__main__":
    main()
