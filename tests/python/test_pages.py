"""The reports, as headless Chromium shows them on a desktop and on a phone."""

import itertools
import os
import shutil

import pytest
from conftest import run
from playwright.sync_api import sync_playwright

PHONE, DESKTOP = 360, 1280
PIPELINE = """
height = 5
top_p_sweep = [0.5]
tune = { features = "all", generations = 2, population = 8, children = 8, steps = 30 }
generate.samples = "4k"
train.arch = "mlp:8"
improve = { backups = "2k", arch = "mlp:8", reviews = 2 }
eval.games = 50
"""
# The size in pixels and the box of each piece of text that can be seen, by picture.
TEXTS = """() => [...document.querySelectorAll("svg")]
  .filter(svg => svg.getBoundingClientRect().width)
  .map(svg => [...svg.querySelectorAll("text")].map(text => {
    const { a, b } = text.getScreenCTM(), box = text.getBoundingClientRect();
    const edge = svg.getBoundingClientRect();
    return {
      words: text.textContent.trim(),
      size: parseFloat(getComputedStyle(text).fontSize) * Math.hypot(a, b),
      box: [box.left, box.top, box.right, box.bottom],
      inside: box.left >= edge.left - 1 && box.right <= edge.right + 1,
    };
  }))"""


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "these tests need Chromium; .ci/run installs it"
    with sync_playwright() as playwright:
        # Chromium's sandbox does not start for root.
        yield playwright.chromium.launch(
            executable_path=program, chromium_sandbox=os.geteuid() != 0
        )


@pytest.fixture(scope="module")
def reports(tmp_path_factory, data):
    folder = tmp_path_factory.mktemp("reports")
    (folder / "run.toml").write_text(PIPELINE)
    run("run", "--config", folder / "run.toml", "--device", "cpu", "--out", folder / "run")
    sweep = "--width 2,3,4,5,6,7 --family mlp,columns --hidden-layers 1,2 --seeds 1 --games 20"
    flags = [*sweep.split(), "--samples-seen", "2k", "--no-hybrid", "--device", "cpu"]
    run("compare", "--data", data, *flags, "--out", folder / "sweep")
    flags = "lee --height 8 --moves 600k --deaths 400 --judge champion-10"
    run("autopsy", *flags.split(), "--device", "cpu", "--out", folder / "autopsy")
    return folder


def opened(browser, reports, name, width, address=""):
    page = browser.new_page(viewport={"width": width, "height": 800})
    page.goto((reports / name / "report.html").as_uri() + address)
    assert page.page_errors() == []
    return page


@pytest.mark.parametrize("width", [PHONE, DESKTOP])
@pytest.mark.parametrize("name", ["run", "sweep", "autopsy"])
def test_a_page_fits_the_screen_and_its_text_can_be_read(browser, reports, name, width):
    page = opened(browser, reports, name, width)
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    texts = [text for picture in page.evaluate(TEXTS) for text in picture]
    assert texts and [text for text in texts if text["size"] < 11 or not text["inside"]] == []


@pytest.mark.parametrize(
    ("name", "opening", "terms"),
    [
        ("run", "has the highest mean", ["Champion", "Hybrid", "At least"]),
        ("sweep", "has the highest mean", ["Seed and cell", "Multiply-adds", "At least"]),
        ("autopsy", "commonest kind of death", ["Risk", "Due to mistakes", "Turning point"]),
    ],
)
def test_a_page_opens_with_its_result_and_defines_its_terms(browser, reports, name, opening, terms):
    page = opened(browser, reports, name, PHONE)
    assert opening in page.inner_text("h1 + p")
    assert set(terms) <= set(page.locator("dt").all_inner_texts())
    assert "0.00×" not in page.inner_text("body")


@pytest.mark.parametrize("width", [PHONE, DESKTOP])
def test_the_labels_of_many_weights_do_not_overlap(browser, reports, width):
    pictures = opened(browser, reports, "run", width).evaluate(TEXTS)
    [texts] = [own for own in pictures if own[0]["words"] == "The evolved weights"]
    assert len(texts) > 27
    for a, b in itertools.combinations(texts, 2):
        apart = [a["box"][at] >= b["box"][at + 2] - 1 or b["box"][at] >= a["box"][at + 2] - 1
                 for at in (0, 1)]  # fmt: skip
        assert any(apart), (a, b)


def test_each_of_twelve_lines_has_its_own_colour_in_every_plot(browser, reports):
    page = opened(browser, reports, "sweep", DESKTOP)
    # In a legend, each name follows its marker.
    legends = page.evaluate("""() => [...document.querySelectorAll(".wide svg")].map(svg =>
      Object.fromEntries([...svg.querySelectorAll("polygon + text")]
        .filter(text => text.textContent.includes(" wide "))
        .map(text => [text.textContent.trim(), text.previousElementSibling.getAttribute("fill")])))
    """)
    legends = [legend for legend in legends if legend]
    assert len(legends) >= 4 and len(set(legends[0].values())) == 12
    assert all(legend == legends[0] for legend in legends)
    assert "(log scale)" in page.inner_html("body")


def test_an_autopsys_move_has_a_link_and_back_returns_to_it(browser, reports):
    page = opened(browser, reports, "autopsy", PHONE)

    def shown(page):
        return page.input_value("#games"), page.inner_text("#move"), page.inner_html("#board")

    first = shown(page)
    page.locator("#kinds button").nth(1).click()
    page.select_option("#games", index=2)
    page.click("#back")
    chosen, link = shown(page), page.url
    assert chosen != first and f"#game={chosen[0]}&move=" in link
    page.goto((reports / "run/report.html").as_uri())
    page.go_back()
    assert shown(page) == chosen
    assert shown(opened(browser, reports, "autopsy", DESKTOP, link[link.index("#") :])) == chosen


def test_an_autopsys_eight_games_turn_on_eight_boards(browser, reports):
    page, boards = opened(browser, reports, "autopsy", DESKTOP), set()
    for index in range(8):
        page.select_option("#games", index=index)
        boards.add(page.inner_html("#board"))
    assert len(boards) == 8
