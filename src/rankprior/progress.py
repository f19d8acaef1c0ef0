"""A sign of life during long work."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

log = logging.getLogger(__name__)

REPORT_SECONDS = 10


@contextmanager
def reporting(work: str) -> Iterator[None]:
    """Log what is going on every few seconds, until the block ends."""
    if not log.isEnabledFor(logging.INFO):
        yield
        return
    done, start = threading.Event(), time.monotonic()

    def report() -> None:
        while not done.wait(REPORT_SECONDS):
            log.info("%s: %.0f s so far.", work, time.monotonic() - start)

    threading.Thread(target=report, daemon=True).start()
    try:
        yield
    finally:
        done.set()
