import io

import matplotlib
import pytest
from matplotlib.figure import Figure

import rankprior as rp
from tests.helpers import SAMPLES, THERMOSES


@pytest.fixture(scope="module")
def arguments(thermos_fit):
    posterior, raters = (
        rp.posterior(THERMOSES, thermos_fit),
        rp.fit_raters(rp.simulate.panel(12).ratings),
    )
    answers = rp.study.design().assign(n_chose_a=3, n_people=10)
    return {
        "prior": posterior,
        "shrinkage": posterior.table(),
        "top_items": posterior.table().assign(title="$\\oops$"),
        "evaluation": rp.evaluate(THERMOSES),
        "rank_history": rp.simulate.rank_history(THERMOSES, [1], ["wilson"]),
        "marketplace": rp.simulate.marketplace(runs=2, steps=8),
        "crowd_error": rp.simulate.crowd_error(),
        "contention": rp.study.contention(answers),
        "choice_fit": rp.choose(answers),
        **dict.fromkeys(["curve", "groups"], SAMPLES / "prior-v2.json"),
        **dict.fromkeys(["by_position", "divergence", "task_scores", "workers"], raters),
    }


@pytest.mark.slow
@pytest.mark.parametrize("name", rp.plots.__all__)
def test_a_figure_draws_on_the_given_axes_and_changes_no_setting(name, arguments):
    settings, ax = matplotlib.rcParams.copy(), Figure().subplots()
    assert getattr(rp.plots, name)(arguments[name], ax=ax) is ax
    ax.figure.savefig(io.BytesIO(), format="png")
    assert ax.has_data()
    assert ax.get_xlabel()
    assert dict.items(matplotlib.rcParams) == dict.items(settings)


def test_the_top_items_are_the_rankings(arguments):
    table = arguments["shrinkage"]
    ax = rp.plots.top_items(table, 5, Figure().subplots())
    assert [label.get_text() for label in ax.get_yticklabels()] == list(table.item[:5])
    assert list(ax.collections[1].get_offsets()[:, 0]) == list(table.score[:5])


def test_the_histogram_of_a_small_catalogue_holds_its_extremes(arguments):
    bars = rp.plots.prior(arguments["prior"], Figure().subplots()).patches
    assert bars[-1].get_x() + bars[-1].get_width() >= arguments["shrinkage"].raw_mean.max()
    assert bars[-1].get_height() > 0
