"""The short forms of vectors, matrices and sizes stand for what they say."""

import numpy as np
import pandas as pd
import pytest
from scipy import linalg, stats

import excessrisk as er
from excessrisk_sim.study.loading import load
from helpers import S, cli, experiment, run, study, write

AR1 = 0.5 ** np.abs(np.subtract.outer(range(5), range(5)))


def classes(mean, cov=1, dim=5):
    return {"dim": dim, "class0": {"mean": 0, "cov": cov}, "class1": {"mean": mean, "cov": cov}}


def excess(population, estimator="naive_bayes"):
    return experiment(population, estimator).simulate(30, 0, 5).columns["excess"]


@pytest.mark.parametrize(
    ("short", "written_out"),
    [
        (0.5, [0.5] * 5),
        ({"values": [3, 1.5], "each": 2}, [3, 3, 1.5, 1.5, 0]),
        ({"values": 2}, [2, 0, 0, 0, 0]),
        ({"cov_times": {"values": [1, -1]}}, AR1[0] - AR1[1]),
    ],
)
def test_a_mean_gives_the_replicates_of_its_list(short, written_out):
    assert np.array_equal(excess(classes(short, {"ar1": 0.5})), excess(classes(written_out, AR1)))


@pytest.mark.parametrize(
    ("short", "matrix"),
    [
        ({"inverse": {"ar1": 0.5}}, np.linalg.inv(AR1)),
        ({"inverse": 4}, np.eye(5) / 4),
        (
            {"blocks": [{"size": 2, "cov": {"equicorrelated": 0.5}}, {"size": 2, "cov": {"inverse": [2, 4]}}]},
            linalg.block_diag(AR1[:2, :2], 1 / 2, 1 / 4, 1),
        ),
    ],
)
def test_a_matrix_gives_the_bayes_risk_of_its_entries(short, matrix):
    mean = np.arange(5) / 4
    distance = np.sqrt(mean @ np.linalg.solve(matrix, mean))
    assert er.predict(study(classes(mean, short))).bayes_risk[0] == pytest.approx(stats.norm.cdf(-distance / 2))


def test_pandas_objects_serve_as_vectors_and_matrices():
    assert np.array_equal(excess(classes(pd.Series(AR1[0]), pd.DataFrame(AR1))), excess(classes(AR1[0], AR1)))


def test_the_separation_is_the_mahalanobis_distance_and_the_auc_stands_for_it():
    correlated = {"dim": 5, "cov": {"ar1": 0.8}}
    assert er.predict(study(correlated | {"separation": 2})).bayes_risk[0] == pytest.approx(stats.norm.cdf(-1))
    measures = run(correlated | {"auc": 0.85}, replicates=2, measures="auc").measures
    assert measures.set_index("measure").best["auc"] == pytest.approx(0.85)


@pytest.mark.parametrize(
    ("short", "written_out"),
    [
        ({"method": "fixed", "linear": 1}, {"linear": [1, 1]}),
        ({"method": "gaussian_perturbation", "bias": 1}, {"bias": [1, 1, 1]}),
        ({"method": "rare_perturbation", "size": 0.3, "direction": {"values": 1}}, {"direction": [1, 0, 0]}),
    ],
)
def test_the_vectors_of_estimators(short, written_out):
    assert np.array_equal(excess(S, short), excess(S, short | written_out))


def test_sizes_follow_a_varied_dimension_and_the_folder_opens_again():
    population = classes({"cov_times": {"values": 1, "each": 2}}, {"blocks": {"size": 2, "cov": {"ar1": 0.5}}})
    given = study(population, "lda", {"per_feature": [2.5, 10]}, replicates=5, grid={"population.dim": [3, 8]})
    results = er.run(given, progress=False)
    assert list(results.summary.n) == [8, 30, 20, 80]
    assert er.load(results.folder).summary.equals(results.summary)
    assert "2 entries of 1, and then zeros" in (results.folder / "report.html").read_text()


def test_only_plan_and_predict_do_without_sizes():
    given = {"population": S, "estimators": "lda"}
    assert er.predict(given).predicted[0] == er.predict(study()).predicted[0]
    assert er.plan(given, 0.01).n_simulated[0] == er.plan(study(), 0.01).n_simulated[0]
    with pytest.raises(er.InputError, match="sample_sizes: is required"):
        er.run(given)
    assert cli("predict", write(sample_sizes=50)).exit_code == 0


@pytest.mark.parametrize(
    ("population", "words"),
    [
        (classes([1, 2]), "class1.mean: has length 2, but dim is 5"),
        (classes({"values": [1, 2], "each": 3}), "has 6 values, but dim is 5"),
        (classes({"values": [1, "a"]}), "mean.values.1: must be a finite number"),
        (classes({"value": 1}), "did you mean 'values'"),
        (classes({"values": 1, "each": 0}), "each: must be at least 1"),
        (classes(1, {"blocks": [{"size": 3, "cov": 1}] * 2}), "total size 6"),
        (classes(1, {"blocks": [{"size": 3, "cov": [1, 2]}]}), "its block has size 3"),
        (classes(1, {"blocks": [{"size": 3, "cov": {"equicorrelated": -0.6}}]}), "not positive definite"),
        (classes(1, {"inverse": 0}), "not positive definite"),
        (classes(1, dim=1001), "above the limit"),
        ({"class0": {"mean": {"values": 1}}, "class1": {"mean": 1}}, "needs dim"),
        ({"class0": {"mean": [0, 0]}, "class1": {"mean": 1}}, "with dim, a number stands for every entry"),
        ({"dim": 2, "auc": 0.8, "separation": 1}, "only one of them"),
        ({"dim": 2, "auc": 0.8, "df": 5}, "only for Gaussian classes"),
        ({"dim": 2, "auc": 0.4}, "at least 0.5"),
    ],
)
def test_refusals(population, words):
    with pytest.raises(er.InputError, match=words):
        load(study(population))
