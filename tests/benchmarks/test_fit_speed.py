"""Time and memory of fitting and training.

AAM_WORKBENCH_MENPOFIT and AAM_WORKBENCH_DLIB may each name a command that has our `train` and
`fit --start`, takes `--preset paper|best`, and prints its median CPU milliseconds a fit last.
"""

import os
import shlex
import subprocess
import time
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import workbench
from tests.benchmarks.aims import NOISY, TIMED, Measured, hold
from tests.benchmarks.protocol import distances, pixels, run_command, split, start, train
from workbench.api import object_size
from workbench.io.write.export import export_set

# A time counts only if the model that was timed fits. This is half the error of a start on the faces, in px.
USABLE_ERROR = 6
ROUNDS = 3  # of the peer and then ours, so that both meet the same load on the machine


def mean_error(model, images, tests):
    return np.mean([distances(model.fit(pixels(images, each), start(model, each)), each) for each in tests])


def milliseconds(work, items, clock=time.process_time):
    times = []
    for item in items * 3:
        began = clock()
        work(*item)
        times.append(clock() - began)
    return 1000 * np.median(times)


def train_command(images, name):
    """The seconds and peak megabytes of `aam-workbench train --preset light`, and its model."""
    table = images.root / f"{name}.csv"
    model = images.root / f"{name}.aam"
    export_set(images, table)
    cost = run_command("train", table, "-o", model, "--preset", "light")
    return cost.seconds, cost.megabytes, model


@pytest.mark.parametrize(
    ("preset", "peer", "peer_preset", "aim", "recorded"),  # the peer's time over ours
    [
        ("paper", "MENPOFIT", "paper", 40, 26),
        ("light", "MENPOFIT", "best", 1, 1),
        ("light", "DLIB", "best", 1 / 3, 1 / 7.2),
    ],
)
def test_beside_a_peer(imm, tmp_path, preset, peer, peer_preset, aim, recorded):
    if not (command := shlex.split(os.environ.get(f"AAM_WORKBENCH_{peer}", ""))):
        pytest.skip(f"AAM_WORKBENCH_{peer} is not set")
    training, tests = split(imm, 0)
    model = train(training, workbench.Recipe.preset(preset))
    starts = imm.root / "starts.csv"
    export_set(training, imm.root / "peer.csv")
    export_set(imm.subset(replace(each, points=start(model, each)) for each in tests), starts)

    def run_peer(*words):
        alone = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        return subprocess.check_output([*command, *words], env=alone)

    run_peer("train", imm.root / "peer.csv", "-o", tmp_path / "model", "--preset", peer_preset)
    cases = [(pixels(imm, each), start(model, each)) for each in tests]
    # The peers are handed grey images, and their time leaves out the conversion.
    greys = [(np.asarray(Image.fromarray(image).convert("L")), points) for image, points in cases]
    rounds = []
    for _ in range(ROUNDS):
        output = run_peer("fit", tmp_path / "model", imm.root, "-o", tmp_path / "fits.csv", "--start", starts)
        rounds.append(
            [float(output.split()[-1]), milliseconds(model.fit, cases), milliseconds(model.fit, greys)]
        )
    theirs, ours, in_grey = np.median(rounds, axis=0)
    error = mean_error(model, imm, tests)
    print(
        f"\n{preset}: {ours:.2f} ms, {error:.2f} px; {peer.lower()} {peer_preset}: {theirs:.2f} ms; "
        f"ratio {theirs / ours:.2f}, or with grey images {theirs / in_grey:.2f}",
        end="",
    )
    assert error < USABLE_ERROR
    hold(Measured(f"{preset}'s speed over the peer's", theirs / ours, aim, recorded, slack=1.5, higher=True))


def test_light(imm):
    training, tests = split(imm, 0)
    model = train(training)
    pinned = milliseconds(
        model.fit,
        [(pixels(imm, each), each.points, {6: each.points[6] + 3}) for each in tests],
        time.perf_counter,
    )
    located = milliseconds(model.fit, [(pixels(imm, each),) for each in tests], time.perf_counter)
    figures = [
        Measured("ms to refit with a pin", pinned, 10, 3.7, TIMED),
        Measured("ms to find and fit", located, 100, 38, TIMED),
    ]
    for images, aim, recorded in ((split(imm, 0, 10)[0], 3, 3), (training, 30, 30)):
        began = time.perf_counter()
        workbench.train(images, workbench.Recipe.preset("light"))
        call = time.perf_counter() - began
        seconds, peak, path = train_command(images, "timed")
        print(
            f"{len(images)} faces: {call:.1f} s; as a command {seconds:.1f} s, "
            f"{peak:.0f} MB, file {path.stat().st_size / 1e6:.1f} MB"
        )
        assert mean_error(workbench.load_model(path), imm, tests) < USABLE_ERROR
        figures.append(Measured(f"seconds to train on {len(images)}", call, aim, recorded, TIMED))
    hold(*figures)


def test_large_photographs(wings, tmp_path):
    factor = 8  # 5056 × 3840 is 19 megapixels
    training, tests = split(wings, 0)

    def enlarged(example):
        grey = Image.fromarray(pixels(wings, example)).convert("L").convert("F")
        large = np.asarray(
            grey.resize((grey.width * factor, grey.height * factor), Image.Resampling.BILINEAR)
        )
        key = example.key._replace(image=example.key.image + ".tif")
        return (large * 16).astype(np.uint16), replace(
            example, key=key, points=(example.points + 0.5) * factor - 0.5
        )

    examples = []
    for large, example in map(enlarged, training):
        Image.fromarray(large).save(tmp_path / example.key.image)
        examples.append(example)
    seconds, peak, path = train_command(replace(wings.subset(examples), root=tmp_path), "large")
    for each in tmp_path.glob("*.tif"):
        each.unlink()
    shares = [
        100
        * np.mean(
            [
                distances(model.fit(image, start(model, each)), each).mean() / object_size(each.points)
                for image, each in cases
            ]
        )
        for model, cases in (
            (train(training), ((pixels(wings, each), each) for each in tests)),
            (workbench.load_model(path), map(enlarged, tests)),
        )
    ]
    print(
        f"\n19 megapixels, 16 bits: {seconds:.1f} s, {peak:.0f} MB; "
        f"error {shares[1]:.3f}% of size, against {shares[0]:.3f}%"
    )
    hold(Measured("error over that of the small images", shares[1] / shares[0], 1.05, 1, slack=1.1))


@pytest.mark.parametrize(("count", "recorded"), [(500, 785), (5000, 2700)])
def test_many_images(imm, tmp_path, count, recorded):
    """The faces over and over, which costs what different ones would."""
    training, tests = split(imm, 0)
    examples = []
    for index in range(count):
        example = training[index * len(training) // count]
        (tmp_path / f"{index}.jpg").symlink_to(imm.path(example.key))
        examples.append(replace(example, key=example.key._replace(image=f"{index}.jpg")))
    seconds, peak, path = train_command(replace(imm.subset(examples), root=tmp_path), "many")
    print(f"\n{count} images: {seconds:.0f} s, {peak:.0f} MB", end="")
    assert mean_error(workbench.load_model(path), imm, tests) < USABLE_ERROR
    hold(Measured("peak MB", peak, 4000, recorded, NOISY))  # the aim leaves half of a laptop's 8 GB free
