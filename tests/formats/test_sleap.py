"""SLEAP's files, checked against what sleap-io writes and shows."""

import numpy as np
import pytest
import sleap_io
from PIL import Image

from tests.files import draw, number_shown, numbered_film, xy
from workbench import WorkbenchError, open_set
from workbench.api import Example, ImageSet, Key, OptionNeeded, Scheme, State
from workbench.io.write.export import export_set
from workbench_builtins.formats import sleap

SKELETON = sleap_io.Skeleton(["nose", "tail"], [("nose", "tail")])
POINTS = np.array([[10.0, 20], [30, 15]])
DROPPED = [*range(5), *range(11, 30)]  # six frames are lost after the fifth


def project(video, *frames):
    instances = ([sleap_io.Instance.from_numpy(POINTS, SKELETON)] for _ in frames)
    return sleap_io.Labels(
        [sleap_io.LabeledFrame(video, *pair) for pair in zip(frames, instances, strict=True)]
    )


def ours(folder, *keys):
    return ImageSet(
        folder, Scheme(names=("nose", "tail")), tuple(Example.placed(key, POINTS[:, ::-1]) for key in keys)
    )


def test_points_on_a_virtual_crop_move_to_the_whole_frame(tmp_path):
    video = sleap_io.load_video(numbered_film(tmp_path / "a.mp4", range(4)))
    project(video.crop((60, 30, 110, 90)), 2).save(tmp_path / "t.slp", verbose=False)
    [example] = open_set(tmp_path / "t.slp")
    assert (example.key, xy(example)) == (Key("a.mp4", 2), [(70, 50), (90, 45)])


def test_frames_of_an_uneven_video_are_asked_about(tmp_path):
    project(sleap_io.load_video(numbered_film(tmp_path / "a.mp4", DROPPED)), 20).save(
        tmp_path / "t.slp", verbose=False
    )
    with pytest.raises(OptionNeeded, match="--frame-numbers"):
        open_set(tmp_path / "t.slp")
    assert open_set(tmp_path / "t.slp", frame_numbers="counted")[0].key.frame == 20
    assert open_set(tmp_path / "t.slp", frame_numbers="timed")[0].key.frame == 14


def test_sleap_shows_our_frames_of_an_uneven_video(tmp_path, monkeypatch):
    numbered_film(tmp_path / "a.mp4", DROPPED)
    images = ours(tmp_path, Key("a.mp4", 3), Key("a.mp4", 20))
    assert "2 picture(s) were copied" in " ".join(export_set(images, tmp_path / "o.slp"))
    assert [number_shown(frame.image) for frame in sleap_io.load_slp(tmp_path / "o.slp")] == [3, 20]
    assert list(open_set(tmp_path / "o.slp")) == list(images)
    monkeypatch.setattr(sleap, "MOST_PACKED", 1)
    with pytest.raises(WorkbenchError, match="steady copy"):
        export_set(images, tmp_path / "long.slp")


def test_sleap_shows_a_rotated_photograph_upright(tmp_path):
    draw(tmp_path, "a.jpg", orientation=6)
    draw(tmp_path, "b.jpg")
    images = ours(tmp_path, Key("a.jpg"), Key("b.jpg"))
    export_set(images, tmp_path / "o.slp")
    assert [frame.image.shape[:2] for frame in sleap_io.load_slp(tmp_path / "o.slp")] == [
        (200, 100),
        (100, 200),
    ]
    assert list(open_set(tmp_path / "o.slp")) == list(images)


def test_sleap_io_places_points_on_a_photographs_stored_pixels(tmp_path):
    draw(tmp_path, "a.jpg", orientation=6)
    project(sleap_io.load_video([str(tmp_path / "a.jpg")]), 0).save(tmp_path / "t.slp", verbose=False)
    assert xy(open_set(tmp_path / "t.slp")[0])[0] == (79, 10)


@pytest.mark.parametrize("plugin", ["opencv", "imageio"])
def test_the_frames_inside_a_package(tmp_path, plugin):
    colour = np.full((60, 80, 3), (200, 100, 0), np.uint8)
    Image.fromarray(colour).save(tmp_path / "b.bmp")
    labels = project(sleap_io.load_video(numbered_film(tmp_path / "a.mp4", range(8))), 6, 2)
    labels.extend(project(sleap_io.load_video([str(tmp_path / "b.bmp")]), 0).labeled_frames)
    sleap_io.save_slp(labels, str(path := tmp_path / "t.pkg.slp"), embed=True, verbose=False, plugin=plugin)
    assert [each.key for each in open_set(path)] == [Key("a.mp4", 6), Key("a.mp4", 2), Key("b.bmp")]
    (tmp_path / "a.mp4").unlink()
    (tmp_path / "b.bmp").unlink()
    for images in (open_set(path), open_set(tmp_path)):
        *filmed, still = sorted(images, key=lambda each: each.key)
        assert [number_shown(images.pixels(each)) for each in filmed] == [2, 6]
        np.testing.assert_array_equal(images.pixels(still), colour)
        assert xy(still) == [(10, 20), (30, 15)]
    export_set(images, tmp_path / "o.tps")
    assert [xy(each) for each in open_set(tmp_path / "o.tps")] == [xy(each) for each in images]


@pytest.fixture
def tracked(tmp_path):
    """Two tracks over three frames. A person has corrected one of them in the last."""
    video = sleap_io.load_video(numbered_film(tmp_path / "a.mp4", range(3)))
    tracks = [sleap_io.Track("ann"), sleap_io.Track("bob")]
    frames = [sleap_io.LabeledFrame(video, number) for number in range(3)]
    for frame in frames:
        for shift, track in enumerate(tracks):
            points = POINTS + 10 * shift + frame.frame_idx
            scores = np.array([0.25, 1.25])
            frame.instances.append(
                sleap_io.PredictedInstance.from_numpy(points, SKELETON, scores, 0.5, track=track)
            )
    frames[2].instances.append(sleap_io.Instance.from_numpy(POINTS + 50, SKELETON, track=tracks[1]))
    return sleap_io.Labels(frames)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("t.slp", {}),
        ("t.h5", {"preset": "matlab"}),
        ("t.h5", {"preset": "standard"}),
        ("t.csv", {"format": "sleap"}),
    ],
)
def test_tracks_come_with_their_likelihoods(tmp_path, tracked, name, options):
    save = {"t.slp": sleap_io.save_slp, "t.h5": sleap_io.save_analysis_h5, "t.csv": sleap_io.save_csv}[name]
    save(tracked, str(tmp_path / name), **options)
    images = sorted(open_set(tmp_path / name), key=lambda each: each.key)
    assert [each.key[1:] for each in images] == [
        (frame, name) for frame in range(3) for name in ("ann", "bob")
    ]
    assert [xy(each)[0][0] for each in images] == [10, 20, 11, 21, 12, 60]
    assert [each.likelihoods.tolist() for each in images] == [[0.25, 1]] * 5 + [[1, 1]]
    assert [each.states[0] for each in images] == [State.PROPOSED] * 5 + [State.PLACED]
