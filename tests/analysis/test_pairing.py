"""A rule with control variates against a similar one without."""

import numpy as np
import pytest

from excessrisk_analysis.report import ranking
from helpers import S, run


def least_squares(x, y, *, weight, rng):
    coefficients = np.linalg.lstsq(np.column_stack([np.ones(len(x)), x]), y - 0.5)[0]
    return coefficients[0], coefficients[1:]


def test_the_noise_that_two_rules_share_cancels():
    own = {"name": "own", "estimator": least_squares, "limit": "bayes"}
    results = run(S, ["lda", own], 400, replicates=200)
    assert results.summary.variance_reduction[0] > 4
    excess = results.replicates().pivot(index="replicate", columns="estimator", values="excess")
    differences = excess.own - excess.lda
    [row] = results.efficiency.itertuples()
    lda_mean, own_mean = results.summary.mean_excess
    assert row.difference == pytest.approx(own_mean - lda_mean)
    assert row.difference == pytest.approx(differences.mean(), abs=differences.sem())
    assert row.difference_se == pytest.approx(differences.sem(), rel=0.3)
    assert row.efficiency == pytest.approx(lda_mean / own_mean)
    [(_, ranked)] = ranking.standings(results, "risk").rankings()
    assert ranked.best.row.estimator == excess.mean().idxmin()
    assert ranked.lead.value == pytest.approx(abs(row.difference))
