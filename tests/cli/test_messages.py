"""The library's messages name Python keywords, and the command line's name flags."""

import pickle
import re
import shlex

import pandas as pd
import pytest

import rankprior as rp
from rankprior.cli.messages import with_flags

REPEATS = "user_id,item,rating\n" + "".join(
    f"u{user},i{item},{1 + (user + item) % 5}\n" for user in (1, 1, 2, 3) for item in range(6)
)


def refusal(source, **options):
    with pytest.raises(rp.InputError) as caught:
        rp.read_ratings(source, **options)
    return caught.value


@pytest.mark.parametrize(
    ("python", "shell"),
    [
        ("Set `time_format=`.", "Set --time-format."),
        ('Try `method="nuts"` or `nodes=61`.', "Try --method nuts or --nodes 61."),
        ("`slope=False`, `by_count=True`", "--no-slope, --by-count"),
        ('`wide=["Judge A", "b"]`', "--wide 'Judge A,b'"),
        ('`item="a`b"`', "--item 'a`b'"),
        ("An item's `scale=` is the workers' too.", "An item's --scale is the workers' too."),
        ("""'`x=`' and "it's `x=`" need `y=`""", """'`x=`' and "it's `x=`" need --y"""),
        ("`rp.load`, `model=make()`, `gold=None`", "`rp.load`, `model=make()`, `gold=None`"),
    ],
)
def test_keywords_become_flags(python, shell):
    assert with_flags(python) == shell


@pytest.mark.parametrize("name", ["`x=`", "it's `x=1`", 'a "b" `x="c"` \\', "\N{SNOWMAN} $(a) `"])
def test_an_answer_can_be_pasted_whatever_the_column_is_called(cli, tmp_path, name):
    path = tmp_path / "log.csv"
    pd.DataFrame({name: list("aabb"), "rating": [5, 4, 1, 2]}).to_csv(path, index=False)
    error = refusal(path)
    pasted = eval(f"dict({str(error).splitlines()[-1]})")
    assert pasted == error.choices[0] == {"item": name, "rating": "rating"}

    printed = cli("rank", path).err
    assert f"the items are in {name!r}" in printed
    words = shlex.split(printed.splitlines()[-1])
    assert words == ["--item", name, "--rating", "rating"]
    assert list(cli("rank", path, *words, "--prior", "reference_stars").table["item"]) == ["a", "b"]


@pytest.mark.parametrize("whole_folder", [False, True])
def test_a_path_and_a_cell_come_out_unchanged(cli, write, tmp_path, whole_folder):
    path = write("item,rating\na,good\nb,`scale=`\n", "my `slope=False` file.csv")
    printed = cli("rank", tmp_path if whole_folder else path, "--labels", "bad,good").err
    assert str(path) in printed
    assert "'`scale=`' is none of the labels" in printed
    assert printed.endswith("Add it to --labels or --missing.\n")


def test_the_name_of_a_file_found_in_a_folder_comes_out_unchanged(cli, tmp_path):
    pd.DataFrame({"item": [1], "rating": [5]}).to_parquet(tmp_path / "a.parquet")
    pd.DataFrame({"item": [1], "stars": [5]}).to_parquet(tmp_path / "b `x=` c.parquet")
    assert str(tmp_path / "b `x=` c.parquet") in cli("rank", tmp_path).err


@pytest.mark.slow
def test_a_note_suits_its_reader(cli, write, tmp_path):
    path, page = write(REPEATS), tmp_path / "report.html"
    assert rp.read_ratings(path).notes[1].endswith('set `duplicates="sum"`.')
    rp.report(path, page, prior="reference_stars")
    assert re.search(r"set `duplicates=\S+sum", page.read_text())

    assert (
        "set --duplicates sum." in cli("report", path, "--prior", "reference_stars", "-o", page).err
    )
    assert "set --duplicates sum." in page.read_text()


def test_a_question_pickles_with_its_choices(write):
    error = refusal(write("who,rating\na,1"))
    copy = pickle.loads(pickle.dumps(error))
    assert (type(copy), str(copy)) == (rp.InputError, str(error))
    assert copy.choices == ({"item": "who", "rating": "rating"},)


def test_no_option_is_offered_for_a_column_that_has_none():
    pairs = {"up_a": [1], "down_a": [2], "up_b": [3], "down_b": [4], "n_people": [9]}
    with pytest.raises(rp.InputError, match=r"n_chose_a column\. Keep one\.$"):
        rp.study.reliability(pd.DataFrame({**pairs, "n_chose_a": [1], "chose_a": [2]}))
