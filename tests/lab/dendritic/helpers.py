import numpy as np
from click.testing import CliRunner

from evofarm.commands import coordinator

QUICK = {"population": 10, "generations": 10, "polish": 100}
QUICKLY = [f"--{name}={value}" for name, value in QUICK.items()]


def dnm(*arguments):
    return CliRunner().invoke(coordinator, ["dnm", *map(str, arguments)], catch_exceptions=False)


def succeeds(*arguments):
    result = dnm(*arguments)
    assert result.exit_code == 0, result.output
    return result


def refusal(*arguments):
    result = dnm(*arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert result.stderr.splitlines()[-1].startswith("Error: ")
    return result.stderr.splitlines()[-1]


def patients(count=120, seed=0):
    """Rows of text. The ill are those with a high dose at the north site."""
    rng = np.random.default_rng(seed)
    rows = [["patient id", "dose", "weight", "site", "outcome"]]
    for number in range(count):
        dose, site = rng.uniform(0, 10), rng.choice(["north", "south", "Zürich"], p=[0.5, 0.3, 0.2])
        weight = "" if number % 30 == 7 else f"{rng.normal(3200, 900):.1f}"
        outcome = "ill" if dose > 4 and site == "north" else "well"
        rows.append([str(7 * number + 11), f"{dose:.2f}", weight, str(site), outcome])
    return rows


def as_text(rows, delimiter=","):
    return "".join(delimiter.join(map(str, row)) + "\n" for row in rows)


def write(path, rows):
    path.write_text(as_text(rows), "utf-8")
    return path
