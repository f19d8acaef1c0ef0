"""Judge a shift against those that the model finds in shuffled orders, where there can be none.

Real raters never quite follow the model, and the flag for saturation is made from their ratings,
so misfit can pass for a shift. Shuffles measure how much. They make a sound test but a poor
correction, since a real shift moves them too. So an interval is only ever widened.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtr, stdtr, stdtrit

from rankprior.arrays import Floats

SHUFFLES = 50
CLEAR = 0.05


@dataclass(frozen=True)
class Placebo:
    """The posterior means and standard deviations of one end's shift, in each shuffle."""

    means: Floats
    sds: Floats

    @property
    def _z(self) -> tuple[float, float, int]:
        """The centre, scale and degrees of freedom of the t that one more shuffle would follow."""
        z = self.means / np.sqrt(np.mean(self.sds**2))
        return float(z.mean()), float(z.std(ddof=1) * np.sqrt(1 + 1 / len(z))), len(z) - 1

    def p_value(self, draws: Floats) -> float:
        """Return a fitted shift's two-sided p-value: the shuffles', or the model's if larger."""
        centre, scale, degrees = self._z
        z = float(draws.mean() / draws.std())
        beyond = stdtr(degrees, -np.sign(z) * (z - centre) / scale)
        return float(min(2 * max(beyond, ndtr(-abs(z))), 1))

    def interval(self, draws: Floats, tails: tuple[float, float]) -> Floats:
        """Return the interval that holds both the posterior's and the one the shuffles suggest."""
        centre, scale, degrees = self._z
        theirs = draws.mean() + draws.std() * (scale * stdtrit(degrees, tails) - centre)
        ours = np.quantile(draws, tails)
        return np.array([min(ours[0], theirs[0]), max(ours[1], theirs[1])])


def verdict(crowd: pd.DataFrame, interval: float) -> str:
    """Say in words whether workers shift, from the crowd's rows of the table of shifts."""
    known = crowd.dropna(subset="shift")
    if known.empty:
        return "This panel cannot show whether workers shift after using an end of the scale."
    figures = "; ".join(
        f"after the {row['end']}, {row['shift']:+.2f} "
        f"({interval:.0%} interval {row['lower']:+.2f} to {row['upper']:+.2f})"
        for row in known.to_dict("records")
    )
    if "p_value" not in known:
        return f"Shifts not checked against shuffled orders, so fit again: {figures}."
    # Either end may raise the alarm, so each is held to a stricter level.
    p = min(len(known) * known["p_value"].min(), 1)
    clear = known["end"][len(known) * known["p_value"] < CLEAR]
    if len(clear):
        words = f"Workers shift after using the {' and the '.join(clear)} of the scale"
    elif (known["p_value"] < 1 - interval).any():
        words = "There is only weak evidence of a shift after using an end of the scale"
    else:
        words = "No shift is clear after using an end of the scale"
    size = "p < 0.001" if p < 0.001 else f"p = {p:.2g}"
    return f"{words} ({size}, against {SHUFFLES} shuffled orders): {figures}."
