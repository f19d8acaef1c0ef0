"""Rankings inside groups, and the reasons for one item's score."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rankprior as rp
from tests.helpers import SAMPLES, VOTE_PRIOR, by_item, frame

CELLS = st.sampled_from(["a", "b", "a|b", " b | c|b", "", None])
VOTES = st.integers(0, 3)


@given(
    st.lists(st.tuples(VOTES, VOTES, CELLS), min_size=1, max_size=12),
    st.sampled_from(["mean", "wilson"]),
)
def test_each_list_is_the_ranking_of_its_items_alone(rows, by):
    table = pd.DataFrame(rows, columns=["up", "down", "kind"]).assign(item=range(len(rows)))
    ranked = rp.rank(table, VOTE_PRIOR, by, within="kind", percentile=True)
    cells, lists = table.kind.fillna(""), []
    for label in ["a", "b", "c", None]:
        if len(own := table[cells.str.contains(label) if label else cells == ""]):
            lists.append(rp.rank(own, VOTE_PRIOR, by, percentile=True).assign(kind=label or "-"))
    expected = pd.concat(lists, ignore_index=True)
    pd.testing.assert_frame_equal(ranked.fillna({"kind": "-"}), expected, check_dtype=False)


def test_lists_may_be_nested_numeric_and_cut_on_the_command_line(write, cli):
    path = write("item,up,down,shop,year\na,1,0,x,10\nb,5,0,x,10\nc,1,1,x,9\nd,0,1,y,9\n")
    for within in ("shop/year", "Shop, year"):
        table = cli(
            "rank", path, "--prior", "reference_votes", "--within", within, "--top", 1
        ).table
        assert (list(table.item), set(table["rank"])) == (["c", "b", "d"], {1})
    assert (
        "--within needs the item column 'size'"
        in cli("rank", path, "--prior", "reference_votes", "--within", "size").err
    )


def test_an_explanation_adds_up_to_the_score(cli, tmp_path):
    items = frame([[0, 0, 0, 1, 4], [0] * 5, [0] * 5]).assign(
        category=["c0", "c0", "new"], price=[50, None, None]
    )
    posterior = rp.posterior(items, SAMPLES / "prior-v2.json", [0, 0, 1, 2, 9])
    scores, table = by_item(posterior.table()).score, posterior.explain(0)
    assert list(table.part) == ["catalogue", "category", "price", "own ratings"]
    assert list(table.value) == ["", "c0", "50", "5, with mean 4.8"]
    assert list(table.score[[0, 1, 3]]) == pytest.approx(list(scores[[2, 1, 0]]))
    assert list(np.sign(table.change[1:])) == [-1, 1, 1]
    assert list(posterior.explain(2).value[1:]) == ["new (unseen)", "(blank)", "none"]
    posterior.save(path := tmp_path / "posterior.parquet")
    assert list(cli("explain", path, "0").table.score) == pytest.approx(list(table.score))
    assert "There is no item '7'" in cli("explain", path, "7").err
