import gzip
import io

import openpyxl
import pandas as pd
import pytest

import rankprior as rp
from tests.helpers import VOTE_PRIOR, counts_of

CLEAN = 'item,title,up,down\n007,"Café, “noir”",1234,2.5\nb,Plain,30,0\n'
TABLE = pd.read_csv(io.StringIO(CLEAN), dtype={"item": str})
SEMICOLONS = "item;title;up;down\n007;Café, “noir”;{};2,5\nb;Plain;30;0\n"
SAVED = {
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16 with tabs": TABLE.to_csv(sep="\t", index=False).encode("utf-16"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "decomposed accents": CLEAN.replace("é", "e\u0301"),
    "no-break spaces": CLEAN.replace(" ", "\u00a0"),
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "Mac line ends": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 1),
    "title": "Ratings\n\nExported,2024\n" + CLEAN,
    "comments": "# item, up, down\n# more\n" + CLEAN,
    "empty rows": CLEAN.replace("\nb", "\n\n  \n,,,\nb") + "\n\n",
    "letter case": CLEAN.replace("item,title,up,down", "ITEM ,title, Up,DOWN"),
    "a NUL in the header": CLEAN.replace("item", "item\0"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "thousands commas": CLEAN.replace("1234", '"1,234"'),
    "decimal commas": SEMICOLONS.format("1234"),
    "thousands points": "sep=;\n" + SEMICOLONS.format("1.234"),
    "thousands spaces": SEMICOLONS.format("1\u00a0234"),
    "gzip": gzip.compress(CLEAN.encode()),
}


def assert_clean(source, **options):
    pd.testing.assert_frame_equal(
        rp.rank(source, VOTE_PRIOR, **options), rp.rank(TABLE, VOTE_PRIOR)
    )


@pytest.mark.parametrize("how", SAVED)
def test_text_as_people_save_it(write, how):
    assert_clean(write(SAVED[how]))


@pytest.mark.parametrize(
    "name", ["a.parquet", "a.jsonl", "a.jsonl.gz", "a.tsv.gz", "a.xlsx", "it's [1]*.CSV"]
)
def test_formats(tmp_path, name):
    path = tmp_path / name
    if "parquet" in name:
        TABLE.to_parquet(path)
    elif "jsonl" in name:
        TABLE.to_json(path, orient="records", lines=True)
    elif "xlsx" in name:
        with pd.ExcelWriter(path) as book:
            pd.DataFrame({"Notes": ["none"]}).to_excel(book, sheet_name="About")
            TABLE.to_excel(book, sheet_name="Votes", index=False, startrow=3, startcol=2)
    else:
        TABLE.to_csv(path, index=False, sep="\t" if "tsv" in name else ",")
    assert_clean(path)


def test_no_header_and_an_unusual_separator(write):
    path = write("# dump\n1::0120735::9::1365\n2::0120735::3::1366\n", "ratings.dat")
    counts = counts_of(path, separator="::", names="user,item,rating,time", scale="3:9:6")
    assert counts == {"0120735": [1, 1]}


def test_an_accent_far_down_a_windows_file(write):
    rows = "".join(f"{item},1,2\n" for item in range(200_000))
    assert "é" in counts_of(write(f"item,up,down\n{rows}é,1,2\n", encoding="cp1252"))


def test_a_quote_inside_text(write):
    assert set(counts_of(write('item\tup\tdown\n"Weird" Al\t1\t2\n12" pan\t1\t2\n'))) == {
        '"Weird" Al',
        '12" pan',
    }


def test_a_mean_settles_the_decimal_mark_only_if_counts_are_then_whole(write):
    assert counts_of(write("item;mean;count\na;4,0;1.200"), scale="1:5")["a"][3] == 1200
    with pytest.raises(rp.InputError, match="`decimal=`"):
        rp.read_ratings(write("item;mean;count\na;4.0;1.200"), scale="1:5")


def test_an_ambiguous_number_needs_the_decimal_mark(write):
    path = write("item;up;down\na;1.234;5\n")
    with pytest.raises(rp.InputError, match=r"row 2, column 'up': '1.234'.*`decimal=`"):
        rp.read_ratings(path)
    assert counts_of(path, decimal=",") == {"a": [5, 1234]}
    assert counts_of(path, decimal=".") == {"a": [5, 1.234]}


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("", "a.csv", "is empty"),
        (
            "item,up,down\na,1,2\nb, the film,1,2\n",
            "a.csv",
            "row 3: 4 fields where the header has 3",
        ),
        ("item,up,down\na,1,2\nb,1", "a.csv", "row 3: 2 fields"),
        ("item,n1,n2,n3,n4\na,1,2,3,4\nb,1,2,3", "a.csv", "row 3: 4 fields"),
        ('item,up,down\n"a,1,2\nb,1,2\n', "a.csv", "row 2: a quote is opened"),
        ('item,up,down\n"a\nb",1,2\nc,x,2\n', "a.csv", "row 4, column 'up'"),
        (gzip.compress(CLEAN.encode())[:-12], "a.csv.gz", "cannot be read"),
        (CLEAN, "a.parquet", "cannot be read"),
        (CLEAN, "a.xlsx", "cannot be read"),
        ('{"item": "a", "rating": 1}\n{"item": ', "a.jsonl", "cannot be read"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "bytes",
)
def test_broken_files_are_named(write, content, name, message):
    with pytest.raises(rp.InputError, match=f"{name}.*{message}"):
        rp.read_ratings(write(content, name))


def test_two_likely_sheets_need_a_choice(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        for name in ("May", "June"):
            TABLE.to_excel(book, sheet_name=name, index=False)
    with pytest.raises(rp.InputError, match=r"'May', 'June'.*`sheet=`"):
        rp.read_ratings(tmp_path / "a.xlsx")
    assert_clean(tmp_path / "a.xlsx", sheet="June")


def test_titles_stay_text_in_spreadsheets(write, cli, tmp_path):
    titles = ["=1+1", "@SUM(A1)", "-2+3", '<script>"', "-273", "@home"]
    source = tmp_path / "in.parquet"
    pd.DataFrame({"item": range(6), "=name": titles, "up": 1, "down": 1}).to_parquet(source)
    VOTE_PRIOR.save(tmp_path / "prior.json")
    command = ["rank", source, "--prior", tmp_path / "prior.json"]
    assert list(cli(*command).table["'=name"]) == ["'" + title for title in titles[:3]] + titles[3:]
    cli(*command, "-o", tmp_path / "out.xlsx")
    cells = [row[-1] for row in openpyxl.load_workbook(tmp_path / "out.xlsx").active]
    assert [(cell.value, cell.data_type) for cell in cells] == [
        (text, "s") for text in ["=name", *titles]
    ]
