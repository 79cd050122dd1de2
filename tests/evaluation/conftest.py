import pytest

import workbench


@pytest.fixture(scope="session")
def result(spots):
    """A cross-validation of the `paper` preset on the spots, in three folds."""
    return workbench.evaluate(spots, workbench.Recipe.preset("paper"), folds=3)
