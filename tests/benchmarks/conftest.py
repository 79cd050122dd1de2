"""Benchmarks print figures, and hold them to their aims. Run them with `./run test tests/benchmarks -s`."""

import shutil
from dataclasses import replace

import pytest
from threadpoolctl import threadpool_limits

import workbench


@pytest.fixture(autouse=True)
def _one_blas_thread(weights):
    with threadpool_limits(1):
        yield


def _copy(shared, tmp_path_factory, name, group):
    images = workbench.open_set(
        shutil.copytree(shared / "data" / name, tmp_path_factory.mktemp("data") / name)
    )
    images.root.chmod(0o755)
    return images.subset(
        replace(each, labels={"group": str(group(index, each))}) for index, each in enumerate(images)
    )


@pytest.fixture(scope="session")
def imm(shared, tmp_path_factory):
    """The IMM faces, labelled with the person."""
    return _copy(shared, tmp_path_factory, "imm", lambda _, each: int(each.key.image[:2]))


@pytest.fixture(scope="session")
def wings(shared, tmp_path_factory):
    return _copy(shared, tmp_path_factory, "wings", lambda index, _: index)


@pytest.fixture(scope="session")
def vine(shared):
    """Grapevine leaves. Their table is read where it lies, which writes nothing."""
    return workbench.open_set(shared / "bench" / "vine.csv")


@pytest.fixture(scope="session")
def mouse(shared):
    return workbench.open_set(shared / "bench" / "mouse.csv")
