"""The noise of the test points is never reported as spread between fits."""

import re

import numpy as np
import pytest
from sklearn.neighbors import KNeighborsClassifier

import excessrisk as er
from helpers import S, fit_lda, format_summary, get_measure, plan, run
from helpers_pilots import pilot, pilot_frame

GAUSSIAN = {"dim": 3, "separation": 2}
SPREAD = ["sd", "q10", "q20", "q80", "q90"]


def draw(n, *, rng):
    y = rng.random(n) < 0.5
    x = rng.standard_normal((n, 3))
    x[:, 0] += 2 * y
    return x, y


WITHOUT_POSTERIOR = {"model": "python", "dim": 3, "target": draw}


def assert_spread_is_right_or_empty(row, exact):
    if np.isnan(row.q10):
        assert row.note
    else:
        assert row.q90 - row.q10 == pytest.approx(exact.q90 - exact.q10, rel=0.3)
    assert np.isnan(row.sd) or row.sd == pytest.approx(exact.sd, rel=0.35)


def test_spread_on_fresh_rows_is_right_or_empty():
    keys = {"sample_sizes": [30, 300, 4000], "measures": ["auc", "brier", "sensitivity", "calibration_slope"]}
    results = run(WITHOUT_POSTERIOR, replicates=300, **keys)
    exact = run(GAUSSIAN, replicates=5000, out="exact", **keys).measures
    for row, expected in zip(results.measures.itertuples(), exact.itertuples(), strict=True):
        assert_spread_is_right_or_empty(row, expected)
    by_size = get_measure(results, "auc").set_index("n")
    assert by_size.loc[30, SPREAD].notna().all()
    assert by_size.loc[4000, SPREAD].isna().all()
    assert np.isnan(results.summary.sd_risk.iloc[-1])
    assert "Test-set noise hides the spread" in format_summary(results)


def test_spread_on_the_rows_left_in_a_pilot_is_right_or_empty():
    keys = {"sample_sizes": [20, 400, 1200], "measures": ["auc"]}
    results = run(pilot(pilot_frame(750, 750), use="rows"), replicates=400, **keys)
    exact = run({"dim": 3, "separation": 1.5}, replicates=5000, out="exact", **keys).measures
    for row, expected in zip(results.measures.itertuples(), exact.itertuples(), strict=True):
        assert_spread_is_right_or_empty(row, expected)
    by_size = get_measure(results, "auc").set_index("n")
    assert by_size.loc[20, SPREAD].notna().all()
    assert by_size.loc[1200, SPREAD].isna().all()
    assert "Too few of the pilot's rows" in by_size.note[1200]


def test_advised_points_give_the_quantiles():
    keys = {"estimators": [KNeighborsClassifier(25)], "sample_sizes": 200, "replicates": 60}
    noisy = get_measure(run(S, points=16, **keys), "risk").iloc[0]
    assert np.isnan(noisy.q90)
    points = int(re.search(r"`points: (\d+)`", noisy.note)[1])
    assert get_measure(run(S, points=points, **keys), "risk").iloc[0][SPREAD].notna().all()


def test_report_draws_cells_whose_spread_is_hidden():
    results = run(WITHOUT_POSTERIOR, ["lda", "qda"], [30, 2000], replicates=30, measures=["calibration_slope"])
    assert "only the centre is drawn" in er.plots(results)["risk_boxes"].get_suptitle().replace("\n", " ")


@pytest.mark.slow
def test_assurance_allows_for_test_set_noise():
    row = plan(WITHOUT_POSTERIOR, target={"measure": "risk", "at_most": 0.1625, "assurance": 0.9})
    assert row.n_simulated == pytest.approx(397, rel=0.2)
    assert row.n_low <= 397 <= row.n_high


def test_plan_says_when_a_pilot_has_too_few_rows_left():
    target = {"measure": "calibration_slope", "at_least": 0.95, "at_most": 1.05, "assurance": 0.9}
    row = plan(pilot(pilot_frame(750, 750), use="rows"), target=target)
    assert "too few rows of the pilot are left for an assurance" in row.reason


def test_unknown_floor_is_extrapolated():
    row = plan(S, [fit_lda], training={"label_noise": 0.3}, target={"above_floor": 0.005})
    assert row.n_low <= 1118 <= row.n_high
    assert "extrapolated" in row.reason
