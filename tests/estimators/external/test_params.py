"""`params` reach an estimator as they were meant, are copied for every fit, and are keyed by content."""

import pickle
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.linear_model import SGDClassifier
from sklearn.model_selection import KFold

import excessrisk as er
from excessrisk_sim.study.loading import load
from excessrisk_sim.user_code import content
from helpers import S, cli, run, study

CV = "sklearn.linear_model.LogisticRegressionCV"
LOGISTIC = "sklearn.linear_model.LogisticRegression"


def own(body="return 0, [1, 0]", **params):
    Path("rule.py").write_text(f"import numpy as np\ndef fit(x, y, *, weight, rng, value=None):\n    {body}\n")
    return {"method": "python", "target": "rule.py:fit", "params": params}


def write_yaml(estimator, more=""):
    Path("s.yaml").write_text(f"sample_sizes: 40\nreplicates: 5\npopulation: {S}\nestimators: [{estimator}]\n{more}")
    return "s.yaml"


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("{0: 1, 1: 9}", {0: 1, 1: 9}),
        ("{'0': 1, a: 1/4}", {"0": 1, "a": 0.25}),
        ("[1e4, 1.0, 1e-3, −2, 1e100, None]", [10000, 1.0, 0.001, -2, 1e100, None]),
        ("[a/b, '1/3', 1/0, 1/2/3, '1e4']", ["a/b", "1/3", "1/0", "1/2/3", "1e4"]),
    ],
)
def test_typed_values(typed, meant):
    own()
    path = write_yaml(f"{{method: python, target: 'rule.py:fit', params: {{value: {typed}}}}}")
    assert repr(load(path).cases[0].settings.estimators[0].params["value"]) == repr(meant)


@pytest.mark.parametrize("value", [(1, (2, 3)), np.eye(2), {0: 1, (1, 2): 9}, pd.Series([1.0]), np.float32, range(3)])
def test_a_dict_study_hands_over_its_own_objects(value):
    estimator = own("import pickle; pickle.dump(value, open('seen', 'wb')); return 0, [1, 0]")
    results = run(S, [estimator], replicates=2, grid={"estimators.python.params.value": [value]})
    assert repr(pickle.loads(Path("seen").read_bytes())) == repr(value)
    pd.testing.assert_frame_equal(er.load(results.folder).summary, results.summary)


@pytest.mark.slow
def test_class_weights_from_a_file_a_grid_and_a_dict_agree():
    params = "{class_weight: {0: 1}, alpha: 1/3, max_iter: 1e4}"
    grid = "grid: {estimators.sklearn.params.class_weight.1: [1, 9]}"
    assert cli("run", write_yaml(f"{{method: sklearn, class: {LOGISTIC}, params: {params}}}", grid)).exit_code == 0
    assert cli("report", "results/s").exit_code == 0
    from_file = er.load("results/s").summary
    params = {"class_weight": {0: 1, 1: 9}, "alpha": 1 / 3, "max_iter": 1e4}
    from_dict = run(S, [{"method": "sklearn", "class": LOGISTIC, "params": params}], 40, replicates=5).summary
    assert list(from_file["estimators.sklearn.params.class_weight.1"]) == [1, 9]
    assert from_file.mean_excess[0] != from_file.mean_excess[1] == from_dict.mean_excess[0]


def closure_over_a_generator():
    generator = np.random.default_rng(0)
    return lambda: generator.normal()


@pytest.mark.parametrize(
    "make",
    [
        lambda: own("return value.normal(), [1, 0]", value=np.random.default_rng(0)),
        lambda: own("return value[0].normal(), [1, 0]", value=[np.random.RandomState(0)]),
        lambda: own("return value(), [1, 0]", value=closure_over_a_generator()),
        lambda: own("return value(), [1, 0]", value=np.random.normal),
        lambda: own("return value.rvs(), [1, 0]", value=stats.norm()),
        lambda: own("return 0, value.partial_fit(x, y, [0, 1]).coef_", value=SGDClassifier()),
        lambda: {
            "method": "sklearn",
            "class": CV,
            "params": {"alphas": 4, "scoring": "neg_log_loss", "cv": KFold(2, shuffle=True)},
        },
        lambda: {
            "method": "sklearn",
            "class": "sklearn.linear_model.SGDClassifier",
            "params": {"random_state": np.random.RandomState(0)},
        },
    ],
)
def test_objects_with_state_replay_and_stay_untouched(make):
    estimator = make()
    before = content.digest(estimator["params"])
    stored = run(S, [estimator], 30, replicates=6).replicates().excess
    assert stored.nunique() == 6
    assert content.digest(estimator["params"]) == before
    np.random.normal()
    assert [er.replay(study(S, [each]), each["method"], 30, 4).excess for each in (estimator, make())] == [
        stored[4]
    ] * 2


VALUES = """
import functools, numpy as np, pandas as pd
from excessrisk_sim.user_code.content import digest
def scaled(k):
    return lambda x: k * x
def with_global():
    return K
def kind(k):
    class Rule:
        def f(self): return k
    return Rule()
def spiked(k):
    return np.where(np.arange(5000) == 2500, k, 0.0)
for K in 1, 2:
    values = [scaled(K), with_global, eval(f"lambda: {K}"), kind(K), [np.mean, np.median][K - 1]]
    values += [spiked(K), pd.DataFrame({"a": spiked(K), "b": "x"}), {"a", "b", "c", str(K)}]
    values += [np.random.RandomState(K), functools.partial(max, K)]
    print(*map(digest, values))
"""


def test_digests_tell_content_apart_and_agree_between_processes():
    first, second = (subprocess.check_output([sys.executable, "-c", VALUES], text=True).split() for _ in range(2))
    assert first == second
    assert len(set(first)) == 20


def test_check_calls_no_function_in_params():
    params = {"cv": 2, "scoring": lambda *_: Path("ran").touch()}
    er.check(study(S, [{"method": "sklearn", "class": CV, "params": params}]))
    assert not Path("ran").exists()


def test_an_object_that_cannot_be_copied_is_refused():
    with pytest.raises(er.InputError, match=r"params\.value: cannot be copied"):
        load(study(S, [own(value=threading.Lock())]))
