import os
from contextlib import contextmanager
from pathlib import Path

import pytest
from hypothesis import settings
from PIL import Image

import workbench
import workbench_samples
from workbench.cli import main
from workbench.model.networks import FOLDER_SETTING, NoWeightsError, fetch
from workbench.testing import harness

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# Training with the network takes ten times as long, so a test has no weights unless it asks for `weights`.
OWN_WEIGHTS = os.environ.setdefault("AAM_WORKBENCH_TEST_WEIGHTS", os.environ.get(FOLDER_SETTING, ""))
os.environ[FOLDER_SETTING] = str(Path(__file__).parent / "no-weights")
os.environ["AAM_WORKBENCH_COMPILE_AHEAD"] = "0"  # tests compile what they use


@pytest.fixture(scope="session", autouse=True)
def own_records(tmp_path_factory):
    """Keeps the record of written files, and the journals of unfinished batches, out of the user's own folders."""
    folder = tmp_path_factory.mktemp("records")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("workbench.data.written.user_state_path", lambda *_, **__: folder)
        patch.setattr("workbench.batch.journal.user_cache_path", lambda *_, **__: folder)
        yield


@contextmanager
def real_weights():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(FOLDER_SETTING, OWN_WEIGHTS)
        try:
            fetch(workbench.Recipe.preset().encoder.weights)
        except NoWeightsError as error:
            pytest.skip(str(error))
        yield


@pytest.fixture
def weights():
    """The default encoder's weights, downloaded if need be. With no way to get them, the test is skipped."""
    with real_weights():
        yield


@pytest.fixture(scope="session")
def shared():
    """The folder of real data, which holds `data/` and `formats/`."""
    folder = os.environ.get("AAM_WORKBENCH_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("AAM_WORKBENCH_DATA does not name a folder of real data")
    return Path(folder)


@pytest.fixture(scope="session")
def spots():
    """Ten small images with eight landmarks, on which anything trains quickly."""
    return harness.images()


@pytest.fixture(scope="session")
def leaves():
    return workbench.open_set(workbench_samples.folder("leaves"))


@pytest.fixture(scope="session")
def faces():
    return workbench.open_set(workbench_samples.folder("faces"))


@pytest.fixture(scope="session")
def leaf_model(leaves):
    return workbench.train(leaves, workbench.Recipe.preset("light"))


@pytest.fixture
def spot_folder(tmp_path):
    """Eight images of spots, of which the first five are annotated in landmarks.csv."""
    folder, rows = tmp_path / "spots", ["image,landmark,x,y,kind"]
    folder.mkdir()
    for seed in range(8):
        pixels, points = harness.draw(seed)
        Image.fromarray(pixels).save(folder / f"s{seed}.png")
        for name, (y, x) in zip(harness.SCHEME.names, points, strict=True):
            rows += [f"s{seed}.png,{name},{x},{y},{'odd' if seed % 2 else 'even'}"] * (seed < 5)
    (folder / "landmarks.csv").write_text("\n".join(rows))
    return folder


@pytest.fixture
def run(capsys):
    """Runs a command, and gives its exit status, its output and its messages."""

    def run(*words):
        with pytest.raises(SystemExit) as ended:
            main([str(word) for word in words])
        return ended.value.code, *capsys.readouterr()

    return run
