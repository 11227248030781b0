"""What the user's `draw` and `posterior` may return."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse

from excessrisk_sim.numerics.compiled import Floats, Ints
from excessrisk_sim.populations.base import LabelledRows
from excessrisk_sim.user_code.functions import UserFunction

DRAW_CONTRACT = "draw(n, *, rng, **params) returns (x, y): n rows of dim features, and their n labels"
POSTERIOR_CONTRACT = "posterior(x, **params) returns a row for each row of x, with the probability of each label"
SETUP_CONTRACT = "setup(*, rng, **params) returns a dict of further params for one replicate"
RESERVED_PARAMS = frozenset({"n", "rng", "x"})  # arguments that the functions already have
SUM_TOLERANCE = 1e-5  # single precision is good enough


def labelled_rows(result: Any, n: int, dim: int, labels: int, draw: UserFunction) -> LabelledRows:
    if not isinstance(result, tuple | list) or len(result) != 2:
        raise draw.fault(f"returned a {type(result).__name__} that is not a pair; {DRAW_CONTRACT}")
    return LabelledRows(_features(result[0], n, dim, draw), _labels(result[1], n, labels, draw))


def validate_parameters(result: Any, setup: UserFunction) -> dict[str, Any]:
    if not isinstance(result, Mapping) or not all(isinstance(name, str) for name in result):
        raise setup.fault(f"returned a {type(result).__name__}, not a dict with string keys; {SETUP_CONTRACT}")
    for name in RESERVED_PARAMS.intersection(result):
        raise setup.fault(f"returned the key '{name}', which is an argument that the functions already have")
    return dict(result)


def _features(value: Any, n: int, dim: int, draw: UserFunction) -> Floats:
    x = _numbers(value, "x", draw)
    if dim == 1 and x.ndim == 1:
        x = x[:, None]
    if x.ndim == 2 and x.shape[1] == dim and len(x) != n:
        raise draw.fault(f"returned {len(x):,} rows when asked for n = {n:,}; it must give n rows in all, for any n")
    if x.shape != (n, dim):
        raise draw.fault(f"returned x of shape {x.shape}, but n = {n} and dim = {dim} call for ({n}, {dim})")
    _require_finite(x, "x", draw)
    return x


def _labels(value: Any, n: int, labels: int, draw: UserFunction) -> Ints:
    allowed = f"the labels are the whole numbers from 0 to {labels - 1}"
    y = _numbers(value, "y", draw, hint=f"; {allowed}")
    if y.shape not in ((n,), (n, 1)):
        raise draw.fault(f"returned y of shape {y.shape}, but n = {n} calls for {n} labels")
    unknown = y[~np.isin(y, np.arange(labels))]
    if len(unknown):
        label = "NaN" if np.isnan(unknown[0]) else f"{unknown[0]:g}"
        raise draw.fault(f"returned the unknown label {label}; {allowed}")
    return y.ravel().astype(np.int64)


def probabilities(result: Any, n: int, labels: int, posterior: UserFunction) -> Floats:
    values = _numbers(result, "probabilities", posterior)
    if values.shape != (n, labels):
        raise posterior.fault(
            f"returned shape {values.shape} for {n} rows, not ({n}, {labels}): it needs a column for each label"
        )
    _require_finite(values, "the probabilities", posterior)
    if values.min() < -SUM_TOLERANCE:
        raise posterior.fault(f"returned the negative probability {values.min():.4g}")
    sums = values.sum(axis=1)
    worst = sums[np.abs(sums - 1).argmax()]
    if abs(worst - 1) > SUM_TOLERANCE:
        raise posterior.fault(f"returned a row of probabilities whose sum is {worst:.6g}; each row must sum to 1")
    values = values.clip(0)  # 1 − p can round to just below 0
    return np.asarray(values / values.sum(axis=1, keepdims=True))


def _numbers(value: Any, name: str, function: UserFunction, hint: str = "") -> Floats:
    """A copy, since the function may keep and overwrite what it returned."""
    try:
        array = value.toarray() if sparse.issparse(value) else np.asarray(value)
        if array.dtype.kind not in "biufO":
            raise TypeError(f"found {array.ravel()[:1].tolist()}")
        return np.array(array, dtype=float, order="C")
    except (TypeError, ValueError, OverflowError) as error:
        raise function.fault(f"returned {name} that cannot be read as an array of numbers ({error}){hint}") from None


def _require_finite(values: Floats, name: str, function: UserFunction) -> None:
    if np.isfinite(values).all():
        return
    row, column = np.argwhere(~np.isfinite(values))[0]
    what = "NaN" if np.isnan(values[row, column]) else "an infinite value"
    raise function.fault(f"returned {what} in {name}, at row {row} and column {column}")
