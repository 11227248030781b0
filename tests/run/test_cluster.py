"""Runs on a real Dask scheduler and workers, all on this machine."""

import logging
import os
import socket
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import distributed
import pytest

import excessrisk as er
from excessrisk_sim.run import cluster as clusters
from excessrisk_sim.run import libraries
from helpers import S, experiment, process, run, study, write
from helpers_populations import DRAWN, GAUSSIANS
from helpers_runs import SLOW_RULE, assert_same, blocks, replicates, started, wait_for

pytestmark = pytest.mark.slow

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
NO_EXCESSRISK = "import sys; sys.modules['excessrisk_sim'] = None"
OTHER_SKLEARN = "import sklearn; sklearn.__version__ = '0.1'"
SKLEARN = {"method": "sklearn", "class": "sklearn.linear_model.LogisticRegression"}
OWN = {"method": "python", "target": "rule.py:fit"}


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Cluster:
    """Its scheduler cannot import excessrisk, and its workers start in a folder of their own, away from the study."""

    def __init__(self):
        Path("elsewhere").mkdir()
        port = free_port()
        self.address = f"tcp://127.0.0.1:{port}"
        self.processes = []
        self.scheduler = self.start("dask_scheduler", NO_EXCESSRISK, "--port", str(port))

    def start(self, program, first, *arguments):
        code = f"{first}\nfrom distributed.cli.{program} import main\nmain()"
        command = [sys.executable, "-c", code, *arguments, *LOOPBACK]
        self.processes.append(subprocess.Popen(command, stderr=subprocess.DEVNULL, cwd="elsewhere"))
        return self.processes[-1]

    def add_worker(self, first=""):
        return self.start("dask_worker", first, self.address, "--nthreads", "1", "--no-nanny")

    def wait_for_workers(self, count):
        with distributed.Client(self.address, timeout=60) as client:
            wait_for(lambda: len(client.nthreads()) == count)


@pytest.fixture
def cluster():
    cluster = Cluster()
    try:
        cluster.wait_for_workers(0)
        yield cluster
    finally:
        for each in cluster.processes:
            each.kill()
            each.wait()


def slow_study(**keys):
    Path("rule.py").write_text(SLOW_RULE)
    return write(estimators=OWN, **keys)


def has_worked(worker):
    return Path(f"elsewhere/parent-{worker.pid}").exists


def errors_of(client):
    lines = client.communicate(timeout=150)[1].splitlines()
    assert not [line for line in lines if "Traceback" in line or "distributed" in line or "Warning" in line]
    return [line for line in lines if line.startswith("Error")]


def test_a_population_of_the_users_travels_to_the_workers(cluster):
    cluster.add_worker()
    Path("gaussians.py").write_text(GAUSSIANS)
    keys = {"population": DRAWN | {"posterior": "gaussians.py:posterior"}, "replicates": 20}
    local = run(**keys, out="local")
    remote = er.run(study(**keys), scheduler=cluster.address, report=False, progress=False)
    assert_same(local.replicates(), remote.replicates())


def test_a_cluster_equals_a_local_run_even_when_a_worker_is_killed(cluster):
    first = cluster.add_worker()
    cluster.add_worker()
    Path("rule.py").write_text(SLOW_RULE)
    keys = {"estimators": [OWN, "logistic", "qda"], "sample_sizes": [20, 50], "replicates": 600}
    local = run(**keys, out="local")
    cluster.wait_for_workers(2)
    client = started("run", write(**keys), "--scheduler", cluster.address, "--no-report")
    wait_for(has_worked(first))
    first.kill()
    assert (errors_of(client), client.returncode) == ([], 0)
    assert_same(replicates(), replicates(local.folder))


def test_a_worker_that_differs_is_refused_before_anything_is_written(cluster):
    cluster.add_worker("import scipy; scipy.__version__ = '99.0'")
    cluster.wait_for_workers(1)
    with pytest.raises(er.RunError, match=r"version mismatch.*scipy 99\.0"):
        er.run(study(), scheduler=cluster.address)
    assert not Path("results").exists()


@pytest.mark.parametrize(
    ("difference", "estimator", "words"),
    [
        (NO_EXCESSRISK, "lda", "no excessrisk"),
        (OTHER_SKLEARN, SKLEARN, "sklearn 0.1"),
        (OTHER_SKLEARN, OWN, "sklearn 0.1"),
    ],
)
def test_a_late_worker_that_differs_is_refused(cluster, difference, estimator, words):
    Path("rule.py").write_text("def fit(x, y, *, weight, rng):\n    import sklearn.svm\n    return 0, [1, 0]")
    client = started("run", write(estimators=estimator, replicates=20), "--scheduler", cluster.address)
    assert any("no workers" in line for line in client.stderr)
    cluster.add_worker(difference)
    [message] = errors_of(client)
    assert words in message
    assert client.returncode == 1
    assert not blocks()


def test_scikit_learn_matters_only_to_the_cells_that_use_it(cluster):
    cluster.add_worker(OTHER_SKLEARN)
    assert er.run(study(replicates=20), scheduler=cluster.address, report=False).complete


def test_the_libraries_of_a_program_are_those_that_its_files_import():
    Path("rule.py").write_text("import os, neighbour\nfrom pandas.io import api\ndef fit(x, y, *, weight, rng): pass")
    Path("neighbour.py").write_text("import importlib\nimportlib.import_module('sklearn.svm')")
    used = libraries.used_by(experiment(S, OWN))
    assert set(used) - set(libraries.ALWAYS_USED) == {"pandas", "sklearn"}


def test_a_late_worker_gets_work_and_a_lost_scheduler_is_reported(cluster):
    first = cluster.add_worker()
    client = started("run", slow_study(replicates=100_000), "--scheduler", cluster.address)
    wait_for(has_worked(first))
    wait_for(has_worked(cluster.add_worker()))
    cluster.scheduler.kill()
    [message] = errors_of(client)
    assert "run again to resume" in message
    assert client.returncode == 1


def test_an_adaptive_cluster_grows_from_nothing_to_its_maximum():
    drawn = []

    def calls():
        for index in range(10**6):
            drawn.append(index)
            yield clusters.Call(partial(time.sleep, 0.2), (), 1)

    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": logging.CRITICAL}
    with distributed.LocalCluster(0, threads_per_worker=1, processes=False, protocol="tcp", **options) as adaptive:
        adaptive.adapt(minimum=0, maximum=30, interval="100ms")
        with clusters.connect(adaptive.scheduler_address) as connected:
            results = connected.run(calls())
            assert any(len(adaptive.workers) == 30 for _ in zip(range(2000), results, strict=False))
    assert len(drawn) < 2 * clusters.MOST_TASKS


@pytest.mark.parametrize(
    ("scheme", "code", "words"), [("", 1, "cannot reach"), ("tls://", 2, "TLS"), ("nonsense://", 2, "not a scheduler")]
)
def test_a_scheduler_that_cannot_be_used_gets_one_message(scheme, code, words):
    environment = os.environ | {"DASK_CONFIG": "no-configuration"}
    result = process("run", write(), "--scheduler", f"{scheme}127.0.0.1:{free_port()}", env=environment)
    [message] = result.stderr.splitlines()
    assert words in message
    assert result.returncode == code
    assert not Path("results").exists()
