import pytest

from tests.helpers import python

# Past a limit on file size, the kernel kills the process or, if that is ignored, fails the write.
WRITE_PAST_A_LIMIT = """
import resource, signal, sys
import numpy as np, pandas as pd, rankprior as rp
from rankprior.io.writing import write_table
path, fate = sys.argv[1:]
signal.signal(signal.SIGXFSZ, signal.SIG_DFL if fate == "killed" else signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))
if path.endswith("prior.json"):
    rp.Prior.from_counts(dict.fromkeys(range(500), 1)).save(path)
else:
    write_table(pd.DataFrame({"x": np.sqrt(np.arange(5000))}), path)
"""


@pytest.mark.slow
@pytest.mark.parametrize("fate", ["killed", "disk full"])
@pytest.mark.parametrize("name", ["prior.json", "a.csv", "a.parquet", "a.jsonl", "a.xlsx"])
def test_a_failed_write_leaves_the_earlier_file_whole(write, name, fate):
    path = write("earlier", name)
    done = python(WRITE_PAST_A_LIMIT, path, fate)
    assert path.read_text() == "earlier"
    if fate == "killed":
        assert done.returncode < 0
    else:
        assert "was not written, and any earlier file is unchanged" in done.stderr
        assert list(path.parent.iterdir()) == [path]
