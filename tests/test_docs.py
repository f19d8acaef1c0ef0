import re

import matplotlib
import pytest
from matplotlib import pyplot

from tests.helpers import ROOT

PAGES = [
    page
    for page in (ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md")))
    if "```python" in page.read_text()
]


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_the_code_in_the_docs_runs(page, tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    matplotlib.use("agg")
    names = {}
    for block in re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL):
        exec(compile(block, page, "exec"), names)
    pyplot.close("all")
    assert "rp" in names


def test_the_readme_shows_the_demos_real_output(cli):
    shown = re.findall(
        r"^(\d+) +\d+ +(\d\.\d+) +(\d\.\d+) +(\d\.\d+)",
        (ROOT / "README.md").read_text(),
        re.MULTILINE,
    )
    table = cli("rank", ROOT / "examples" / "thermoses.csv").table[: len(shown)]
    assert [row[0] for row in shown] == list(table.item) != []
    assert [float(cell) for row in shown for cell in row[1:]] == pytest.approx(
        table[["score", "lower", "upper"]].to_numpy().ravel(), abs=0.003
    )
