"""`python -m rankprior`."""

import sys

from rankprior.cli import main

sys.exit(main())
