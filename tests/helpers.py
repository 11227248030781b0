"""Short ways to build studies, and the populations that several tests share.

`data/reference.json` holds values from closed forms, quadrature and brute-force simulation done apart from this code,
and the table of Jain and Raudys (1992).
"""

import importlib
import inspect
import json
import pkgutil
import subprocess
import sys
from pathlib import Path

import numpy as np
from click.testing import CliRunner
from sklearn.naive_bayes import GaussianNB

import excessrisk as er
import excessrisk_sim
from excessrisk.cli import main
from excessrisk_analysis.report import terminal
from excessrisk_sim.estimators.base import Learner
from excessrisk_sim.estimators.table import ESTIMATORS
from excessrisk_sim.numerics import montecarlo
from excessrisk_sim.run.a_priori import known_before
from excessrisk_sim.run.cases import experiments_of
from excessrisk_sim.sampling.sample import Sample
from excessrisk_sim.study.loading import ready_to_draw
from helpers_pilots import pilot, pilot_frame
from helpers_populations import GIVEN, GIVEN_WITH_POSTERIOR

ROOT = Path(__file__).parent.parent
REFERENCE = json.loads((ROOT / "tests/data/reference.json").read_text())
POPULATIONS = json.loads((ROOT / "tests/data/populations.json").read_text())
COMMAND = [sys.executable, "-m", "excessrisk"]

S = {"dim": 2, "separation": 2}
WIDE = {"class0": {"mean": [0] * 9, "cov": {"ar1": 0.6}}, "class1": {"mean": [1] * 9, "cov": list(range(1, 10))}}
CURVED = {
    "prior": 0.4,
    "class0": {"mean": [0, 0], "cov": [[1, 0.6], [0.6, 1]]},
    "class1": {"mean": [1.5, 0.5], "cov": [[2, 0.5], [0.5, 0.5]]},
}
SKEWED = {
    "prior": 0.35,
    "class0": {"mean": [0, 0], "cov": {"ar1": 0.4}},
    "class1": {
        "components": [
            {"share": 0.7, "mean": [1.2, 0.2], "cov": [0.6, 1.5]},
            {"share": 0.3, "mean": [3, 2], "cov": [[1, -0.5], [-0.5, 1]]},
        ]
    },
}
HEAVY = {
    "prior": 0.4,
    "class0": {"df": 14, "mean": [0, 0], "scale": {"ar1": 0.5}},
    "class1": {"df": 14, "mean": [1.5, 0.5], "scale": [2, 0.7]},
}
LOGISTIC = {"model": "logistic", "dim": 2, "mean": [1, -2], "cov": [[2, 0.6], [0.6, 1]], "prior": 0.3, "auc": 0.85}
BINARY = LOGISTIC | {"binary": [0, 0.3]}
EVERY_POPULATION = {
    "common": S,
    "short t": S | {"df": 5},
    "curved": CURVED,
    "t": HEAVY,
    "mixture": SKEWED,
    "two listed": {"classes": [{"mean": [0, 0]}, {"mean": [1, 2], "cov": 3}]},
    "logistic": LOGISTIC,
    "binary": BINARY,
    "python": GIVEN,
    "python with a posterior": GIVEN_WITH_POSTERIOR,
    "pilot": pilot(pilot_frame(dim=2), use="gaussian"),
    "pilot's model": pilot(pilot_frame(dim=2)),
    "pilot's rows": pilot(pilot_frame(150, 100, dim=2), use="rows"),
}


def nearest_mean(x, y, *, weight, rng):
    mean0 = x[y == 0].mean(axis=0)
    mean1 = x[y == 1].mean(axis=0)
    return np.log(weight * y.mean() / (1 - y.mean())) - (mean1 - mean0) @ (mean0 + mean1) / 2, mean1 - mean0


# Each method, with the options that change how it is fitted.
EVERY_ESTIMATOR = [
    {"method": "lda"},
    {"method": "lda", "shrinkage": 0.4, "prior": "known", "divisor": "mle"},
    {"method": "logistic"},
    {"method": "logistic", "ridge": 1, "firth": True, "prior": "known"},
    {"method": "naive_bayes"},
    {"method": "qda"},
    {"method": "qda", "shrinkage": 0.4},
    {"method": "fixed", "intercept": -1, "linear": [1, 0], "quadratic": [0.1, 0]},
    {"method": "gaussian_perturbation", "cov": {"ar1": 0.5}, "bias": [1, 0, 0.5]},
    {"method": "rare_perturbation", "direction": [1, 0, 1], "size": 2},
    {"method": "sklearn", "class": "sklearn.linear_model.LogisticRegression"},
    {"method": "python", "target": f"{ROOT}/configs/median_rule.py:fit"},
    {"method": "object", "name": "object", "estimator": GaussianNB()},
    {"method": "function", "name": "function", "estimator": nearest_mean},
]
EVERY_LEARNER = [options for options in EVERY_ESTIMATOR if issubclass(ESTIMATORS[options["method"]], Learner)]


def study(population=S, estimators="lda", sample_sizes=100, **keys):
    return {"population": population, "estimators": estimators, "sample_sizes": sample_sizes, **keys}


def run(*args, out="results", **keys):
    return er.run(study(*args, **keys), out, jobs=1, report=False, progress=False)


def plan(*args, target, **keys):
    """Return the only row of a plan."""
    return er.plan(study(*args, **keys), **target, progress=False).iloc[0]


def get_measure(results, name, estimator=None):
    """Return the rows of one measure, or its only row for one estimator."""
    rows = results.measures[results.measures.measure == name]
    return rows if estimator is None else rows[rows.estimator == estimator].iloc[0]


def format_summary(results):
    """Return what the command line prints of the results."""
    return terminal.summary(results, 100)


def fit_lda(x, y, *, weight, rng):
    means = np.array([x[y == label].mean(axis=0) for label in (0, 1)])
    residuals = x - means[y]
    linear = np.linalg.solve(residuals.T @ residuals / (len(y) - 2), means[1] - means[0])
    return np.log(weight * y.mean() / (1 - y.mean())) - linear @ means.mean(axis=0), linear


def experiment(population, estimator, **keys):
    [only] = experiments_of(ready_to_draw(study(population, [estimator], 10_000, **keys)).cases[0].settings).values()
    return only


def average(each, n, count):
    replicates = each.simulate(n, 0, count)
    return montecarlo.average([replicates.columns], known_before(each, n, replicates))


def scaled(each, n, count):
    """n·(E[ℰ] − floor) without the effect of rounded class sizes, as an estimate."""
    value, se = average(each, n, count).best
    return montecarlo.Estimate(n * value - each.theory.prediction.rounding(each.design, n), n * se)


def fits_with_rows(each, n, count):
    """(x, y, status, rule) of each replicate, in the user's coordinates. The rows are drawn apart from the fit."""
    sampler = each.sampler(n)
    for index in range(count):
        fits, _ = each.outcomes(next(sampler.draw(index, index + 1, each.estimator.reads)))
        [(x, y, _)] = next(sampler.draw(index, index + 1, "rows")).datasets()
        yield x, y, fits.status[0], each.problem.population.coordinates.to_user(fits.rules)


def rows_of(sample):
    return np.concatenate([rows.copy() for _, rows in sample.rows()])


def fit_rows(estimator, x, y):
    """A fit to given rows with one feature."""
    each, x, y = experiment({"dim": 1, "separation": 2}, estimator), np.array(x, float), np.array(y)
    counts, classes = np.bincount(y)[None], [x[y == 0], x[y == 1]]
    means = np.array([[[part.mean()] for part in classes]])
    pooled = np.sqrt(sum(len(part) * part.var() for part in classes)).reshape(1, 1, 1, 1)
    rows = [(slice(0, 1), np.concatenate(classes)[None, None])]
    sample = Sample(
        each.sampler(len(y)).streams,
        each.problem.population.coordinates,
        0,
        counts,
        counts,
        means,
        pooled,
        lambda: rows,
    )
    return each.outcomes(sample)[0]


def write(path="study.yaml", *args, **keys):
    Path(path).write_text(json.dumps(study(*args, **keys)))
    return str(path)


def cli(*arguments):
    """The command line, in this process."""
    return CliRunner().invoke(main, [str(argument) for argument in arguments], catch_exceptions=False)


def process(*arguments, **options):
    """The command line, in a process of its own."""
    return subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=200, **options)


def concrete_subclasses(base):
    """The public ones that the simulation package defines, whether or not a table or another module mentions them."""
    for module in pkgutil.walk_packages(excessrisk_sim.__path__, "excessrisk_sim."):
        importlib.import_module(module.name)
    found = set()
    waiting = [base]
    while waiting:
        kind = waiting.pop()
        waiting += kind.__subclasses__()
        is_public = kind.__module__.startswith("excessrisk_sim.") and not kind.__name__.startswith("_")
        if is_public and not inspect.isabstract(kind):
            found.add(kind)
    return found


def assert_concatenation_equal(parts, whole):
    """A block omits a column of causes in which every value would be missing."""
    for name, values in whole.items():
        pieces = [part.get(name, np.full(len(part["status"]), np.nan)) for part in parts]
        np.testing.assert_array_equal(np.concatenate(pieces), values, err_msg=name)
