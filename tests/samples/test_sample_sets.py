import csv
import shutil

import numpy as np
import pytest

import workbench_samples as samples
from workbench.data.scheme import Scheme


def test_the_sets_stay_small():
    files = [*samples.ROOT.glob("sets/*/*"), *samples.ROOT.glob("truth/*")]
    assert 0 < sum(file.stat().st_size for file in files) < 4_500_000


@pytest.mark.parametrize("name", samples.PICTURE_SETS)
def test_the_first_three_quarters_are_annotated_with_the_truth(name):
    folder = samples.folder(name)
    truth = samples.truth(name)
    scheme = Scheme.model_validate_json((folder / "landmarks.scheme.json").read_text())
    rows = list(csv.DictReader((folder / "landmarks.csv").read_text().splitlines()))
    images = sorted(file.name for file in folder.glob("*.jpg"))
    annotated = images[: len(images) * 3 // 4]

    assert list(truth) == images
    assert [(row["image"], row["landmark"]) for row in rows] == [
        (image, landmark) for image in annotated for landmark in scheme.names
    ]
    points = [(float(row["y"]), float(row["x"])) for row in rows]
    np.testing.assert_array_equal(points, np.concatenate([truth[image] for image in annotated]))


def test_copy_keeps_earlier_work(tmp_path):
    table = samples.copy("heart", tmp_path / "new" / "heart") / "landmarks.csv"
    assert table.read_bytes() == (samples.folder("heart") / "landmarks.csv").read_bytes()
    assert len(list(table.parent.glob("*.jpg"))) == 30
    table.write_text("my work")
    assert samples.copy("heart", table.parent) == table.parent
    assert table.read_text() == "my work"


def test_a_failed_copy_leaves_nothing_behind(tmp_path, monkeypatch):
    def fill_the_disk(source, target):
        target.touch()
        raise OSError("No space left")

    monkeypatch.setattr(shutil, "copyfile", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        samples.copy("heart", tmp_path / "heart")
    assert not list(tmp_path.iterdir())


def test_an_unknown_name_lists_the_choices():
    with pytest.raises(ValueError, match="leaves, faces, heart"):
        samples.folder("wings")
