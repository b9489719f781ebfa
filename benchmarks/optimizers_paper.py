"""Our means beside those of the MBO-ABCFE paper's Tables 3 and 4, as Markdown.

evo-coord bench --paper --out PLAIN
evo-coord bench --paper --shift --out SHIFTED
python benchmarks/optimizers_paper.py PLAIN SHIFTED
"""

import argparse
import csv
import statistics
from pathlib import Path

from evo_optim.problems.catalogue import FUNCTIONS

METHODS = ("mbo", "gcmbo", "mbo-abcfe")
NAMES = {f"F{number}": name for number, name in enumerate(FUNCTIONS, 1)}


def read(path):
    with path.open() as file:
        return list(csv.DictReader(file))


def means(folder):
    rows = read(folder / "value-summary.csv")
    return {(row["Problem"], row["Method"]): float(row["Mean"]) for row in rows}


def short(value):
    return f"{value:.3g}".replace("e+0", "e").replace("e+", "e").replace("e-0", "e-")


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folders", type=Path, nargs=2)
plain, shifted = map(means, parser.parse_args().folders)
published = {}
for row in read(Path(__file__).with_suffix(".csv")):
    problem = f"{NAMES[row['function']]} {row['dimensions']}-D"
    published |= {(problem, method): float(row[method]) for method in METHODS}
    if row["function"] == "F1":
        titles = [f"{method} paper | ours | shifted" for method in METHODS]
        print(f"\n| {row['dimensions']}-D | {' | '.join(titles)} |\n|---|{'--:|' * 9}")
    cells = [short(table[problem, m]) for m in METHODS for table in (published, plain, shifted)]
    print(f"| {row['function']} {NAMES[row['function']]} | {' | '.join(cells)} |")

print("\n| | Within a factor of 3 | Lower | Higher | Median of shifted / plain |")
print("|---|--:|--:|--:|--:|")
for method in METHODS:
    keys = [key for key in published if key[1] == method]
    lower = sum(3 * plain[key] < published[key] for key in keys)
    higher = sum(plain[key] > 3 * published[key] for key in keys)
    change = statistics.median(shifted[key] / plain[key] for key in keys if plain[key])
    print(f"| {method} | {len(keys) - lower - higher} | {lower} | {higher} | {change:.2f} |")
