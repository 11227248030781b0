"""The JSON Schema accepts and refuses what the loader does."""

import json
from pathlib import Path

import jsonschema
import pytest
import yaml

from excessrisk_sim.errors import InputError
from excessrisk_sim.study.loading import load
from excessrisk_sim.study.settings import json_schema
from helpers import ROOT

VALIDATOR = jsonschema.Draft202012Validator(json_schema())
CLEAN = {"sample_sizes": "[50, 100]", "population": "{dim: 2, separation: 2}", "estimators": "[lda]"}
SVM = "method: sklearn, class: sklearn.svm.LinearSVC"

# A key with a place for a value, the values that are accepted there, and those that are refused.
PLACES = [
    ("title", "@", ["a", "2027-01-02", "1.5", "no", ""], ["[a]", "{a: 1}"]),
    ("seed", "@", ["0", "1e3", "7.0", "'7'"], ["-1", "1.5", "null", "", "true", "a"]),
    ("replicates", "@", ["1e5", "100_000", "1.0e5", "null", "None", "~", ""], ["0", "2.5", "1e-3", "2000000000"]),
    ("precision", "@", ["0.01", "1e-2", "1/100", ".5", "none"], ["0", "1", "1.5", "-1/3", "1e2", "1%"]),
    ("weight", "@", ["9", "1/3", "1e5", "'2'"], ["0", "-1", "-1e3", "", "[1, 2]", ".inf", "1.0e+200"]),
    ("sampling", "@", ["balanced", "Stratified", "MIXTURE"], ["random", "1", "[balanced]", ""]),
    ("sample_sizes", "@", ["50", "1e3", "[1e2, 200]", "{from: 1e1, to: 100, count: 3}"], ["0", "[]", "[2.5]", ""]),
    ("sample_sizes", "{from: 10, to: 99, @}", ["count: 2"], ["count: 1", "", "count: 2, by: 2"]),
    ("population", "{dim: 2, separation: 2, prior: @}", ["0.1", "1/3", "1e-2"], ["1.5", "0", "1", "'1.5'", "null"]),
    ("population", "{separation: 2, @}", ["dim: 1000", "dim: 2, df: none"], ["", "dim: 0", "dim: 1001", "dim: 1.5"]),
    ("population", "{dim: 2, @}", ["separation: 0", "separation: 1, df: 1"], ["separation: -1", "class0: {mean: 0}"]),
    (
        "population",
        "{class0: {mean: 0}, class1: {@}}",
        ["mean: −1/4", "mean: [1e0]", "mean: 1, df: 3", "family: Student-T, mean: 1, df: 3", "components: {mean: 1}"],
        ["", "mean: []", "mean: a", "mean: 1, df: 0.5", "family: student_t, mean: 1", "mean: 1, df: 3, cov: 1"],
    ),
    (
        "population",
        "{class0: {mean: 0}, class1: {components: @}}",
        ["[{mean: 1, share: 1/3}, {mean: 2, share: 2/3}]", "[{mean: 1, share: null}]"],
        ["[]", "[{share: 1}]", "[{mean: 1, share: 0}]"],
    ),
    (
        "population",
        "{class0: {mean: [0, 0]}, class1: {mean: [1, 1], cov: @}}",
        ["2", "1/2", "[1, 2]", "[[1, 1/2], [1/2, 1]]", "{ar1: 1/2}", "{AR1: 0.5}", "{Equicorrelated: -0.5}"],
        ["{}", "{ar2: 0.5}", "{ar1: 0.1, equicorrelated: 0.1}", "a", "[]", "null", "[[[1]]]"],
    ),
    (
        "estimators",
        "@",
        ["LDA", "[Naive Bayes, QDA]", "{method: Logistic}", "[fixed]"],
        ["[]", "ldaa", "[python]", "[{name: a}]", "[[lda]]", "[rare_perturbation]", ""],
    ),
    (
        "estimators",
        "[{method: lda, @}]",
        ["prior: Known", "divisor: MLE", "shrinkage: 1", "shrinkage: 1/2", "name: 1.5", "name: no"],
        ["priorr: known", "prior: 0.5", "shrinkage: 1.5", "shrinkage: -0.1", "ridge: 1", "name: [a]", "name: ''"],
    ),
    ("estimators", "[{method: logistic, @}]", ["firth: yes", "firth: 1", "ridge: 1e-3"], ["firth: 2", "ridge: -1"]),
    ("estimators", "[{method: fixed, @}]", ["linear: none", "quadratic: 1", "intercept: -1/2"], ["intercept: [1]"]),
    (
        "estimators",
        "[{" + SVM + ", @}]",
        ["params: {C: 1/3}", "params: null", "params: none", "decision: Predict", "decision: null"],
        ["params: [1]", "params: 3", "decision: proba"],
    ),
    ("estimators", "[{method: sklearn, @}]", [], ["", "class: LinearSVC"]),
    ("estimators", "[{method: python, @}]", ["target: 'rule.py:fit'"], ["", "target: rule.py"]),
    (
        "grid",
        "@",
        ["null", "{}", "{weight: 2}", "{population.prior: [0.1, 1/3]}", "{estimators.lda.prior: [known]}"],
        ["[1]", "{weight: []}", "{dim: [1]}", "{population.prior: [0.5, 1.5]}", "{population: {dim: [1]}}"],
    ),
    ("cases", "@", ["none", "[]", "[{}]", "[{weight: 2}, {sampling: Balanced}]"], ["[1]", "[{weight: 0}]", "{a: 1}"]),
    ("sample_sizes", "{per_feature: @}", ["3", "[1/2, 10]"], ["0", "[]", "3, count: 2"]),
    ("population", "{dim: 2, @}", ["auc: 0.8", "separation: 1, cov: {ar1: 0.5}"], ["", "auc: 1"]),
    (
        "population",
        "{dim: 3, class0: {mean: 0}, class1: {@}}",
        ["mean: {values: [1], each: 2}", "mean: {cov_times: 1}", "mean: 1, cov: {blocks: {size: 2, cov: 2}}"],
        ["mean: {each: 2}", "mean: {values: 1, each: 0}", "mean: 1, cov: {blocks: [{size: 2}]}"],
    ),
    ("replicate", "@", [], ["5"]),
]


def documents():
    for key, place, accepted, refused in PLACES:
        for value in accepted + refused:
            typed = place.replace("@", value)
            yield pytest.param(CLEAN | {key: typed}, value in accepted, id=f"{key}: {typed}")
    for key in CLEAN:
        yield pytest.param({other: CLEAN[other] for other in CLEAN if other != key}, False, id=f"no {key}")
    yield pytest.param(CLEAN | {"population": "{dim: 2}", "grid": "{population.separation: [1]}"}, True, id="by grid")


@pytest.mark.parametrize(("keys", "is_valid"), list(documents()))
def test_the_schema_agrees_with_the_loader(keys, is_valid):
    text = "".join(f"{key}: {value}\n" for key, value in keys.items())
    Path("rule.py").write_text("def fit(): pass")
    Path("s.yaml").write_text(text)
    try:
        loads = bool(load("s.yaml"))
    except InputError:
        loads = False
    assert (loads, VALIDATOR.is_valid(yaml.safe_load(text))) == (is_valid, is_valid)


def test_the_shipped_schema_is_sound_and_current():
    shipped = json.loads((ROOT / "configs/excessrisk.schema.json").read_text())
    VALIDATOR.check_schema(shipped)
    assert shipped == json_schema()
