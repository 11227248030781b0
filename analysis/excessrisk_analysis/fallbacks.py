"""When a cell's numbers are those of its fallback rules, and not of the estimator that it is named after."""

from typing import NamedTuple, Protocol

from excessrisk_sim.rules.status import Status

FALLBACKS = [Status.one_class, Status.singular, Status.separated]
NOTABLE_DRAWS = 0.01
NOTABLE_SHARE = 0.05  # of the mean
MOST = 0.5
DISPROPORTION = 2  # where their share of the mean is this many times that of the draws, it is the one to quote
HALF_PERCENT = 0.005  # nearer than this to 0 or 1, a whole percentage would say "none" or "all"


class HasShares(Protocol):
    """The parts of the draws and of the mean that are due to fallback rules, as in a summary or efficiency row."""

    @property
    def fallback_draws(self) -> float: ...

    @property
    def fallback_share(self) -> float: ...


class Shares(NamedTuple):
    """For replicates that have no row."""

    fallback_draws: float
    fallback_share: float


def notable(row: HasShares) -> bool:
    """Whether whatever shows this row must mention them."""
    return bool(row.fallback_draws >= NOTABLE_DRAWS or row.fallback_share >= NOTABLE_SHARE)


def dominant(row: HasShares) -> bool:
    """Whether the row says too little of the estimator for an efficiency or a rate to be taken from it."""
    return bool(row.fallback_draws >= MOST or row.fallback_share >= MOST)


def format_percent(share: float) -> str:
    if 0 < share < HALF_PERCENT:
        return "under 1%"
    if 1 - HALF_PERCENT <= share < 1:
        return "over 99%"
    return f"{share:.0%}"


def remark(row: HasShares) -> str:
    """A few words for a table or a title; empty if they are not notable."""
    if not notable(row):
        return ""
    if row.fallback_draws == 1:
        return "only fallback rules"
    if row.fallback_draws < NOTABLE_DRAWS or row.fallback_share > DISPROPORTION * row.fallback_draws:
        return f"fallback rules give {format_percent(row.fallback_share)} of the mean"
    return f"fallback rules in {format_percent(row.fallback_draws)} of draws"


def sentence(row: HasShares) -> str:
    if row.fallback_draws == 1:
        return "A fallback rule stood in for the fit in every draw, so the numbers are not those of the estimator."
    share = f", and give {format_percent(row.fallback_share)} of the mean" if row.fallback_share > 0 else ""
    if row.fallback_draws == 0:
        return f"Fallback rules were too rare to be met, but have a known chance{share}."
    return f"Fallback rules stood in for the fit in {format_percent(row.fallback_draws)} of the draws{share}."
