"""Values too large for an axis. They are drawn as arrowheads on its edge, so that the rest stays readable."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from excessrisk_analysis.report.figures.marks import Entries
from excessrisk_analysis.report.figures.style import GREY

OFF_SCALE = "off the scale"
STYLE: dict[str, Any] = {"linestyle": "", "markersize": 7, "markerfacecolor": "none", "markeredgewidth": 1.2}
# Matplotlib's carets, whose tips lie on the point. Left open, they look like no estimator's marker.
CARETS = {"left": 4, "right": 5, "top": 6, "bottom": 7}


def point_off(axes: Axes, edge: str, places: ArrayLike, colour: str) -> Entries:
    """Draw arrowheads at these places along an edge. Return the legend's entry, if there were any."""
    along = np.asarray(places, float)
    if len(along) == 0:
        return {}
    across = np.full(len(along), 1.0 if edge in ("top", "right") else 0.0)
    style: dict[str, Any] = STYLE | {"marker": CARETS[edge]}
    if edge in ("top", "bottom"):
        axes.plot(along, across, transform=axes.get_xaxis_transform(), color=colour, clip_on=False, **style)
    else:
        axes.plot(across, along, transform=axes.get_yaxis_transform(), color=colour, clip_on=False, **style)
    return {OFF_SCALE: {"color": GREY, **style}}
