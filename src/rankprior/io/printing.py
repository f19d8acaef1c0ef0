"""One description of a result, for both a terminal and a notebook."""

from collections.abc import Callable, Sequence
from html import escape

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


def _laid_out(layout: Callable[..., str]) -> str:
    return layout(index=False, float_format="{:.3f}".format, na_rep="", max_rows=MOST_ROWS)
