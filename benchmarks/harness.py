"""Timing in fresh processes, and tables as Markdown."""

import json
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
import time
from importlib.metadata import version
from pathlib import Path

COMMAND = str(Path(sys.executable).with_name("rankprior"))
RELEASE, RELEASE_COMMIT = "0.1.0", "9c7df25"
# A child starts with its parent's peak memory, so a small process stands between the two.
MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def run_command(*command, repeats=1):
    """Return a command's median seconds and its peak memory in GB."""
    runs = sorted(
        tuple(map(float, _output([sys.executable, "-c", MEASURE, *map(str, command)]).split()))
        for _ in range(repeats)
    )
    seconds, peak = runs[repeats // 2]
    return seconds, peak / (1e9 if sys.platform == "darwin" else 1e6)


def python_call(function, *arguments):
    """Return the command that calls a benchmark's function and prints the result as JSON."""
    module, name = function.__module__, function.__name__
    code = f"import json, {module}; print(json.dumps({module}.{name}(*{arguments!r})))"
    return [sys.executable, "-c", code]


def in_fresh_process(function, *arguments, cold=False):
    """Call a function in a new process. `cold` hides every compiler cache from it."""
    with tempfile.TemporaryDirectory() as cache:
        empty = {"PYTENSOR_FLAGS": f"base_compiledir={cache}", "NUMBA_CACHE_DIR": cache}
        output = _output(python_call(function, *arguments), os.environ | (empty if cold else {}))
    return json.loads(output.splitlines()[-1])


def in_release(function, *arguments):
    """Call a function in a new process that imports the last release, from the git history."""
    with tempfile.TemporaryDirectory() as folder:
        archive = Path(folder) / "release.tar"
        _output(["git", "archive", "-o", archive, RELEASE_COMMIT, "src"])
        shutil.unpack_archive(archive, folder, filter="data")
        environment = os.environ | {"PYTHONPATH": str(Path(folder) / "src")}
        return json.loads(_output(python_call(function, *arguments), environment).splitlines()[-1])


def timed(function, repeats=1):
    """Return the median seconds of a call, and its last result."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = function()
        seconds.append(time.perf_counter() - start)
    return sorted(seconds)[repeats // 2], result


def _output(command, environment=None):
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return done.stdout


def hardware():
    cpu = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpu.read_text()) if cpu.exists() else None
    return (
        f"{os.cpu_count()} cores of {model[1] if model else platform.machine()}, "
        f"Python {platform.python_version()}, PyMC {version('pymc')}"
    )


def markdown(rows):
    """Lay out a list of dictionaries, with floats to four significant digits."""

    def cell(value):
        if isinstance(value, float):
            return "" if value != value else f"{value:,.0f}" if value >= 1000 else f"{value:.4g}"
        return f"{value:,}" if isinstance(value, int) else str(value)

    names = list(dict.fromkeys(name for row in rows for name in row))
    lines = [names, ["---"] * len(names), *([cell(row.get(n, "")) for n in names] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def worst_diagnostics(idata):
    """Return ArviZ's least ESS and greatest R-hat over a posterior's variables."""
    from rankprior.inference.diagnostics import judge_chains

    posterior = idata["posterior"].to_dataset()
    return judge_chains(posterior[[name for name in posterior if not name.endswith("__")]])
