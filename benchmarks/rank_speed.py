"""Speed of the rank command."""

import sys
import tempfile
from pathlib import Path

from benchmarks import data
from benchmarks.harness import COMMAND, run_command


def million_items():
    """Whole commands, start-up included, from CSV to CSV, on a million made-up items with
    log-normal numbers of ratings. The script reads the file with pandas, computes Wilson's bound,
    sorts and writes. It and the run with a saved prior are medians of five.
    """
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        source, prior, out = (Path(folder) / name for name in ("in.csv", "prior.json", "out.csv"))
        for name, levels in [("Up/down", 2), ("Five stars", 5)]:
            data.as_table(data.long_tailed(1_000_000, levels)).to_csv(source, index=False)
            whole, peak = run_command(COMMAND, "rank", source, "-o", out)
            run_command(COMMAND, "fit", source, "-o", prior)
            saved, _ = run_command(COMMAND, "rank", source, "--prior", prior, "-o", out, repeats=5)
            script = Path(__file__).with_name("wilson_script.py")
            pandas, _ = run_command(sys.executable, script, source, out, repeats=5)
            rows.append(
                {
                    "Ratings": name,
                    "Fit and rank, s": round(whole, 2),
                    "Peak GB": round(peak, 2),
                    "Saved prior, s": round(saved, 2),
                    "pandas script, s": round(pandas, 2),
                    "Saved prior over script": f"{saved / pandas:.2f}",
                }
            )
    return rows


def means_and_counts():
    """Whole commands, fit included, as medians of five: the last date of the board games, which
    has only means and counts, beside the 20 thermoses.
    """
    with tempfile.TemporaryDirectory() as folder:
        source, out = Path(folder) / "in.csv", Path(folder) / "out.csv"
        (games := data.board_games()).to_csv(source, index=False)
        means, _ = run_command(COMMAND, "rank", source, "--scale", "1:10", "-o", out, repeats=5)
        small, _ = run_command(COMMAND, "rank", data.path("thermoses"), "-o", out, repeats=5)
    times = {"Board games, s": round(means, 2), "Thermoses, s": round(small, 2)}
    return [{"Games": len(games), **times, "Ratio": f"{means / small:.2f}"}]


TABLES = [million_items, means_and_counts]
