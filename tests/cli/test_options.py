"""Options are spelt and defaulted alike in Python and on the command line."""

import inspect
from functools import reduce
from operator import getitem

import pytest

import rankprior as rp
from rankprior.cli import build_app
from tests.helpers import THERMOSES

COUNTERPARTS = {
    "rank": rp.rank,
    "fit": rp.fit_prior,
    "posterior": rp.posterior,
    "evaluate": rp.evaluate,
    "check": rp.predictive_check,
    "sensitivity": rp.sensitivity,
    "compare-order": rp.compare_order,
    "raters": rp.fit_raters,
    "choose": rp.choose,
    "fit-choice": rp.fit_choice,
    "crowd": rp.ChoiceFit.rank,
    "export": rp.export_sql,
    **{
        f"simulate {name.replace('_', '-')}": getattr(rp.simulate, name)
        for name in rp.simulate.__all__
        if name.islower()
    },
}
# These only say what to print or write, or which method to call.
COMMAND_ONLY = {
    "rank": {"top"},
    "choose": {"top"},
    "raters": {"checks"},
    "crowd": {"top", "model", "inversions"},
}


def flags(command):
    app = reduce(getitem, command.split(), build_app())
    arguments = app.assemble_argument_collection(parse_docstring=True)
    return {
        each.name[2:].replace("-", "_"): each
        for each in arguments
        if each.show and each.name.startswith("--") and not each.children
    }


def keywords(function):
    parameters = inspect.signature(function).parameters
    return {name: parameter.default for name, parameter in parameters.items()}


@pytest.mark.parametrize("command", COUNTERPARTS)
def test_every_flag_is_a_keyword_with_the_same_default(command):
    own, python = flags(command), keywords(COUNTERPARTS[command])
    assert set(own) - set(python) - {"output"} == COMMAND_ONLY.get(command, set())
    for name in set(own) & set(python):
        default = python[name]
        if default not in (None, inspect.Parameter.empty):
            spelt = ",".join(map(str, default)) if isinstance(default, tuple) else default
            assert own[name].field_info.default == spelt, name


@pytest.mark.parametrize("command", [*COUNTERPARTS, "slate", "report"])
def test_every_flag_is_explained(command):
    assert flags(command)
    assert [name for name, each in flags(command).items() if not each.parameter.help] == []


@pytest.mark.parametrize(
    "command",
    [
        *"rank fit posterior slate evaluate check sensitivity crowd report".split(),
        "simulate rank-history --follow 1",
    ],
)
def test_no_input_is_ever_overwritten(cli, write, command):
    ratings, items = write("item,up,down\na,1,2"), write("item,kind\na,x", "items.csv")
    for path in (ratings, items):
        before = path.read_text()
        assert "would be lost" in cli(*command.split(), ratings, "--items", items, "-o", path).err
        assert path.read_text() == before


@pytest.mark.parametrize(
    "command",
    [
        "simulate catalogue --n-items 0",
        "simulate marketplace --steps 3",
        "simulate panel --careless -1",
        "simulate shift-power --shift 1 --workers ten",
        "simulate crowd --pairs-each 999",
        "check FILE --draws 1",
        "sensitivity FILE --strengths 1,nan",
        "evaluate FILE --holdout 30",
        "rank FILE --interval 90",
        "fit FILE -o OUT --nodes 3",
    ],
)
def test_a_bad_number_is_blamed_on_its_flag(cli, command, tmp_path):
    words = [{"FILE": THERMOSES, "OUT": tmp_path / "p"}.get(word, word) for word in command.split()]
    outcome = cli(*words)
    assert outcome.status == 1
    assert words[-2] in outcome.err.splitlines()[-1]


@pytest.mark.parametrize("command", ["check", "sensitivity", "report"])
def test_a_table_without_rows_is_named_as_the_cause(cli, write, tmp_path, command):
    path = write("item,up,down\n")
    outcome = cli(command, path, "--prior", "reference_votes", "-o", tmp_path / "out.csv")
    assert "Error: There are no " in outcome.err
