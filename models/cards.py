"""Keep the measured part of a model's card in step with its fit."""

from pathlib import Path

from benchmarks.harness import markdown

MARK = "<!-- Everything below is written by fit.py. -->"


def write_results(script, sections):
    """Replace the end of the card beside a script. Sections map a heading and text to rows."""
    card = Path(script).with_name("README.md")
    parts = [f"{text}\n\n{markdown(rows)}" for text, rows in sections.items()]
    card.write_text("\n\n".join([card.read_text().partition(MARK)[0] + MARK, *parts]) + "\n")
    print(*parts, sep="\n\n")


def parameters(fit):
    table = fit.summary().round(3).rename(columns=str.capitalize)
    return {
        f"## Parameters\n\nMeans and 90% intervals. {fit.diagnostics}": table.to_dict("records")
    }
