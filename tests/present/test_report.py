import shutil

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

import rankprior as rp
from benchmarks.marketplaces import nested
from tests.helpers import SAMPLES, THERMOSES, frame

pytestmark = pytest.mark.slow

HOSTILE = "<script>document.title='x'</script> \"$\\frac$\" {{ 7*7 }} 祈 " + "w" * 90


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--disable-component-update"]
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)


def catalogue():
    return pd.read_csv(THERMOSES).assign(title=[HOSTILE, *map(str, range(19))]), "ranks first of 20"


def marketplace():
    table = nested(300, np.random.default_rng(0), categories=3)[0]
    table = table.assign(
        category=np.array(["a", "b", HOSTILE])[table.category], price=table.index % 9
    )
    return table, "ranks first of 300", "--group", "category/brand", "--covariates", "price"


def panel():
    ratings = rp.simulate.panel(16, careless=1, shift=1).ratings
    return ratings.replace({"w16": HOSTILE}), "Workers shift after using the top"


def experiment():
    return rp.simulate.crowd(rp.study.design(), people=60), "go to the one with more"


@pytest.mark.parametrize("case", [catalogue, marketplace, panel, experiment])
def test_a_report_in_a_browser(case, browser, cli, tmp_path):
    table, finding, *flags = case()
    table.to_csv(tmp_path / "in.csv", index=False)
    assert cli("report", tmp_path / "in.csv", *flags, "-o", tmp_path / "report.html").status == 0
    for width in (1280, 360):
        page, requests = browser.new_page(viewport={"width": width, "height": 800}), []
        page.on("request", lambda request, seen=requests: seen.append(request.url))
        page.goto((tmp_path / "report.html").as_uri())
        assert finding in page.inner_text(".findings p")
        assert "Converged" in page.inner_text("main")
        assert (HOSTILE in page.inner_text("main")) == (case is not experiment)
        assert ("The best and worst groups" in page.inner_text("main")) == bool(flags)
        assert page.locator("script").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert min(page.evaluate("[...document.images].map(image => image.naturalWidth)")) > 0
        assert [url for url in requests if not url.startswith("data:")] == [page.url]


@pytest.mark.parametrize(
    ("source", "options", "text"),
    [
        (frame([[50, 50]] * 30), {}, "cannot be told apart"),
        (
            frame([[0, 3], [0, 4], [40, 60]]),
            {"prior": "reference_votes"},
            "Of the top 3, 2 have fewer than 20 ratings",
        ),
        (
            frame([[0, 0, 1, 1, 2]] * 3).assign(category="c1", price=9),
            {"prior": SAMPLES / "prior-groups-v1.json"},
            "too old to say what its covariates explain",
        ),
        (frame([[0, 0], [0, 0]]), {"prior": "reference_votes"}, "was given, not fitted"),
        (
            pd.DataFrame({"mean": [4.5, 3.0, 2.0], "count": [2, 40, 90]}),
            {"scale": "1:5"},
            "cannot be split",
        ),
    ],
)
def test_a_report_says_what_it_cannot_tell(source, options, text, tmp_path):
    rp.report(source, tmp_path / "report.html", **options)
    assert text in (tmp_path / "report.html").read_text()


def test_an_old_fits_shift_is_not_passed_off_as_checked(tmp_path):
    rp.report(rp.load(SAMPLES / "raters-v1.nc"), tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert ("not checked against shuffled" in page, "was repeated" in page) == (True, False)
