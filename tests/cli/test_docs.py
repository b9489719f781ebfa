"""The commands of the README and the getting-started page, as printed but for their `--time`.

Under a short time limit, a busy machine would leave too poor a model to predict with.
"""

import re
import shlex
import subprocess

import numpy as np
import pytest
from PIL import Image
from sklearn.datasets import load_digits, load_iris

from benchmarks.pictures import write_clean
from tests.support.lab import ROOT

# These make the environment in which this test runs.
SETTING_UP = {"python3 -m venv .venv", ". .venv/bin/activate", "pip install .", "make test"}
SMALL = "--generations", 0, "--population", 2, "--epochs", 3, "--max-flops", 200_000


def commands(page):
    for block in re.findall(r"```sh\n(.*?)```", (ROOT / page).read_text(), re.DOTALL):
        for line in block.splitlines():
            words = shlex.split(line, comments=True)
            if shlex.join(words) in SETTING_UP:
                continue
            if words[0] == "make":
                recipe = subprocess.check_output(["make", "-sn", *words[1:]], cwd=ROOT, text=True)
                yield from map(shlex.split, re.findall(r"\.venv/bin/(evo-coord .*)", recipe))
            else:
                yield words


@pytest.mark.parametrize("page", ["README.md", "docs/start.md"])
def test_every_command_works(page, real_lab):
    folder, digits, iris = real_lab.folder, load_digits(n_class=3), load_iris()
    pixels = (digits.images * 15).astype(np.uint8)
    write_clean(
        folder / "pictures", pixels[1:], np.array(["zero", "one", "two"])[digits.target[1:]]
    )
    Image.fromarray(pixels[0]).resize((64, 64)).convert("RGB").save(folder / "photo.jpg")
    rows = np.column_stack([iris.data, iris.target_names[iris.target]])
    np.savetxt(folder / "table.csv", rows, "%s", ",", header="a,b,c,d,species", comments="")

    printed = {}
    for words in commands(page):
        if "--time" in words:
            at = words.index("--time")
            words[at : at + 2] = ("--generations", 1) if "resume" in words else SMALL
        printed[words[1]] = real_lab.launch(*words).ends().out
    assert "zero" in printed["predict"]
    assert list(folder.rglob("model.onnx"))


def test_every_link_leads_to_a_page_and_a_heading():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for file, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), (page.name, file)
            if heading:
                titles = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
                anchors = [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]
                assert heading in anchors, (page.name, file, heading)
