"""The rater model in processes with unusual surroundings."""

import os
import shutil
from pathlib import Path

import pytest

import rankprior as rp
from tests.helpers import python

pytestmark = pytest.mark.slow

pytestmark = pytest.mark.slow


@pytest.fixture
def install(tmp_path):
    """A copy of the package, and an environment that uses it and names no cache."""
    ignore = shutil.ignore_patterns("*.nbi", "*.nbc")
    package = shutil.copytree(Path(rp.__file__).parent, tmp_path / "rankprior", ignore=ignore)
    caches = ("NUMBA_CACHE", "XDG_", "PYTENSOR", "MPLCONFIGDIR")
    environment = {name: text for name, text in os.environ.items() if not name.startswith(caches)}
    return package / "raters" / "gibbs", environment | {"PYTHONPATH": str(tmp_path)}


def test_editing_a_kernel_recompiles_its_callers(install):
    folder, environment = install
    header = "from rankprior.raters.gibbs.state import cached_kernel, kernel\n"
    (folder / "caller.py").write_text(
        f"{header}from .callee import inner\n@cached_kernel\ndef outer(): return inner()"
    )
    outputs = []
    for value in (1, 1, 22):
        (folder / "callee.py").write_text(f"{header}@kernel\ndef inner(): return {value}")
        code = "from rankprior.raters.gibbs.caller import outer\n"
        done = python(code + "print(outer(), len(outer.stats.cache_hits))", env=environment)
        assert done.returncode == 0, done.stderr
        outputs.append(done.stdout.strip())
    assert outputs == ["1 0", "1 1", "22 0"]


def test_four_threads_fit_alike_in_single_precision_with_nowhere_to_write(install, tmp_path):
    folder, environment = install
    # Permissions do not bind root, but nobody can make a folder where a file is.
    shutil.rmtree(folder / "__pycache__", ignore_errors=True)
    (folder / "__pycache__").touch()
    (tmp_path / "temp").mkdir()
    environment |= {
        "HOME": str(folder / "__pycache__" / "home"),
        "TMPDIR": str(tmp_path / "temp"),
        "PYTENSOR_FLAGS": "floatX=float32",
    }
    done = python(
        "import os, rankprior as rp\n"
        "from concurrent.futures import ThreadPoolExecutor\n"
        "ratings = rp.simulate.panel(6, 8, design='none').ratings\n"
        "fits = list(ThreadPoolExecutor(4).map(rp.fit_raters, [ratings] * 4))\n"
        "assert all(fit.tasks.equals(fits[0].tasks) for fit in fits)\n"
        "assert rp.fit_raters(ratings, model=fits[0].model).tasks.equals(fits[0].tasks)\n"
        "import pytensor\n"
        "assert (pytensor.config.floatX, os.environ['PYTENSOR_FLAGS']) == "
        "('float32', 'floatX=float32')\n"
        "print(*fits[0].tasks.score)",
        env=environment,
    )
    assert done.returncode == 0, done.stderr
    here = rp.fit_raters(rp.simulate.panel(6, 8, design="none").ratings)
    assert list(map(float, done.stdout.split())) == pytest.approx(list(here.tasks.score), abs=1e-9)
    assert list((tmp_path / "temp").iterdir()) == []
