import numpy as np
import pytest

import rankprior as rp
from tests.helpers import SAMPLES


@pytest.mark.parametrize(
    ("name", "text"),
    [("prior-v1.json", "concentration"), ("choice-v1.json", "lapse"), ("raters-v1.nc", "raw_mean")],
)
def test_a_fit_shows_the_same_in_a_terminal_and_a_notebook(name, text):
    fit = rp.load(SAMPLES / name)
    for shown in (repr(fit), fit._repr_html_()):
        assert str(fit.diagnostics) in shown
        assert text in shown
    assert "<table" in fit._repr_html_()


def test_a_summary_is_of_the_draws(thermos_fit):
    row = thermos_fit.summary(0.5).set_index("parameter").loc["shares[5]"]
    draws = thermos_fit.idata["posterior"]["shares"].sel(level=5).to_numpy()
    assert list(row) == pytest.approx([draws.mean(), *np.quantile(draws, [0.25, 0.75])])


def test_text_stays_text_in_a_notebook():
    ratings = rp.simulate.panel(6, 5, design="none").ratings.replace({"t1": "<b>bold"})
    html = rp.fit_raters(ratings.assign(part="<i>x"), split="part")._repr_html_()
    assert "&lt;b&gt;bold" in html
    assert "&lt;i&gt;x" in html
