import math
from dataclasses import replace

import pytest

import excessrisk as er
from excessrisk_analysis.verdict import judge
from helpers import CURVED, REFERENCE, ROOT, S, run


@pytest.mark.slow
@pytest.mark.parametrize(
    ("population", "sizes", "replicates"), [(S, [50, 200, 1000, 5000], 2000), (CURVED, [1000, 10_000, 100_000], 10_000)]
)
def test_calibration_over_200_seeds(population, sizes, replicates):
    results = run(population, "lda", sizes, replicates=replicates, grid={"seed": range(200)})
    assert (results.verdicts.verdict == "refuted").sum() <= 2
    assert (results.verdicts.verdict == "confirmed").sum() >= (190 if population is S else 1)
    for factor in 0.9, 1.1:
        wrong = [[replace(row, predicted=row.predicted * factor) for row in curve.cells] for curve in results.curves]
        verdicts = [judge(rows, "", False).verdict for rows in wrong]
        assert verdicts.count("refuted") >= 190
        assert "confirmed" not in verdicts


@pytest.mark.parametrize(
    ("population", "estimator", "sizes"),
    [
        ({"dim": 50, "separation": 3.76}, "lda", [100, 200, 400]),
        ({"dim": 2, "separation": 0.1}, "lda", [20, 200, 2000]),
        ({"dim": 2, "separation": 7}, "logistic", [30, 100, 300]),
        ({"dim": 10, "separation": 2}, "qda", [30, 60, 120]),
        ({"prior": 0.666, "class0": {"mean": 0}, "class1": {"mean": 0, "cov": 4}}, "qda", [1000, 10_000, 100_000]),
        (S, "lda", [20, 22, 24]),
        (S, {"method": "gaussian_perturbation", "cov": 1000}, [10, 40, 160]),
    ],
)
def test_small_n_is_inconclusive(population, estimator, sizes):
    [row] = run(population, [estimator], sizes, replicates=4000).verdicts.itertuples()
    assert row.verdict == "inconclusive"
    assert "too small" in row.reason


def test_slow_convergence_is_never_taken_for_a_refutation():
    heavy = run(S | {"df": 4.5, "prior": 0.2}, "lda", [1000, 3000], sampling="balanced", replicates=25_000)
    outliers = {
        f"class{k}": {
            "components": [{"mean": [k * 2, 0], "share": 1 - 1e-8}, {"mean": [k * 2, 0], "cov": 1e4, "share": 1e-8}]
        }
        for k in (0, 1)
    }
    for results in heavy, run(outliers, "lda", [1000, 3000]):
        [row] = results.verdicts.itertuples()
        assert (results.summary.ratio < 0.92).all()
        assert (math.isnan(row.limit), row.verdict) == (True, "inconclusive")


@pytest.mark.parametrize(
    ("factor", "verdict", "draws", "share"),
    [(1, "confirmed", 0.001, 0.02), (1, "confirmed", 0.02, 0.005), (1.2, "refuted", 0.02, 0.005)],
)
def test_a_firm_verdict_names_the_fallback_rules_in_the_sizes_that_it_is_judged_from(factor, verdict, draws, share):
    [curve] = run(S, "lda", [50, 1000, 5000], replicates=4000).curves
    rows = [replace(row, predicted=row.predicted * factor) for row in curve.cells]
    rows[0] = replace(rows[0], fallback_draws=draws, fallback_share=share)
    assert "fallback" not in judge(rows, "", False).reason
    rows[1] = replace(rows[1], fallback_draws=draws, fallback_share=share)
    judged = judge(rows, "", False)
    assert judged.verdict == verdict
    assert judged.reason.endswith("; fallback rules play a part at n = 1,000.")


def test_few_replicates_are_inconclusive():
    [row] = run(S, "lda", [1000, 10_000], replicates=20).verdicts.itertuples()
    assert (row.verdict, "too few replicates" in row.reason) == ("inconclusive", True)


@pytest.mark.parametrize("case", REFERENCE["rare_perturbation"])
def test_the_counterexample_is_right_at_every_n_and_refuted(case):
    results = run(
        S,
        {"method": "rare_perturbation", "direction": [0, 0, 1], "size": case["size"]},
        [10, 10**4, 10**8],
        replicates=50_000,
    )
    summary = results.summary
    assert list(summary.scaled_excess) == pytest.approx([case["true"]] * 3, rel=1e-9)
    assert list(summary.scaled_quadratic) == pytest.approx([case["predicted"]] * 3, rel=1e-9)
    assert (abs(summary.plain_scaled_excess - case["true"]) < 4 * summary.plain_scaled_excess_se).all()
    assert summary.plain_scaled_excess.iloc[-1] == 0
    assert results.verdicts.verdict[0] == "refuted"


def test_rounded_class_sizes_do_not_spoil_a_verdict():
    results = run(S | {"prior": 0.1}, "lda", [1001, 10_001, 100_001], sampling="balanced", replicates=400_000)
    assert abs(results.summary.ratio.iloc[-1] - 1) > 0.1
    assert results.verdicts.verdict[0] == "confirmed"


def test_a_singular_boundary_reports_its_rate():
    population = {"prior": 2 / 3, "class0": {"mean": 0}, "class1": {"mean": 0, "cov": 4}}
    [row] = run(population, "qda", [10**4, 10**5, 10**6], replicates=10_000).verdicts.itertuples()
    assert row.verdict == "no_prediction"
    assert abs(row.decay_rate + 0.75) < 4 * row.decay_rate_se
    assert "n^(-0.7" in row.reason


def test_identical_replicates_claim_no_standard_error():
    row = run(S | {"prior": 1e-9}, "lda", 5, replicates=100).summary.iloc[0]
    assert row.one_class == 100
    assert math.isnan(row.plain_scaled_excess_se)


def test_efficiency_is_empty_with_a_floor():
    rows = run(CURVED, ["qda", "lda", {"method": "qda", "prior": "known", "name": "known"}], replicates=100).efficiency
    assert list(rows.efficiency.isna()) == [True, False]


def test_the_jain_and_raudys_table():
    summary = er.run(ROOT / "configs/jain_raudys.yaml", report=False, progress=False).summary.set_index("n")
    for case in REFERENCE["jain_raudys"]:
        row = summary.loc[case["n"]]
        half_unit = 0.05 if case["n"] == 60 else 0.005
        assert abs(1 + row.mean_excess / 0.03 - case["ratio"]) < half_unit + 3 * row.mean_excess_se / 0.03
