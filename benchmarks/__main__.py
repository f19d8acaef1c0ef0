"""Run the named benchmarks, or all, and rewrite their sections of docs/benchmarks.md."""

import importlib
import inspect
import re
import sys
from pathlib import Path

from benchmarks.harness import hardware, markdown

PAGE = Path(__file__).parent.parent / "docs" / "benchmarks.md"
NAMES = [
    "catalogue_accuracy",
    "catalogue_sense",
    "catalogue_numerics",
    "fit_speed",
    "rank_speed",
    "group_accuracy",
    "group_speed",
    "rater_calibration",
    "rater_panels",
    "rater_saturation",
    "rater_speed",
    "rater_speed_rounded",
    "choice_model",
    "choice_speed",
    "tuning",
    "sampling_speed",
    "warehouse",
    "interfaces",
]
INTRODUCTION = """# Benchmarks

`make bench` regenerates this page, and `make bench ONLY=name` one section of it. Most sections
read the [real data sets](data.md) from the folder named in `RANKPRIOR_DATA`. Each ratio comes from
one run on an otherwise idle machine.
"""


def section(name):
    module = importlib.import_module(f"benchmarks.{name}")
    title, _, method = inspect.getdoc(module).partition("\n\n")
    parts = [f"<!-- {name} -->\n## {title.removesuffix('.')}", method]
    for table in module.TABLES:
        parts += [inspect.getdoc(table), markdown(table())]
        print(*parts[-2:], sep="\n\n", end="\n\n", flush=True)
    parts.append(f"`make bench ONLY={name}`, on {hardware()}.")
    return "\n\n".join(filter(None, parts)) + "\n"


def main(names):
    for name in names:
        if name not in NAMES:
            sys.exit(f"Unknown benchmark {name!r}. Choose from {', '.join(NAMES)}.")
        fresh = section(name)
        earlier = PAGE.read_text() if PAGE.exists() else ""
        found = re.findall(r"(<!-- (\w+) -->\n.*?)(?=\n<!-- |\Z)", earlier, re.DOTALL)
        sections = {key: text for text, key in found} | {name: fresh}
        PAGE.write_text("\n".join([INTRODUCTION, *(sections[n] for n in NAMES if n in sections)]))


if __name__ == "__main__":
    main(sys.argv[1:] or NAMES)
