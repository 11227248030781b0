"""What an expert would write without this package. Each function returns the risks of some replicates, storing nothing.

They know the population, whose classes lie at ∓e₁ unless it is a logistic model, and start their searches at the truth.
"""

import warnings

import gx2
import numpy as np
from scipy import special
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss, roc_auc_score

rng = np.random.Generator(np.random.SFC64(0))
np.empty(2**22 - 2**12)  # once glibc has freed 32 MB at a time, it stops fetching fresh pages for smaller arrays
DF = 10
SPLIT = 1.5  # in the mixture family, class 1 has components at ±SPLIT on the last axis
INTERCEPT = -1.0  # of the logistic family, whose coefficients are all alike
SLOPE = 1.75  # their length
HERMITE, HERMITE_WEIGHTS = special.roots_hermitenorm(16)


def batch_size(entries):
    """Replicates whose arrays stay in cache."""
    return max(1, 2**16 // entries)


def draw(count, n, p, family):
    """Rows (count, 1 + p, n) with a row of ones first, and signs ±1 for the classes."""
    a = np.empty((count, p + 1, n))
    a[:, 0], a[:, 1:] = 1, rng.standard_normal((count, p, n))
    if family == "logistic":
        odds_against = np.exp(-true_coefficients(p, family) @ a)
        return a, np.where(rng.random((count, n)) * (1 + odds_against) < 1, 1.0, -1.0)
    signs = np.where(np.arange(n) < rng.binomial(n, 0.5, (count, 1)), 1.0, -1.0)
    if family == "t":
        a[:, 1:] *= np.sqrt(DF / 2 / rng.standard_gamma(DF / 2, (count, 1, n)))
    if family == "mixture":
        a[:, -1] += np.copysign(SPLIT / 2 * (signs + 1), rng.random((count, n)) - 0.5)
    a[:, 1] += signs
    return a, signs


def true_coefficients(p, family):
    return np.r_[INTERCEPT, np.full(p, SLOPE / p**0.5)] if family == "logistic" else 2 * np.eye(p + 1)[1]


GRID = np.linspace(-8, 8, 4001)
RISK_BY_THRESHOLD = np.cumsum(np.tanh((INTERCEPT + SLOPE * GRID) / 2) * np.exp(-(GRID**2) / 2))


def logistic_model_risk(intercept, slopes):
    """Up to constants. Given the part of x across the true slopes, a rule is a threshold along them."""
    along = slopes.sum(axis=0) / len(slopes) ** 0.5
    across = np.sqrt(np.abs(np.einsum("jr,jr->r", slopes, slopes) - along**2))
    thresholds = -(intercept + across * HERMITE[:, None]) / along
    return HERMITE_WEIGHTS @ np.interp(thresholds, GRID, RISK_BY_THRESHOLD)


def linear_risk(intercept, slopes, family="gaussian"):
    """`slopes` has the replicate axis last."""
    if family == "logistic":
        return logistic_model_risk(intercept, slopes)
    length = np.sqrt(np.einsum("jr,jr->r", slopes, slopes))
    below = (lambda z: special.stdtr(DF, z)) if family == "t" else special.ndtr
    offsets = [SPLIT * slopes[-1], -SPLIT * slopes[-1]] if family == "mixture" else [0]
    missed = sum(below((-intercept - slopes[0] - offset) / length) for offset in offsets) / len(offsets)
    return (below((intercept - slopes[0]) / length) + missed) / 2


def normals_only(n, p):
    out = np.empty((batch_size(n * p), n * p))
    return rng.standard_normal(out=out)[:, 0]


def wishart_normals_only(n, p):
    out = np.empty((batch_size(p * p + 4), p * (p + 5) // 2))
    return rng.standard_normal(out=out)[:, 0]


def wishart_lda(n, p, shrinkage=0.0):
    """Class means and a Bartlett factor drawn directly, with the replicate axis last."""
    count = max(256, 2**18 // (p * p + 28))
    ones = rng.binomial(n, 0.5, count)
    means = rng.standard_normal((2, p, count)) / np.sqrt([n - ones, ones])[:, None]
    means[:, 0] += [[-1], [1]]
    diagonal = [np.sqrt(2 * rng.standard_gamma((n - 2 - i) / 2, count)) for i in range(p)]
    below = [rng.standard_normal((i, count)) for i in range(p)]
    slopes = (n - 2) * (means[1] - means[0])
    if shrinkage:
        diagonal, below = _shrunk_factor(diagonal, below, 1 - shrinkage)
    for i in range(p):
        slopes[i] = (slopes[i] - np.einsum("jr,jr->r", below[i], slopes[:i])) / diagonal[i]
    for i in reversed(range(p)):
        slopes[i] /= diagonal[i]
        slopes[:i] -= below[i] * slopes[i]
    intercept = np.log(ones / (n - ones)) - np.einsum("jr,jr->r", slopes, means[0] + means[1]) / 2
    return linear_risk(intercept, slopes)


def _shrunk_factor(diagonal, below, kept):
    """The Cholesky factor of a scatter matrix whose off-diagonal entries are multiplied by `kept`."""
    p = len(diagonal)
    old, new = np.empty((2, p, p, len(diagonal[0])))
    for i in range(p):
        old[i, :i], old[i, i] = below[i], diagonal[i]
    for j in range(p):
        column = np.einsum("ikr,kr->ir", old[j:, : j + 1], old[j, : j + 1])
        column[1:] *= kept
        column -= np.einsum("ikr,kr->ir", new[j:, :j], new[j, :j])
        new[j:, j] = column / np.sqrt(column[0])
    return [new[i, i] for i in range(p)], [new[i, :i] for i in range(p)]


def numpy_lda(n, p, family="gaussian", shrinkage=0.0):
    a, signs = draw(batch_size(n * p), n, p, family)
    gram, signed = a @ a.mT, (a @ signs[:, :, None])[:, :, 0]
    sums = np.array([gram[:, 0] - signed, gram[:, 0] + signed]) / 2
    counts, means = sums[:, :, 0], sums[:, :, 1:] / sums[:, :, :1]
    scatter = gram[:, 1:, 1:] - (sums[:, :, 1:, None] * means[:, :, None]).sum(axis=0)
    scatter *= np.where(np.eye(p), 1, 1 - shrinkage)
    slopes = np.linalg.solve(scatter / (n - 2), (means[1] - means[0])[:, :, None])[:, :, 0]
    intercept = np.log(counts[1] / counts[0]) - (slopes * means.mean(axis=0)).sum(axis=1)
    return linear_risk(intercept, slopes.T, family)


def numpy_logistic(n, p, family="gaussian", ridge=0.0, firth=False):
    """Batched Newton; converged replicates leave the batch, and separated ones are given up."""
    a, signs = draw(batch_size(n * p), n, p, family)
    penalty = ridge * a.var(axis=2) if ridge else np.zeros(a.shape[:2])
    a *= signs[:, None]
    theta, active = np.zeros(a.shape[:2]), np.arange(len(a))
    theta[:] = true_coefficients(p, family)
    for _ in range(50):
        with np.errstate(over="ignore"):
            wrong = 1 / (1 + np.exp(theta[active, None] @ a))
        weighted = a * (wrong * (1 - wrong))
        information = weighted @ a.mT + (penalty[active, None] + 1e-12) * np.eye(p + 1)
        if firth:
            wrong += ((np.linalg.inv(information) @ weighted) * a).sum(axis=1, keepdims=True) * (wrong - 0.5)
        step = np.linalg.solve(information, a @ wrong.mT - (penalty * theta)[active, :, None])[:, :, 0]
        theta[active] += step
        # Newton's next step is the square of this one; Fisher scoring for Firth converges only linearly.
        size = np.abs(step).max(axis=1)
        going = (size > (1e-6 if firth else 1e-3)) & (size < 100)
        if not going.any():
            break
        if not going.all():
            a, active = a[going], active[going]
    return linear_risk(theta[:, 0], theta[:, 1:].T, family)


def _fitted(model, n, p, family):
    [a], [signs] = draw(1, n, p, family)
    with warnings.catch_warnings(action="ignore"):
        return model.fit(a[1:].T, signs > 0)


def _sklearn_linear(model, n, p, family):
    _fitted(model, n, p, family)
    return linear_risk(model.intercept_, model.coef_.T, family)


def sklearn_lda(n, p, family="gaussian"):
    return _sklearn_linear(LinearDiscriminantAnalysis(solver="lsqr"), n, p, family)


def sklearn_lbfgs(n, p, family="gaussian", ridge=0.0):
    return _sklearn_linear(LogisticRegression(alpha=ridge, tol=1e-7), n, p, family)


def sklearn_newton(n, p, family="gaussian", ridge=0.0):
    model = LogisticRegression(alpha=ridge, tol=1e-7, solver="newton-cholesky")
    return _sklearn_linear(model, n, p, family)


def sklearn_measures(n, p, test_rows=10_000):
    """AUC, the Brier score and the calibration line of a logistic fit, on fresh labelled rows."""
    model = _fitted(LogisticRegression(alpha=0, solver="newton-cholesky"), n, p, "gaussian")
    [a], [signs] = draw(1, test_rows, p, "gaussian")
    y = signs > 0
    log_odds = model.decision_function(a[1:].T)
    line = LogisticRegression(alpha=0, solver="newton-cholesky").fit(log_odds[:, None], y)
    return roc_auc_score(y, log_odds), brier_score_loss(y, special.expit(log_odds)), line.coef_[0, 0]


def sklearn_gx2_qda(n, p, family="gaussian", shrinkage=0.0):
    """On Gaussian classes, class 1 has twice the variance. A t law takes ten values of its scale."""
    [a], [signs] = draw(1, n, p, family)
    spreads = [1, 2 if family == "gaussian" else 1]
    x = a[1:].T
    x[signs > 0] = (x[signs > 0] - np.eye(p)[0]) * np.sqrt(spreads[1]) + np.eye(p)[0]
    model = QuadraticDiscriminantAnalysis(store_covariance=True).fit(x, signs > 0)
    covs = np.array(model.covariance_) * np.where(np.eye(p), 1, 1 - shrinkage)
    precisions = np.linalg.inv(covs)
    pulls = (precisions @ model.means_[:, :, None])[:, :, 0]
    levels = np.log(model.priors_) - (np.linalg.slogdet(covs)[1] + (pulls * model.means_).sum(axis=1)) / 2
    rule = {"q2": (precisions[0] - precisions[1]) / 2, "q1": pulls[1] - pulls[0], "q0": levels[1] - levels[0]}
    gammas, weights = special.roots_genlaguerre(10, DF / 2 - 1) if family == "t" else ([DF / 2], np.ones(1))
    risk = 0.0
    with warnings.catch_warnings(action="ignore"):
        for sign, spread, side in zip((-1, 1), spreads, ("upper", "lower"), strict=True):
            for gamma, weight in zip(gammas, weights / weights.sum(), strict=True):
                law = gx2.norm_quad_to_gx2_params(sign * np.eye(p)[0], spread * DF / 2 / gamma * np.eye(p), rule)
                risk += weight * gx2.cdf(0.0, *law, side=side) / 2
    return np.atleast_1d(risk)
