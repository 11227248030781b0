"""Figures show the stored numbers, and say what they leave out."""

import re
from pathlib import Path

import numpy as np
import pytest
from matplotlib.collections import LineCollection
from matplotlib.text import Text

import excessrisk as er
from excessrisk_analysis.report import figures
from excessrisk_analysis.report.figures import bands, boxes, comparisons, counterexample, diagnostics
from excessrisk_analysis.report.figures.measured import all_measured
from excessrisk_analysis.report.figures.off_scale import CARETS
from excessrisk_analysis.report.figures.quartiles import Quartiles
from excessrisk_analysis.report.figures.shown import Shown
from helpers import CURVED, ROOT, S, run

RARE = {"method": "rare_perturbation", "name": "rare", "direction": [0, 0, 1]}


def plots(results):
    return {plot.name: plot for plot in figures.draw(results)}


def words(plot):
    return " ".join(" ".join(text.get_text() for text in plot.figure.findobj(Text)).split())


def arrowheads(axes, edge):
    return [point for line in axes.lines if line.get_marker() == CARETS[edge] for point in line.get_xydata()]


def boxes_and_band(results, name):
    [measured] = [each for each in all_measured(results) if each.name == name]
    return [*boxes.boxes(results, measured, Quartiles(results)), *bands.band(results, measured)]


def test_the_counterexample_shows_the_prediction_the_truth_and_plain_simulation():
    results = run(S, RARE | {"size": 3}, [100, 10**8], replicates=5000)
    [plot] = counterexample.counterexample(results)
    [axes] = plot.figure.axes
    predicted, true, plain = (line.get_ydata() for line in axes.lines)
    summary = results.summary
    assert list(predicted) == pytest.approx(list(summary.predicted))
    assert list(true) == pytest.approx(list(summary.scaled_excess))
    assert list(plain) == pytest.approx(list(summary.plain_scaled_excess))
    met = (results.replicates().excess > 1e-12).sum()
    assert f"error met {met}× never met" in words(plot)


def test_a_rare_error_that_bears_out_the_prediction_is_no_counterexample():
    assert not list(counterexample.counterexample(run(S, RARE | {"size": 0.2}, [100, 1000], replicates=100)))


@pytest.mark.parametrize("huge", [1e30, np.inf])
def test_one_huge_q_leaves_the_axes_of_the_remainder_alone(huge, monkeypatch):
    results = run(S, "lda", [50, 200, 800], replicates=200)
    first_replicates = diagnostics._first_replicates

    def with_huge_q(*arguments):
        columns = first_replicates(*arguments)
        return columns | {"quadratic": np.r_[huge, columns["quadratic"][1:]]}

    monkeypatch.setattr(diagnostics, "_first_replicates", with_huge_q)
    results.summary.loc[0, ["scaled_quadratic", "scaled_remainder"]] = [huge, -huge]
    [plot] = diagnostics.remainder(results, [Shown(results, results.record.cases[0])])
    scatter, parts = plot.figure.axes
    assert scatter.get_xlim()[1] < 1
    assert np.abs(parts.get_ylim()).max() < 2 * results.summary.predicted[0]
    assert len(arrowheads(scatter, "right")) == 1
    assert [n for n, _ in arrowheads(parts, "top")] == [50]
    assert "infinite Q" in plot.caption


def test_boxes_and_whiskers_are_the_quantiles_of_the_replicates():
    results = run(S, ["lda", "qda"], 40, replicates=300)
    [plot] = boxes_and_band(results, "risk")  # one n has no band
    [axes] = plot.figure.axes
    rectangles, whiskers, medians = axes.collections
    replicates = results.replicates()
    for place, name in enumerate(["lda", "qda"]):
        risks = results.summary.bayes_risk[0] + replicates.excess[replicates.estimator == name]
        left, right = whiskers.get_segments()[2 * place : 2 * place + 2]
        box = rectangles.get_paths()[place].get_extents()
        drawn = [left[0, 0], box.x0, medians.get_segments()[place][0, 0], box.x1, right[1, 0]]
        assert drawn == pytest.approx(np.quantile(risks, [0.1, 0.25, 0.5, 0.75, 0.9]))
    assert axes.lines[0].get_xdata()[0] == results.summary.bayes_risk[0]


def test_a_band_follows_the_mean_but_the_calibration_slope_its_median():
    results = run(S, "lda", [20, 80], replicates=100, measures=["auc", "calibration_slope"])
    for name, centre in [("auc", "mean"), ("calibration_slope", "q50")]:
        rows = results.measures[results.measures.measure == name]
        _, band = boxes_and_band(results, name)
        [axes] = band.figure.axes
        assert list(axes.lines[1].get_ydata()) == list(rows[centre])
        assert set(axes.collections[0].get_paths()[0].vertices[:, 1]) == {*rows.q10, *rows.q90}


def test_undefined_values_are_marked():
    results = run({"dim": 12, "separation": 2}, ["lda", "logistic"], [14, 50], replicates=60, measures=["brier"])
    rows = results.measures.query("measure == 'brier' and estimator == 'logistic'")
    assert rows.defined.iloc[0] == 0 < rows.defined.iloc[1] < 60
    box_plot, band = boxes_and_band(results, "brier")
    assert [text.get_text() for text in box_plot.figure.axes[0].texts] == ["undefined"]
    assert all("undefined in some replicates" in words(plot) for plot in (box_plot, band))
    assert "undefined are left out for logistic" in band.caption


def test_infinite_values_point_off_the_scale():
    results = run(S, ["lda", "qda"], [20, 80], replicates=100, measures=["log_loss"])
    row = results.curve(0, "qda").measures["log_loss"][0]
    row.mean = row.q90 = np.inf
    row.heavy_tailed = False
    box_plot, band = boxes_and_band(results, "log_loss")
    assert [place for _, place in arrowheads(box_plot.figure.axes[0], "right")] == [1]
    assert [n for n, _ in arrowheads(band.figure.axes[0], "top")] == [20]
    assert band.figure.axes[0].get_ylim()[1] < 1
    assert all("infinite for qda" in plot.caption for plot in (box_plot, band))


def test_the_caption_says_where_test_set_noise_hides_the_spread():
    results = run(S, ["lda", "qda"], [20, 80], replicates=50, measures=["training_error"])
    assert not any("noise" in plot.caption for plot in boxes_and_band(results, "risk"))
    results.curve(0, "qda").measures["risk"][1].integration_noise = 0.5
    assert all("hides the spread of qda" in plot.caption for plot in boxes_and_band(results, "risk"))
    assert not any("noise" in plot.caption for plot in boxes_and_band(results, "training_error"))


def test_any_names_of_measures_give_safe_and_distinct_files():
    names = ["../a b", "A/B", "a_b", "損失", "Risk!"]
    results = run(S, "lda", 30, replicates=20, measures=[{"measure": "auc", "name": name} for name in names])
    er.write_report(results.folder)
    stems = [path.stem for path in Path(results.folder).glob("figures/*_boxes.png")]
    assert len(stems) == len(names) + 1
    assert all(re.fullmatch(r"[a-z0-9_]+", stem) for stem in stems)


def test_a_figure_that_leaves_out_cases_or_curves_says_so():
    grid = {"population.separation": list(np.linspace(1, 3, 7)), "population.dim": [2, 3]}
    drawn = plots(run(S, ["lda", "qda"], [40, 80], replicates=20, grid=grid))
    expected = {
        "scaled_excess": "6 of 14 cases",
        "learning_curve": "6 of 14 cases",
        "risk_band": "6 of 14 cases",
        "risk_boxes": "12 of 14 cases are shown. 1 of 2 sample sizes",
        "remainder": "4 of 28 curves",
        "distribution": "4 of 28 curves",
        "boundaries": "1 of 14 cases",
    }
    for name, remark in expected.items():
        assert remark in drawn[name].caption
        assert remark in words(drawn[name])


def test_a_figure_that_shows_everything_has_no_remark():
    drawn = plots(run(S, ["lda", "qda"], [40, 80], replicates=20))
    assert {plot.figure.get_suptitle() for plot in drawn.values()} == {""}


def test_no_label_has_a_vector_or_a_matrix():
    population = {"class0": {"mean": [0, 0]}, "class1": {"mean": [1, 1]}}
    grid = {"population.class1.mean": [[1, k] for k in range(4)], "weight": [1, 2]}
    drawn = plots(run(population, ["lda", "qda"], 60, replicates=50, grid=grid))
    assert {"overview", "efficiency"} <= set(drawn)
    assert not any(re.search(r"\[\d", words(plot)) for plot in drawn.values())


def test_at_one_n_the_methods_stand_side_by_side():
    drawn = plots(run(S, ["lda", "qda"], 60, replicates=50))
    for name in "scaled_excess", "learning_curve":
        [axes] = drawn[name].figure.axes
        lda, qda = (bars.lines[0].get_xdata()[0] for bars in axes.containers)
        assert lda < 60 < qda
        assert list(axes.get_xticks()) == [60]


@pytest.mark.parametrize("dim", [1, 2])
def test_a_black_box_has_its_boundaries_drawn_and_needs_no_theory(dim):
    neighbours = {"method": "sklearn", "class": "sklearn.neighbors.KNeighborsClassifier", "params": {"n_neighbors": 51}}
    drawn = plots(run({"dim": dim, "separation": 3}, neighbours, [200, 400], replicates=10))
    assert set(drawn) == {"scaled_excess", "learning_curve", "risk_boxes", "risk_band", "boundaries"}
    [axes] = drawn["boundaries"].figure.axes
    *_, fitted, bayes = (each for each in axes.collections if isinstance(each, LineCollection))
    fitted_x, bayes_x = (np.concatenate(each.get_segments())[:, 0] for each in (fitted, bayes))
    assert len(fitted.get_segments()) > 1
    assert np.median(fitted_x) == pytest.approx(np.median(bayes_x), abs=0.3)


@pytest.mark.parametrize("claim", [{}, {"constant": 0.5}])
def test_a_declared_limit_gets_the_diagnostics_only_if_the_rule_has_coefficients(claim):
    medians = {"method": "python", "name": "medians", "target": f"{ROOT}/configs/median_rule.py:fit"}
    neighbours = {"method": "sklearn", "class": "sklearn.neighbors.KNeighborsClassifier"}
    estimators = [options | {"limit": "bayes"} | claim for options in (medians, neighbours)]
    drawn = plots(run(S, estimators, [100, 400], replicates=40))
    for name in "remainder", "distribution":
        assert drawn[name].figure.axes[0].get_title().startswith("medians")
        assert "1 of 2 curves" in drawn[name].caption
    assert ("predicted C" in words(drawn["remainder"])) == bool(claim)
    assert "contribution" not in words(drawn["boundaries"])


def test_the_overview_says_whose_floor_is_unknown():
    neighbours = {"method": "sklearn", "name": "knn", "class": "sklearn.neighbors.KNeighborsClassifier"}
    results = run(CURVED, ["lda", neighbours], 40, replicates=5, grid={"weight": [1, 1.1, 1.2, 1.3, 1.4, 1.5, 1.6]})
    [plot] = comparisons.overview(results)
    assert "floor is unknown for knn" in words(plot)
