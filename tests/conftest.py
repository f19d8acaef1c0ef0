import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import rankprior as rp
from rankprior.cli import main
from tests.helpers import THERMOSES, Outcome

settings.register_profile(
    "quick",
    max_examples=40,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("quick")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("RANKPRIOR_NO_SKIPS"):
        report.outcome = "failed"
    return report


@pytest.fixture(scope="session")
def data():
    if "RANKPRIOR_DATA" not in os.environ:
        pytest.skip("RANKPRIOR_DATA does not name the folder of real data sets")
    return Path(os.environ["RANKPRIOR_DATA"])


@pytest.fixture(scope="session")
def thermos_fit():
    return rp.fit_prior(THERMOSES)


@pytest.fixture
def write(tmp_path):
    def write(content, name="ratings.csv", encoding="utf-8"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
        return path

    return write


@pytest.fixture
def cli(capfd):
    def cli(*arguments):
        status = main([str(argument) for argument in arguments])
        return Outcome(status, *capfd.readouterr())

    return cli
