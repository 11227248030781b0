"""A robust diagonal discriminant: medians for the means, and median absolute deviations for the spreads."""

import numpy as np


def fit(x, y, *, weight, rng):
    centres = np.array([np.median(x[y == label], axis=0) for label in (0, 1)])
    spread = 1.4826 * np.median(np.abs(x - centres[y]), axis=0)
    linear = (centres[1] - centres[0]) / spread**2
    log_odds = np.log(weight * y.mean() / (1 - y.mean()))
    return log_odds - linear @ centres.mean(axis=0), linear


def nearest_median(x, y, *, weight, rng):
    """The same for features that are known to have unit variance."""
    centres = np.array([np.median(x[y == label], axis=0) for label in (0, 1)])
    linear = centres[1] - centres[0]
    log_odds = np.log(weight * y.mean() / (1 - y.mean()))
    return log_odds - linear @ centres.mean(axis=0), linear
