"""The command line: parse arguments, call the public API, print."""

import gc
import logging
import os
import signal
import sys
from collections.abc import Sequence
from typing import Any

from cyclopts import App, Group, Parameter

from rankprior.cli import catalogue, choice, present, raters, simulate, tuning
from rankprior.cli.flags import refuse_flag
from rankprior.cli.messages import FlagFormatter, with_flags
from rankprior.errors import RankpriorError


def build_app() -> App:
    app = App(
        name="rankprior",
        help="Bayesian ranking from ratings.",
        help_format="markdown",
        default_parameter=Parameter(negative=(), allow_leading_hyphen=True, validator=refuse_flag),
        result_action="return_none",
    )
    groups: dict[str, tuple[Any, ...]] = {
        "Catalogues": (
            catalogue.rank,
            catalogue.explain,
            catalogue.fit,
            catalogue.posterior,
            catalogue.slate,
        ),
        "Tuning": (tuning.evaluate, tuning.check, tuning.sensitivity, tuning.compare_order),
        "Raters and choices": (raters.raters, choice.choose, choice.fit_choice, choice.crowd),
        "More": (present.report, present.export, simulate.build_app()),
    }
    for place, (title, commands) in enumerate(groups.items()):
        group = Group(title, sort_key=place)
        for order, command in enumerate(commands):
            if isinstance(command, App):
                command.group = group
                app.command(command)
            else:
                app.command(command, group=group, sort_key=order)
    return app


def run() -> None:
    """Start the program, set up for a short life: together these save 0.4 s."""
    # Most arrays are used once, so zeroing huge pages for them is wasted.
    os.environ.setdefault("NUMPY_MADVISE_HUGEPAGE", "0")
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    # Importing and exiting make no garbage worth collecting.
    gc.set_threshold(500_000)
    # Leaving by an exception lets temporary files be removed on the way out.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    status = main()
    gc.freeze()
    sys.exit(status)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status. Messages go to standard error."""
    log, handler = logging.getLogger("rankprior"), logging.StreamHandler()
    level, typed = log.level, sys.argv[1:] if arguments is None else arguments
    handler.setFormatter(FlagFormatter(typed))
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        build_app()(arguments)
        sys.stdout.flush()
    except RankpriorError as error:
        print(f"Error: {with_flags(str(error), typed)}", file=sys.stderr)
        return 1
    except OSError as error:
        # Keep Python from flushing again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        # A broken pipe means that the reader, such as `head`, has what it wanted.
        if not isinstance(error, BrokenPipeError):
            print(f"Error: The result is incomplete: {error}", file=sys.stderr)
            return 1
    finally:
        log.removeHandler(handler)
        log.setLevel(level)
    return 0
