"""`python -m rankprior`."""

from rankprior.cli import run

run()
