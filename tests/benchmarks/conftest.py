"""Benchmarks print figures, and hold each to a floor. Run them with `./run test tests/benchmarks -s`."""

import shutil

import pytest
from threadpoolctl import threadpool_limits

from tests.benchmarks.real_sets import open_real_set, set_names


@pytest.fixture(autouse=True)
def _one_blas_thread(weights):
    with threadpool_limits(1):
        yield


def _present(shared, name):
    if name not in set_names(shared):
        pytest.skip(f"{shared / 'data'} has no set called {name}")
    return name


def _copy(shared, tmp_path_factory, name):
    """A set as it is published, in a folder where a benchmark may write."""
    folder = tmp_path_factory.mktemp(name)
    shutil.copytree(shared / "data" / _present(shared, name), folder / "data" / name).chmod(0o755)
    return open_real_set(folder, name)


@pytest.fixture(scope="session")
def imm(shared, tmp_path_factory):
    """The IMM faces, whose `group` is the person."""
    return _copy(shared, tmp_path_factory, "imm")


@pytest.fixture(scope="session")
def wings(shared, tmp_path_factory):
    return _copy(shared, tmp_path_factory, "wings")


@pytest.fixture(scope="session")
def vine(shared):
    return open_real_set(shared, _present(shared, "vine"))


@pytest.fixture(scope="session")
def mouse(shared):
    return open_real_set(shared, _present(shared, "mouse"))
