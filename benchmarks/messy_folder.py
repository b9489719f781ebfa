"""From a clean and a messy folder of Fashion-MNIST to a model, through the real commands.

    python -m benchmarks.messy_folder NEW_FOLDER [OPTIONS OF START...]

Both must give the same trials, and `predict` must reproduce the reported test error.
"""

import json
import subprocess
import sys
from pathlib import Path

from benchmarks.pictures import FASHION, write_clean, write_messy
from evo_coordinator.data import load_dataset

COUNTS = {"train": 2000, "test": 1000}
TINY_SEARCH = ["--population", "6", "--generations", "1", "--epochs", "1", "--workers", "1"]


def evo_coord(*arguments: object) -> str:
    command = [Path(sys.executable).with_name("evo-coord"), *map(str, arguments)]
    return subprocess.check_output(command, text=True)


def json_lines(text: str) -> list[dict]:
    return [json.loads(line) for line in text.splitlines()]


def make_folders(root: Path) -> None:
    fashion = load_dataset("fashion-mnist", data_dir=FASHION).dataset
    names = [f"{name.replace('/', ' or ')} (été)" for name in fashion.info.classes]
    for split, count in COUNTS.items():
        images, labels = (array[:count] for array in getattr(fashion, split))
        texts = [names[label] for label in labels]
        write_clean(
            root / "clean" / split, write_messy(root / "messy" / split, images, texts), texts
        )


def main(root: Path, options: list[str]) -> None:
    make_folders(root)
    trials, reproduced = {}, []
    for name in "clean", "messy":
        run, tests = root / f"{name}-run", root / name / "test"
        evo_coord("start", "--dataset", root / name, "--out", run, *options)
        found = json_lines(evo_coord("trials", run, "--format", "jsonl"))
        trials[name] = sorted(json.dumps([t["architecture"], t["error"]]) for t in found)
        reported = json.loads(evo_coord("status", run, "--json"))["winner"]["model"]["test_error"]
        predictions = json_lines(evo_coord("predict", run, tests, "--json"))
        wrong = sum(Path(p["file"]).relative_to(tests).parts[0] != p["label"] for p in predictions)
        result = {
            "folder": name,
            "trials": len(found),
            "reported_test_error": reported,
            "predicted_test_error": wrong / len(predictions),
            "test_files": len(predictions),
            "reports": [path.name for path in run.glob("*.html")],
        }
        print(json.dumps(result), flush=True)
        reproduced.append(abs(reported - wrong / COUNTS["test"]) < 1e-9)
    same = trials["clean"] == trials["messy"]
    print(json.dumps({"same_trials": same, "error_reproduced": all(reproduced)}))
    sys.exit(not (same and all(reproduced)))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] or TINY_SEARCH)
