"""The minimum sample size of Riley et al. (2019) for a binary outcome, as pmsampsize computes it."""

import math

from excessrisk_sim.measures.base import MeasureOptions
from excessrisk_sim.measures.log_loss import LogLoss
from excessrisk_sim.measures.truth import Truth
from excessrisk_sim.measures.two.truth import TwoClassTruth

SHRINKAGE = 0.9
MAX_OPTIMISM = 0.05  # in Nagelkerke's R²
PREVALENCE_MARGIN = 0.05
Z = 1.96
NEGLIGIBLE_R_SQUARED = 1e-12


def compute_criteria(r_squared: float, parameter_count: int, prevalence: float) -> list[int]:
    """Return the sizes for the shrinkage, the optimism and the prevalence. `r_squared` is Cox and Snell's."""
    # R²max = 1 − exp(−2·null log loss)
    max_r_squared = 1 - (prevalence**prevalence * (1 - prevalence) ** (1 - prevalence)) ** 2
    shrinkages = [SHRINKAGE, r_squared / (r_squared + MAX_OPTIMISM * max_r_squared)]
    # n = p/((S − 1)·log(1 − R²/S))
    sizes = [parameter_count / ((shrinkage - 1) * math.log1p(-r_squared / shrinkage)) for shrinkage in shrinkages]
    sizes.append((Z / PREVALENCE_MARGIN) ** 2 * prevalence * (1 - prevalence))
    return [math.ceil(size) for size in sizes]


def compute_riley_size(truth: Truth) -> int | None:
    """Return the largest of the criteria; None without two classes, a posterior and some signal."""
    if not (isinstance(truth, TwoClassTruth) and truth.has_posterior):
        return None
    log_loss = LogLoss(MeasureOptions(measure=LogLoss.key), truth)
    # R² = 1 − exp(−2·(null log loss − best log loss))
    r_squared = -math.expm1(-2 * (log_loss.trivial - log_loss.best.value))
    if not r_squared > NEGLIGIBLE_R_SQUARED:
        return None
    population = truth.problem.population
    return max(compute_criteria(r_squared, population.dim, population.prior))
