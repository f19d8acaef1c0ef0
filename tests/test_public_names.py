"""Every public callable explains itself, and only the command line spells a flag."""

import ast
import doctest
import inspect
import re
from pathlib import Path
from typing import Unpack

import matplotlib
import pytest
from matplotlib import pyplot

import rankprior as rp
from rankprior.cli import build_app
from rankprior.counts.reading.options import ReadOptions
from rankprior.signatures import with_options
from tests.helpers import ROOT, THERMOSES, python

PACKAGE = Path(rp.__file__).parent
WITH_EXAMPLES = """rank posterior fit_prior read_ratings evaluate predictive_check sensitivity
    compare_order fit_raters choose fit_choice report export_sql""".split()
# Options that messages name, of functions whose commands do not offer them.
PYTHON_ONLY = {"against", "among", "correlations", "sizes", "power", "source"}


def documented_methods(cls):
    """Return the methods that the API reference lists for a class, or else all public ones."""
    listed = re.search(
        rf"::: \S+\.{cls.__name__}\n +options:\n +members:\s+\[(.*?)\]",
        (ROOT / "docs" / "api.md").read_text(),
        re.DOTALL,
    )
    names = re.findall(r"\w+", listed[1]) if listed else vars(cls)
    found = {name: getattr(cls, name, None) for name in names if not name.startswith("_")}
    return {
        name: each
        for name, each in found.items()
        if inspect.isfunction(each) or inspect.ismethod(each)
    }


def public_callables():
    found = {name: getattr(rp, name) for name in rp.__all__}
    for name, module in list(found.items()):
        if inspect.ismodule(module):
            found |= {f"{name}.{member}": getattr(module, member) for member in module.__all__}
    for name, cls in list(found.items()):
        if inspect.isclass(cls):
            found |= {f"{name}.{member}": each for member, each in documented_methods(cls).items()}
    return {name: each for name, each in found.items() if callable(each)}


CALLABLES = public_callables()
FUNCTIONS = {name: each for name, each in CALLABLES.items() if not inspect.isclass(each)}


def entries(function, title):
    """Return the headings in a section of a NumPy-style docstring that have a description."""
    parts = re.split(r"^(\w[\w ]*)\n-{3,}\n", inspect.getdoc(function) or "", flags=re.MULTILINE)
    section = dict(zip(parts[1::2], parts[2::2], strict=True)).get(title, "")
    return re.findall(r"^(\S.*)\n +\S", section, re.MULTILINE)


def parameters(function):
    return {
        name: each
        for name, each in inspect.signature(function).parameters.items()
        if name != "self"
    }


def test_the_walk_reaches_functions_namespaces_and_methods():
    wanted = "rank scores.wilson plots.prior study.design simulate.panel Posterior.thompson"
    assert {*wanted.split(), "Prior.from_counts", "Catalogue.take"} <= set(FUNCTIONS)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_describes_its_parameters_and_result(name):
    function = FUNCTIONS[name]
    assert inspect.getdoc(function)
    assert [each for each in parameters(function).values() if each.kind is each.VAR_KEYWORD] == []
    described = [
        part.strip(" *")
        for heading in entries(function, "Parameters")
        for part in heading.partition(":")[0].split(",")
    ]
    assert sorted(described) == sorted(parameters(function))
    returns_something = inspect.signature(function).return_annotation not in (None, "None")
    assert bool(entries(function, "Returns")) == returns_something


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        name
        for name, each in CALLABLES.items()
        if name in WITH_EXAMPLES or ">>>" in (each.__doc__ or "")
    ],
)
def test_an_example_gives_what_it_shows(name, monkeypatch):
    monkeypatch.chdir(ROOT)
    matplotlib.use("agg")
    text, report = inspect.getdoc(CALLABLES[name]), []
    example = doctest.DocTestParser().get_doctest(text, {"rp": rp}, name, None, None)
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.NORMALIZE_WHITESPACE)
    outcome = runner.run(example, out=report.append)
    pyplot.close("all")
    assert outcome.attempted
    assert not outcome.failed, "".join(report)


def test_options_join_the_signature_and_the_docstring():
    @with_options
    def read(source, scale=1, **options: Unpack[ReadOptions]):
        """Read.

        Parameters
        ----------
        source, scale
            Given here.
        **options
            Many.

        Returns
        -------
        dict
            The options.
        """
        return options

    shown = parameters(read)
    assert set(shown) == {"source", *ReadOptions.__annotations__}
    assert shown["scale"].default == 1
    assert str(shown["wide"]) == "wide: str | collections.abc.Sequence[str] | None = None"
    assert shown["wide"].kind is inspect.Parameter.KEYWORD_ONLY
    assert entries(read, "Parameters") == ["source, scale", *list(shown)[2:]]
    assert "sheet\n    The sheet of a workbook.\n\nReturns" in read.__doc__
    assert read("path", sheet="May") == {"sheet": "May"}


def test_the_defaults_shown_can_be_passed_and_a_misspelt_option_cannot():
    defaults = {name: each.default for name, each in parameters(rp.read_ratings).items()}
    assert len(rp.read_ratings(**defaults | {"source": THERMOSES})) == 20
    with pytest.raises(rp.InputError, match="Unknown option 'scael'"):
        rp.read_ratings(THERMOSES, scael="1:5")


def test_options_show_without_docstrings(monkeypatch):
    monkeypatch.setenv("PYTHONOPTIMIZE", "2")
    code = (
        "import inspect, typing\n"
        "from rankprior.io.options import FileOptions\n"
        "from rankprior.signatures import with_options\n"
        "def read(**options: typing.Unpack[FileOptions]): 'Read.'\n"
        "print(with_options(read).__doc__, *inspect.signature(read).parameters)"
    )
    assert python(code).stdout.split()[:3] == ["None", "format", "separator"]


def library_strings():
    """Yield each piece of text outside the command line, with where it is."""
    for path in sorted(set(PACKAGE.rglob("*.py")) - set(PACKAGE.glob("cli/*.py"))):
        tree = ast.parse(path.read_text(encoding="utf-8"))
        docstrings = {node.value for node in ast.walk(tree) if isinstance(node, ast.Expr)}
        for node in ast.walk(tree):
            is_text = isinstance(node, ast.Constant) and isinstance(node.value, str)
            if is_text or isinstance(node, ast.JoinedStr):
                text = node.value if is_text else ast.unparse(node)
                yield f"{path.relative_to(PACKAGE)}:{node.lineno}", text, node in docstrings


def test_only_the_command_line_spells_a_flag():
    flag = re.compile(r"(?<![\w-])--[a-z{]")
    assert sorted({place for place, text, _ in library_strings() if flag.search(text)}) == []


def flags_of(app):
    for name in app:
        if not name.startswith("-"):
            yield from flags_of(app[name])
    if app.default_command is not None:
        yield from (name for each in app.assemble_argument_collection() for name in each.names)


def test_every_option_that_a_message_names_exists():
    named = {
        option
        for _, text, is_docstring in library_strings()
        if not is_docstring
        for option in re.findall(r"`([a-z_]+)=", text)
    }
    assert {"scale", "duplicates", "as_of"} <= named
    assert named <= {name for function in FUNCTIONS.values() for name in parameters(function)}
    flags = {flag[2:].replace("-", "_") for flag in flags_of(build_app())}
    assert named - flags <= PYTHON_ONLY
