import logging

import pytest
from hypothesis import settings
from threadpoolctl import threadpool_limits

settings.register_profile("quick", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("quick")


@pytest.fixture(autouse=True, scope="session")
def one_blas_thread():
    import scipy.linalg  # noqa: F401

    with threadpool_limits(1):
        yield


@pytest.fixture(autouse=True)
def without_the_command_lines_logging():
    """A test that uses the command line in this process leaves its level and its handler behind."""
    yield
    log = logging.getLogger("excessrisk")
    log.setLevel(logging.NOTSET)
    log.handlers = []


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
