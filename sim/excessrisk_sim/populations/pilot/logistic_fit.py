"""Firth's logistic regression on a pilot, with its slopes corrected for optimism."""

import math

import numpy as np
from pydantic import BaseModel
from scipy import special

from excessrisk_sim.numerics.compiled import Floats, Ints
from excessrisk_sim.numerics.concordance import compute_concordance
from excessrisk_sim.options.tree import Refusal

MAX_STEPS = 500
MAX_HALVINGS = 30
TOLERANCE = 1e-9  # of a Newton step, in standardised coefficients


class LogisticFit(BaseModel, frozen=True):
    """The true log odds are intercept + factor·slopes'x, in the units of the file."""

    slopes: list[float]  # Firth's
    likelihood_ratio: float  # χ², unpenalised, against the intercept alone
    factor: float
    intercept: float = 0.0
    auc: float = 0.5  # of the true log odds

    def with_factor(self, factor: float, x: Floats, prevalence: float) -> LogisticFit:
        """Return the model whose slopes have this factor, and whose mean probability over `x` is `prevalence`."""
        from scipy.optimize import brentq  # slow to import

        scores = factor * (x @ self.slopes)
        log_odds = special.logit(prevalence)
        bracket = (log_odds - scores.max() - 1, log_odds - scores.min() + 1)
        intercept = brentq(lambda value: special.expit(value + scores).mean() - prevalence, *bracket, xtol=1e-14)
        weights = special.expit(np.outer([-1, 1], intercept + scores))
        auc = float(compute_concordance(scores[None], weights)[0])
        return self.model_copy(update={"factor": factor, "intercept": intercept, "auc": auc})

    def compute_factor_interval(self, level: float) -> tuple[float, float]:
        """Return √(λ/χ²) at the ends of the equal-tailed interval for the noncentrality λ."""
        chi_square = self.likelihood_ratio
        dim = len(self.slopes)

        def compute_factor(probability: float) -> float:
            if special.chdtr(dim, chi_square) <= probability:
                return 0.0
            return math.sqrt(special.chndtrinc(chi_square, dim, probability) / chi_square)

        return compute_factor((1 + level) / 2), compute_factor((1 - level) / 2)


def fit_logistic(x: Floats, y: Ints) -> LogisticFit:
    row_count, dim = x.shape
    advice = "Collect more rows, list fewer features, or subsample the pilot with `use: rows`"
    if row_count <= dim + 1:
        raise Refusal(f"the pilot is too small: it has {row_count:,} rows for {dim:,} parameters. {advice}", "file")
    scales = x.std(axis=0)
    design = np.column_stack([np.ones(row_count), (x - x.mean(axis=0)) / scales])
    coefficients = _fit_firth(design, y)
    prevalence = float(y.mean())
    null_log_likelihood = -row_count * special.entr([prevalence, 1 - prevalence]).sum()
    chi_square = float(2 * (_compute_log_likelihood(design @ coefficients, y) - null_log_likelihood))
    if chi_square <= dim:
        raise Refusal(
            f"the pilot shows no signal: its likelihood ratio χ² = {max(chi_square, 0):.3g} is no more than the "
            f"{dim:,} that chance gives with as many parameters. {advice}",
            "file",
        )
    fit = LogisticFit(slopes=(coefficients[1:] / scales).tolist(), likelihood_ratio=chi_square, factor=1.0)
    # factor = √(1 − p/χ²)
    return fit.with_factor(math.sqrt(1 - dim / chi_square), x, prevalence)


def _compute_log_likelihood(log_odds: Floats, y: Ints) -> float:
    return float(special.log_expit((2 * y - 1) * log_odds).sum())


def _fit_firth(design: Floats, y: Ints) -> Floats:
    """Maximise ℓ + ½·log det I by Fisher scoring with step halving."""

    def evaluate(coefficients: Floats) -> tuple[float, Floats]:
        """Return the objective and the step from these coefficients."""
        log_odds = design @ coefficients
        probabilities = special.expit(log_odds)
        variances = probabilities * special.expit(-log_odds)
        information = design.T * variances @ design
        inverse = np.linalg.pinv(information, hermitian=True)
        # score = X'(y − p + h·(½ − p)), with h the leverages
        leverages = variances * (design @ inverse * design).sum(axis=1)
        score = design.T @ (y - probabilities + leverages * (0.5 - probabilities))
        return _compute_log_likelihood(log_odds, y) + np.linalg.slogdet(information)[1] / 2, inverse @ score

    coefficients = np.zeros(design.shape[1])
    objective, step = evaluate(coefficients)
    for _ in range(MAX_STEPS):
        for _ in range(MAX_HALVINGS):
            trial_objective, next_step = evaluate(coefficients + step)
            if trial_objective > objective:
                break
            step = step / 2
        coefficients = coefficients + step
        if np.abs(step).max() < TOLERANCE:
            return coefficients
        objective = trial_objective
        step = next_step
    raise Refusal("the logistic fit to the pilot did not converge; list fewer features, or set `use: rows`", "file")
