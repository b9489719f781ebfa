import shlex

import pytest
from msgspec.structs import replace

from evo_coordinator.report.run.privacy import settings_to_share
from evofarm import load_run
from tests.coordinator.report.runs import CRASH, SECRET, add_finals, add_search, new_run, scored

PICTURE = "data:image/png"


def report(tmp_path, *, public, with_images):
    folder = new_run(tmp_path / f"{SECRET}-run", public=public)
    add_search(folder, [scored(0.3), CRASH, scored(0.2)])
    add_finals(folder, [[4, None]])
    return load_run(folder.path).report(with_images=with_images).read_text("utf-8")


def test_a_private_run_shows_no_path_host_traceback_or_picture(tmp_path):
    html = report(tmp_path, public=False, with_images=False)
    for private in SECRET, str(tmp_path), "Traceback", PICTURE, "<img":
        assert private not in html
    assert "evo-coord start --dataset DATASET --data-dir DATA_DIR --seed 7" in html
    assert "worker 3" in html


def test_a_public_run_shows_its_pictures_but_no_path(tmp_path):
    html = report(tmp_path, public=True, with_images=False)
    assert SECRET not in html
    assert html.count(PICTURE) == 4
    assert "--dataset mnist --data-dir DATA_DIR" in html


def test_with_images_shows_them_all(tmp_path):
    html = report(tmp_path, public=False, with_images=True)
    assert html.count(PICTURE) == 4
    for private in (
        f"--data-dir /{SECRET}",
        f"{SECRET}-run",
        f"{SECRET}-host1",
        "Traceback",
        "59.png",
    ):
        assert private in html


@pytest.mark.parametrize(
    ("given", "shared"),
    [
        (["--dataset", "--seed", "--seed", "1"], "--dataset DATASET --seed 1"),
        (["--dataset", "--no-x", "--no-finalize"], "--dataset DATASET --no-finalize"),
        (["--no-finalize", "--new-option", "it's\nmine"], "--no-finalize --new-option NEW_OPTION"),
        (["--time", "10m", "--parameter", "rate=0.8"], "--time 10m --parameter rate=0.8"),
    ],
)
def test_only_values_known_to_be_harmless_stay_in_the_command(tmp_path, given, shared):
    with new_run(tmp_path / "run").open() as run:
        settings = replace(run.settings, command=shlex.join(["evo-coord", "start", *given]))
    assert settings_to_share(settings).command == f"evo-coord start {shared}"
