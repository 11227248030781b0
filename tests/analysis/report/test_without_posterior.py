"""Where a population has no posterior, all that people read falls back on the risk."""

import re
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq
import pytest

import excessrisk as er
from excessrisk_analysis.report import terminal
from helpers import S, study
from helpers_populations import GIVEN, GIVEN_WITH_POSTERIOR

MANY = [{"population.params": {"separation": 1 + step / 10}} for step in range(13)]


def reported(**keys):
    keys = study(GIVEN, ["lda", "qda"], [4, 20, 60], replicates=30, points=512) | keys
    return er.run(keys, jobs=1, progress=False)


def all_text(results):
    page = re.sub(
        r"base64,[^\"]*|<style.*?</style>|<head>.*?</head>",
        "",
        (results.folder / "report.html").read_text(),
        flags=re.DOTALL,
    )
    tables = [path.read_text() for path in results.folder.glob("tables/*.md")]
    labels = [axes.get_ylabel() for figure in er.plots(results).values() for axes in figure.axes]
    return "\n".join([page, *tables, *labels, terminal.summary(results, 100), results._repr_html_()])


@pytest.mark.parametrize("keys", [{"measures": ["auc"]}, {"cases": MANY, "sample_sizes": 20}], ids=["one", "many"])
def test_nothing_speaks_of_an_excess(keys):
    results = reported(**keys)
    text = all_text(results).replace(str(results.folder), "")
    assert re.findall(r"(?i).{0,30}(?:\bnan\b|ℰ|excess(?!risk)|floor).{0,30}", text) == []
    assert "compared by their risk" in text
    assert (results.folder / "figures/learning_curve.png").exists()

    summary = pd.read_csv(results.folder / "summary.csv")
    assert summary.filter(regex="excess|bayes|floor|predicted|ratio$|scaled").isna().all(axis=None)
    assert summary[["mean_risk", "mean_risk_se"]].notna().all(axis=None)
    assert summary.note[summary.sd_risk.isna()].str.contains("Test-set noise").all()
    assert results.efficiency.efficiency.isna().all()
    assert results.verdicts.decay_rate.isna().all()
    assert "excess" not in pq.read_schema(next(Path(results.folder).glob("blocks/*/*"))).names

    replicates = results.replicates()
    assert replicates.excess.isna().all()
    means = replicates.groupby(["case", "n", "estimator"]).risk.mean().unstack()
    assert list(results.efficiency.difference) == pytest.approx(list(means.qda - means.lda))


def test_a_study_may_mix_cases_with_and_without_one():
    cases = [
        {"name": "Labels"},
        {"name": "Own", "population": GIVEN_WITH_POSTERIOR},
        {"name": "Exact", "population": S},
    ]
    results = reported(cases=cases)
    text = all_text(results)
    assert not re.search(r"(?i)\bnan\b", text)
    assert "For Labels, there is no posterior" in text
    assert {"learning_curve", "risk_curve", "scaled_excess"} <= set(er.plots(results))
    for table, column in (results.summary, "mean_excess"), (results.replicates(), "excess"):
        assert (table[column].isna() == (table.case == 0)).all()
