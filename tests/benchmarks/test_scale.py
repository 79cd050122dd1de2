"""Hundreds of landmarks on one synthetic outline, and tens of thousands of pages in one TIFF."""

import time
from dataclasses import replace

import numpy as np
import tifffile

import workbench
from tests.benchmarks.aims import NOISY, TIMED, Measured, hold
from tests.benchmarks.protocol import run_command
from tests.outlines import draw, outline_set
from workbench.api import align, object_size, perturb_pose
from workbench.data.images import load_image
from workbench.io.write.export import export_set

IMAGES = 20
SEEDS = (0, 1, 2)  # of training, which moves the error by a few percent
MINUTE = 60
MOST_MEGABYTES = 2000


def mean_error(model):
    """In pixels, on thirty other pictures, from a start."""
    rng = np.random.default_rng(0)
    errors = []
    for seed in range(100, 130):
        pixels, truth = draw(seed, len(model.scheme))
        fit = model.fit(pixels, perturb_pose(align(model.prior.mean, truth), object_size(truth), rng))
        errors.append(np.linalg.norm(fit.points - truth, axis=1))
    return np.mean(errors)


def test_ten_times_the_landmarks(tmp_path):
    def measure(landmarks, seed):
        images = outline_set(tmp_path, landmarks, IMAGES)
        began = time.process_time()
        model = workbench.train(images, workbench.Recipe.preset("light").set({"search.seed": seed}))
        model.save(tmp_path / "model.aam")
        return time.process_time() - began, (tmp_path / "model.aam").stat().st_size / 1e6, mean_error(model)

    measure(8, 0)  # loads the kernels
    few, many = np.mean([[measure(landmarks, seed) for landmarks in (50, 500)] for seed in SEEDS], axis=0)
    print(
        "\n50 landmarks: {:.1f} s, {:.1f} MB, {:.2f} px; 500: {:.1f} s, {:.1f} MB, {:.2f} px".format(
            *few, *many
        )
    )
    times, sizes, errors = many / few
    hold(
        Measured("time, over that with 50", times, 8, 2.2, TIMED),
        Measured("file size, over that with 50", sizes, 10, 5.3, NOISY),
        Measured("error, over that with 50", errors, 1.05, 1.04, slack=1.01),
    )


def test_the_most_landmarks(tmp_path):
    export_set(outline_set(tmp_path, 2000, IMAGES), tmp_path / "landmarks.csv")
    path = tmp_path / "model.aam"
    cost = run_command("train", tmp_path / "landmarks.csv", "-o", path, "--preset", "light")
    error = mean_error(workbench.load_model(path))
    print(f"\n2,000 landmarks: {cost}, file {path.stat().st_size / 1e6:.0f} MB, {error:.2f} px")
    hold(
        Measured("CPU seconds", cost.cpu_seconds, MINUTE, 14, TIMED),
        Measured("peak MB", cost.megabytes, MOST_MEGABYTES, 600, NOISY),
        Measured("px", error, 2.5, 1.99),  # the aim is a quarter more than with 50 landmarks
    )


def test_checking_500_landmarks(tmp_path):
    images = outline_set(tmp_path, 500, IMAGES)
    examples = list(images)
    points = examples[3].points.copy()
    points[77] += 20
    examples[3] = replace(examples[3], points=points)
    export_set(images.subset(examples), tmp_path / "landmarks.csv")
    cost = run_command("check", tmp_path / "landmarks.csv")
    print(f"\ncheck with 500 landmarks: {cost}")
    assert "03.png" in cost.output
    assert "stray" in cost.output
    hold(
        Measured("CPU seconds", cost.cpu_seconds, MINUTE, 17, TIMED),
        Measured("peak MB", cost.megabytes, MOST_MEGABYTES, 450, NOISY),
    )


def test_a_frame_of_a_long_tiff(tmp_path):
    """Each page has a directory of its own, so the file must be indexed, once."""
    counts = (300, 30_000)
    firsts = []
    for count in counts:
        with tifffile.TiffWriter(tmp_path / f"{count}.tif") as writer:
            for page in range(count):
                writer.write(np.full((32, 32), page, np.uint16), metadata=None)
        began = time.process_time()
        load_image(tmp_path / f"{count}.tif", count - 1)
        firsts.append(1000 * (time.process_time() - began))

    def milliseconds(count, share):
        frame = int(share * count)
        began = time.process_time()
        pixels = load_image(tmp_path / f"{count}.tif", frame)
        spent = time.process_time() - began
        assert (pixels == frame).all()
        return 1000 * spent

    shares = np.random.default_rng(0).random(200)
    short, long = np.median([[milliseconds(count, share) for count in counts] for share in shares], axis=0)
    print(
        f"\na frame of 300 pages {short:.2f} ms; of 30,000 {long:.2f} ms, after a first of {firsts[1]:.0f} ms"
    )
    hold(Measured("time, over that in the short file", long / short, 1.1, 1, slack=1.2))
