"""The report as a comparison: who is best where, the tables of means, the design, and what comes first."""

import html
import re
from pathlib import Path

import numpy as np
import pytest

import excessrisk as er
from excessrisk_analysis.report import comparison, measure_tables, methods, prose, ranking
from excessrisk_analysis.report.design import Design
from excessrisk_analysis.report.outline import Outline
from helpers import CURVED, S, cli, run, study, write

CASES = [
    {"name": "Alike", "population.class1.cov": [[1, 0.6], [0.6, 1]]},
    {"name": "Unlike", "population.class1.cov": [[6, -2], [-2, 1]]},
]


@pytest.fixture(scope="module")
def one_n(tmp_path_factory):
    measures = ["auc", "calibration_slope", "training_error"]
    compared = study(CURVED, ["lda", "qda"], 60, replicates=300, cases=CASES, measures=measures)
    return er.run(compared, tmp_path_factory.mktemp("out"), progress=False)


def means_of(results, measure):
    return measure_tables.means(results, ranking.standings(results, measure), measure)


def cells_of(table, title):
    return table.columns[table.header.index(title)].cells


def test_a_study_at_one_n_leads_with_the_comparison(one_n):
    finding = Outline(one_n).finding
    assert (
        finding[0] == "lda has the lowest mean risk for Alike, and qda for Unlike, each beyond the Monte Carlo error."
    )
    page = (one_n.folder / "report.html").read_text()
    assert "risk_boxes" in re.search(r"figures/\w+", page)[0]
    assert not re.search("inconclusive for|Inconclusive", page)


def test_the_index_has_the_lead_figure_and_the_finding(one_n):
    index = (one_n.folder.parent / "index.html").read_text()
    [picture] = re.findall(r'<img src="([^"]+)"', index)
    assert (one_n.folder.parent / picture).samefile(one_n.folder / "figures/risk_boxes.png")
    assert Outline(one_n).finding[0] in index


@pytest.mark.parametrize("measure", ["risk", "auc"])
def test_the_table_of_means_has_scenarios_as_rows_and_estimators_as_columns(one_n, measure):
    table = means_of(one_n, measure)
    assert table.header == ["Case", "lda", "qda", "Bayes rule"]
    assert cells_of(table, "Case") == ["Alike", "Unlike"]
    rows = one_n.measures.query("measure == @measure and estimator == 'qda'")
    shown = [re.fullmatch(r"(\S+) \((\S+)\)", cell).groups() for cell in cells_of(table, "qda")]
    assert np.array(shown, dtype=float) == pytest.approx(rows[["mean", "sd"]].to_numpy(), abs=0.0005)
    assert len({len(number) for pair in shown for number in pair}) == 1
    assert [column.bold for column in table.columns[1:3]] == [{0}, {1}]


def test_the_slope_leads_with_its_median_and_an_estimate_of_the_error_is_not_ranked(one_n):
    medians = one_n.measures.query("measure == 'calibration_slope' and estimator == 'lda'").q50
    shown = [float(cell.split()[0]) for cell in cells_of(means_of(one_n, "calibration_slope"), "lda")]
    assert shown == pytest.approx(list(medians), abs=0.005)
    assert not ranking.standings(one_n, "training_error").rankings()


def test_the_lead_is_the_paired_difference(one_n):
    alike, unlike = (found.lead for _, found in ranking.standings(one_n, "auc").rankings())
    paired = one_n.measures.query("measure == 'auc' and estimator == 'qda'")
    assert [-alike.value, unlike.value] == pytest.approx(list(paired.difference))
    assert [alike.se, unlike.se] == pytest.approx(list(paired.difference_se))


def test_the_design_table_holds_the_matrices_and_the_methods_refer_to_it(one_n):
    page = html.unescape((one_n.folder / "report.html").read_text())
    text, table = page.partition('<h2 id="methods">')[2].split('<div class="table">')
    assert re.search(r"Table \d+", text)[0] == re.search(r"Table \d+", table)[0]
    assert "((6, -2), (-2, 1))" in table
    assert "((" not in page.removesuffix(table).partition("</style>")[2]
    assert all(one_n.kind_of(name).definition in text for name in one_n.measure_names)


def test_an_estimators_matrix_goes_into_the_design_table():
    noisy = {"method": "gaussian_perturbation", "name": "n", "cov": [[4, 0, 1], [0, 0, 0], [1, 0, 2]]}
    design = Design(run(S, noisy, replicates=20))
    assert "n (see Table 7)" in methods.paragraph(design, [], 7)
    assert "((4, 0, 1), (0, 0, 0), (1, 0, 2))" in cells_of(design.table(), "n")[0]


def test_the_methods_do_not_pass_the_first_case_off_as_all():
    grid = {"weight": [1, 3], "sample_sizes": [20, 30], "estimators.lda.shrinkage": [0.1, 0.5]}
    text = methods.paragraph(Design(run(S, "lda", replicates=10, grid=grid)), [], 1)
    assert all(words in text for words in ("the weight in Table 1", "the sizes in Table 1", "lda (in the first case"))


@pytest.mark.slow
def test_equal_estimators_seldom_have_a_clear_best():
    """Each is the Bayes rule with its own error in the intercept, all of one law."""
    Path("noisy.py").write_text("def fit(x, y, *, rng, key):\n    return rng.normal(size=8)[key], [2.0, 0.0]\n")
    equals = [
        {"method": "python", "target": "noisy.py:fit", "name": f"e{key}", "params": {"key": key}} for key in range(4)
    ]
    results = run(S, equals, 4, replicates=30, grid={"seed": range(60)})
    assert sum(found.is_clear for _, found in ranking.standings(results, "risk").rankings()) <= 3
    assert ranking.critical_value(2, 10**6) == pytest.approx(1.96, abs=0.001)
    assert ranking.critical_value(5, 10**6) > ranking.critical_value(2, 10**6)


def test_rules_that_differ_only_by_rounding_are_tied():
    shifted = {"method": "lda", "prior": "known", "name": "known"}  # only its intercept differs
    [(_, found)] = ranking.standings(run(S, ["lda", shifted], 50, replicates=50, measures="auc"), "auc").rankings()
    assert (found.lead, found.is_clear) == ((0, 0), False)


def test_a_row_that_lacks_replicates_says_how_many_it_has():
    results = run({"dim": 2, "separation": 4}, ["lda", "logistic"], 20, replicates=100, measures="brier")
    [defined] = results.measures.query("measure == 'brier' and estimator == 'logistic'").defined
    table = means_of(results, "brier")
    assert 0 < defined < 100
    assert cells_of(table, "logistic")[0].endswith(f" [{defined}]")
    assert "from only k" in table.latex()
    assert cells_of(means_of(results, "risk"), "logistic")[0].endswith("†")


def test_an_infinite_mean_and_noisy_quantiles_are_shown_as_such():
    tree = {"method": "sklearn", "class": "sklearn.tree.DecisionTreeClassifier", "name": "tree"}
    results = run(S, ["lda", tree], 200, replicates=20, measures="log_loss", points=32)
    assert cells_of(means_of(results, "log_loss"), "tree") == ["infinite"]
    assert "an infinite margin" in " ".join(Outline(results).finding)
    assert cells_of(means_of(results, "risk"), "tree")[0].endswith("‡")
    assert "Test-set noise hides the spread" in prose.cautions(results)[-1]


def test_an_estimator_that_fails_is_named_and_not_ranked():
    Path("broken.py").write_text("def fit(x, y):\n    raise ValueError('no')\n")
    broken = {"method": "python", "target": "broken.py:fit", "name": "broken"}
    cli("run", write("s.yaml", S, [broken, "lda", "qda"], 50, replicates=20, cases=[{"name": "Base"}]))
    results = er.load("results/s")
    assert cells_of(means_of(results, "risk"), "broken") == ["failed"]
    assert not Path("results/s/tables/best_risk.md").exists()
    assert "broken (Base) failed in 20 of 20" in Path("results/s/report.html").read_text()


def test_verdicts_lead_only_where_the_sizes_can_test_them():
    assert Outline(run(S, "lda", [200, 1000, 4000])).finding[0] == "The boundary prediction is confirmed."
    assert Outline(run(S, "lda", [20, 30], replicates=100)).finding[0].startswith("The mean risk of lda is")


def test_the_finding_stays_short_and_a_long_table_says_how_long_it_is():
    grid = {"population.separation": np.linspace(1, 3, 30)}
    results = run(S, ["lda", "qda", "naive_bayes"], 40, replicates=30, grid=grid)
    assert len(" ".join(Outline(results).finding)) < 400
    er.write_report(results.folder)
    assert "Show all 30 rows" in (results.folder / "report.html").read_text()


def test_an_estimator_that_is_one_fallback_rule_is_behind_and_not_tied():
    results = run({"dim": 40, "separation": 3}, ["naive_bayes", "qda"], 30, replicates=50)
    [(_, found)] = ranking.standings(results, "risk").rankings()
    assert (found.best.row.estimator, found.is_clear) == ("naive_bayes", True)


@pytest.mark.parametrize("measure", ["risk", "calibration_slope"])
def test_a_lead_without_a_standard_error_is_neither_clear_nor_a_tie(measure):
    results = run(S, ["lda", "qda"], 50, replicates=1, measures="calibration_slope")
    table = measure_tables.winners(results, ranking.standings(results, measure), measure)
    assert cells_of(table, "Beyond error") == ["unknown"]


def test_cases_may_have_their_own_estimators_measures_and_sizes():
    cases = [{"estimators": ["lda"]}, {"estimators": ["lda", "qda"], "measures": ["auc"], "sample_sizes": [20, 50]}]
    results = run(S, "lda", 30, replicates=20, cases=cases)
    assert cells_of(means_of(results, "risk"), "qda")[0] == "–"
    assert [row[:4] for row in Design(results).table().rows] == [
        ["0", "lda", "", "30"],
        ["1", "lda, qda", "auc", "20 and 50"],
    ]


def test_an_estimator_without_a_value_is_named_as_the_obstacle_to_a_ranking():
    results = run({"dim": 5, "separation": 2}, ["lda", "naive_bayes", "qda"], 8, replicates=20, measures=["brier"])
    [sentence] = comparison.sentences(results, ranking.standings(results, "brier"))
    assert "No estimator is ranked at n = 8, because the Brier score of qda is undefined in 100%" in sentence
