import pytest

from tests import beetles
from tests.annotating.trained_once import trained_once  # noqa: F401
from workbench.annotating.workspace import Workspace
from workbench.io.projects import open_project


@pytest.fixture
def opened(spot_folder):
    """Opens a workspace on the folder of spots, with its model learned."""
    workspaces = []

    def open_workspace():
        workspaces.append(workspace := Workspace(open_project(spot_folder)[0]))
        workspace.jobs.finish()
        return workspace

    yield open_workspace
    for workspace in workspaces:
        workspace.close()


@pytest.fixture
def with_beetle_model():
    """Opens a workspace on a folder, in which the beetles' model proposes and nothing is trained."""
    workspaces = []

    def open_workspace(folder):
        workspaces.append(workspace := Workspace(open_project(folder)[0]))
        workspace.learner.use(beetles.model())
        workspace.jobs.finish()
        return workspace

    yield open_workspace
    for workspace in workspaces:
        workspace.close()
