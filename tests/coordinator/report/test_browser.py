"""What a reader sees, in a real browser."""

import shutil
from contextlib import ExitStack, contextmanager

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from evofarm import load_run
from tests.coordinator.report.runs import (
    CRASH,
    add_finals,
    add_search,
    new_run,
    random_outcomes,
    scored,
)

CLASSES = ("<script>alert(1)</script>", '"><img src=x>', "$x^$ {{ 1 }} &amp;", "猫")
OUTCOMES = random_outcomes(40)


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    assert chromium, "the report's tests need chromium on PATH: apt-get install chromium"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium).new_context(offline=True)


@contextmanager
def opened(browser, file):
    """Fails on any console message, error, dialog or further request."""
    page, address, trouble = browser.new_page(), file.as_uri(), []
    page.on("console", lambda message: trouble.append(message.text))
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: request.url == address or trouble.append(request.url))
    page.goto(address)
    yield page
    page.close()
    assert not trouble, str(trouble)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = new_run(tmp_path_factory.mktemp("report") / "run", CLASSES, per_class=25)
    add_search(folder, OUTCOMES)
    add_finals(folder, [[30, 10, 20], [2, None, 4], [None] * 3])
    load_run(folder.path).report(with_images=True)
    return folder


@pytest.fixture(scope="module")
def page(browser, finished):
    with opened(browser, finished.report_file) as page:
        yield page


@pytest.fixture
def visit(browser):
    with ExitStack() as stack:
        yield lambda file: stack.enter_context(opened(browser, file))


def cells(page, table):
    script = "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
    return page.eval_on_selector_all(f"{table} tbody tr:not([hidden])", script)


def words(page, selector="body"):
    return " ".join(page.inner_text(selector).split())


def test_users_text_stays_text(page):
    assert [row[0] for row in cells(page, ".confusion")] == list(CLASSES)
    assert {row[0] for row in cells(page, "#classes-table")} == set(CLASSES)
    assert f"{CLASSES[3]} → {CLASSES[0]}" in words(page, ".pictures")
    assert "/my <i>pictures/99.png" in words(page, ".pictures")
    assert page.title().startswith("Network search on /home/hush/my <i>pictures")
    assert "<b>train</b>.py" in words(page, "#failures-table")
    assert page.locator("script").count() == 1
    assert page.locator("i, img:not([src^='data:'])").count() == 0


def test_every_chart_and_picture_is_drawn(page):
    boxes = [chart.bounding_box() for chart in page.locator(".chart > svg").all()]
    assert len(boxes) == 7
    assert all(box["width"] > 300 and box["height"] > 100 for box in boxes)
    sizes = page.eval_on_selector_all(
        "img", "all => all.map(i => [i.naturalHeight, i.naturalWidth])"
    )
    assert sizes == [[28, 20]] * 30


def test_trials_sort_by_value_with_failures_last(visit, finished):
    page = visit(finished.report_file)
    errors = sorted(outcome.error for outcome in OUTCOMES if outcome.error)
    shown = [f"{100 * error:.2f} %" for error in errors]
    trials = page.locator("#trials-table")

    def column(number):
        return [row[number] for row in cells(page, "#trials-table")]

    assert column(2) == shown[:10]
    trials.get_by_role("button", name="Trial").click()
    assert column(0) == [str(n) for n in range(10)]
    trials.get_by_label("Show all 40 rows").check()
    trials.get_by_role("button", name="Error").click()
    assert column(2) == shown + ["-"] * 4
    trials.get_by_role("button", name="Error").click()
    assert column(2) == shown[::-1] + ["-"] * 4
    trials.get_by_role("button", name="Status").click()
    assert column(5) == ["crashed"] * 4 + ["ok"] * 36


def test_headline_is_the_model_and_then_the_mean_of_its_network(page):
    assert page.locator(".value").all_inner_texts() == ["30.00 %", "20.00 %", "40"]
    headline = words(page, "#headline")
    assert "Standard deviation 10.00 % over 3 seeds" in headline
    assert "On 100 images; 95 % interval 21.89 % to 39.58 %" in headline
    assert page.locator(".notice").count() == 0


def test_finalists_with_failed_seeds(page):
    assert [row[2:9] for row in cells(page, "#finalists-table")] == [
        ["20.00 %", "10.00 %", "20.00 %", "10.00 %", "30.00 %", "3", "0"],
        ["3.00 %", "1.41 %", "3.00 %", "2.00 %", "4.00 %", "3", "1"],
        ["-", "-", "-", "-", "-", "3", "3"],
    ]


def test_confusion_has_true_classes_in_rows(page):
    assert [row[1:] for row in cells(page, ".confusion")] == [
        ["25", "", "", ""],
        ["", "25", "", ""],
        ["", "", "20", "5"],
        ["25", "", "", "0"],
    ]
    assert cells(page, "#classes-table")[0] == ["猫", "100.00 %", "25"]


def test_the_winner_is_drawn(page, finished):
    with finished.open() as run:
        winner, shape = run.finals.finalists[0].architecture, run.settings.recipe.data.shape
    assert f"{winner.cost(shape).parameters:,} parameters" in words(page, "#network")
    assert page.locator(".network li svg").count() == len(winner.conv) + len(winner.fc) + 2


def test_a_narrow_window_does_not_scroll_sideways(visit, finished):
    page = visit(finished.report_file)
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360


@pytest.mark.parametrize(
    ("outcomes", "headline"),
    [([], "None yet"), ([CRASH] * 12, "None yet"), ([scored(0.0)], "0.00 %")],
    ids=["no trials", "only failures", "one perfect trial"],
)
def test_a_running_search(visit, tmp_path, outcomes, headline):
    folder = new_run(tmp_path / "run")
    if outcomes:
        add_search(folder, outcomes)
    with folder.lock():
        page = visit(load_run(folder.path).report())
    assert page.locator(".value").all_inner_texts() == [headline, str(len(outcomes))]
    assert "still going" in words(page, ".notice")
    assert "evo-coord start" in words(page, "#repeat")


def test_the_browser_check_sees_trouble(browser, tmp_path):
    (tmp_path / "bad.html").write_text("<script>alert(1)</script><img src=gone.png>")
    with pytest.raises(AssertionError) as caught, opened(browser, tmp_path / "bad.html"):
        pass
    assert "gone.png" in str(caught.value)
    assert "'1'" in str(caught.value)


def test_caveats_are_stated(visit, tmp_path):
    folder = new_run(tmp_path / "run", metric="balanced")
    add_search(folder, [scored(0.2), scored(0.2, device="Other GPU")])
    add_finals(folder, [[None, 0]])
    add_search(folder, [scored(0.1)])
    page = visit(load_run(folder.path).report())
    text = words(page)
    assert "One seed at 5 epochs, so the spread over seeds is unknown" in text
    assert "Its network's balanced test error 0.00 %" in text
    for caveat in "first 2 trials", "failed to train with 1 seed", "are balanced", "mixed hardware":
        assert caveat in text


def test_hundreds_of_classes(visit, tmp_path):
    folder = new_run(tmp_path / "run", [f"c{n}" for n in range(300)], per_class=2, channels=3)
    add_search(folder, [scored(0.5)])
    add_finals(folder, [[100]])
    page = visit(load_run(folder.path).report(with_images=True))
    matrix = cells(page, ".confusion")
    assert [row[0] for row in matrix] == [f"c{n}" for n in range(250, 270)]
    counts = np.array([[int(cell or 0) for cell in row[1:]] for row in matrix])
    assert (counts == 2 * np.eye(20, 21, 1)).all()  # the last is taken for one of the others
    assert page.locator("#classes-table tbody tr").count() == 300
    assert len(set(page.locator(".pictures figcaption > bdi").all_inner_texts())) == 36
