"""One description of a result, for both a terminal and a notebook."""

from collections.abc import Callable, Sequence
from html import escape

import numpy as np
import pandas as pd

type Parts = Sequence[str | pd.DataFrame]

MOST_ROWS = 24


class Printable:
    """A result that describes itself in sentences and small tables."""

    def _parts(self) -> Parts:
        raise NotImplementedError

    def __repr__(self) -> str:
        return "\n".join(
            part if isinstance(part, str) else f"\n{_laid_out(part.to_string)}\n"
            for part in self._parts()
        ).strip()

    def _repr_html_(self) -> str:
        body = "".join(
            f"<p>{escape(part)}</p>" if isinstance(part, str) else _laid_out(part.to_html)
            for part in self._parts()
        )
        # Notebooks would otherwise typeset a user's text between two dollar signs.
        return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'


def formatted(values: pd.Series, grouped: bool = False) -> list[str]:
    """Return a column as text, with as many decimals as its numbers need."""
    spec = "," * (grouped and pd.api.types.is_integer_dtype(values))
    if pd.api.types.is_float_dtype(values):
        largest = np.nan_to_num(values[np.isfinite(values)].abs().max(), nan=1, posinf=1) or 1
        spec = f".{int(np.clip(3 - np.log10(largest), 3 if largest < 100 else 0, 8))}f"
    return ["" if pd.isna(value) is True else format(value, spec) for value in values.tolist()]


def _laid_out(layout: Callable[..., str]) -> str:
    return layout(index=False, float_format="{:.3f}".format, na_rep="", max_rows=MOST_ROWS)
