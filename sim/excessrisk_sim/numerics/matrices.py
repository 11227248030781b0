"""Dense matrices: from their short forms, and into their roots."""

from typing import Any

import numpy as np

from excessrisk_sim.numerics.compiled import Floats

NULL_EIGENVALUE = 1e-14  # of a correlation matrix; anything less is rounding


def dense(form: Any, size: int) -> Floats:
    """The symmetric matrix that a number, a diagonal, a list of rows or a pattern stands for."""
    if isinstance(form, dict) and "inverse" in form:
        inverse = np.linalg.inv(dense(form["inverse"], size))
        return np.asarray((inverse + inverse.T) / 2)
    if isinstance(form, dict) and "blocks" in form:
        return _block_diagonal(form["blocks"], size)
    if isinstance(form, dict):
        [(pattern, rho)] = form.items()
        lags = np.abs(np.subtract.outer(np.arange(size), np.arange(size)))
        return np.asarray(rho ** (lags if pattern == "ar1" else np.sign(lags)))
    matrix = np.array(form, dtype=float)
    if matrix.ndim == 2:
        return np.asarray((matrix + matrix.T) / 2)
    return np.asarray(np.eye(size) * matrix)


def _block_diagonal(blocks: list[dict[str, Any]], size: int) -> Floats:
    """The identity fills what the blocks leave."""
    matrix = np.eye(size)
    start = 0
    for block in blocks:
        stop = start + block["size"]
        matrix[start:stop, start:stop] = dense(block["cov"], block["size"])
        start = stop
    return matrix


def roots(covariance: Floats) -> Floats:
    """Rows whose outer products add up to a covariance matrix, which may be singular."""
    # Through the correlations, so that a small variance is not lost in the rounding of a large one.
    spread = np.sqrt(covariance.diagonal().clip(0))
    unit = np.where(spread > 0, spread, 1)
    values, vectors = np.linalg.eigh(covariance / np.outer(unit, unit))
    values = np.where(values > NULL_EIGENVALUE, values, 0)
    return np.ascontiguousarray((vectors * np.sqrt(values)).T * spread)
