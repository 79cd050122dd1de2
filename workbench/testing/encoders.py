"""Checks of encoders. They need the encoder's weights, and fetch them if they can."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from workbench.contracts.encoder import Encoder, Network
from workbench.model.networks import network_of
from workbench.testing.harness import check, draw, require

_GRID = (8, 11)  # not square, so that swapped axes show
_COMMIT_LENGTH = 40


def _network(encoder: Encoder) -> Network:
    network = network_of(encoder)
    assert network, "An encoder must have a forward pass."
    return network


def _picture(encoder: Encoder, seed: int = 0) -> np.ndarray:
    """A picture of the synthetic spots, resized to fill the encoder's grid."""
    pixels, _ = draw(seed)
    rows, columns = (np.arange(cells * encoder.stride) / (cells * encoder.stride) for cells in _GRID)
    chosen = np.ix_((rows * pixels.shape[0]).astype(int), (columns * pixels.shape[1]).astype(int))
    return pixels[chosen].astype(np.float32) / 255


@check
def check_weights_are_pinned(encoder: Encoder) -> None:
    """The weights are named by a commit and a checksum, so that they cannot change under a trained model."""
    if weights := encoder.weights:
        require(
            len(weights.revision) == _COMMIT_LENGTH, "`revision` must be a commit's whole hash, not a branch."
        )
        require(
            weights.file.endswith(".safetensors"), "Weights must be safetensors; other files can run code."
        )


@check
def check_same_features_each_time(encoder: Encoder) -> None:
    """The grid has the right shape, the picture is left alone, and threads do not disturb each other."""
    network = _network(encoder)
    pictures = [_picture(encoder, seed) for seed in range(4)]
    alone = [network.encode(picture) for picture in pictures]
    require(np.array_equal(pictures[0], _picture(encoder)), "It changed the picture that it was given.")
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(network.encode, pictures))
    require(
        np.allclose(alone, together, atol=1e-4), "Features differ from run to run. Keep no state in the pass."
    )


@check
def check_features_lie_on_the_grid(encoder: Encoder) -> None:
    """A change to one cell's pixels shows most at that cell."""
    network = _network(encoder)
    picture = _picture(encoder)
    cell = np.array([2, 7])
    top, left = cell * encoder.stride
    changed = picture.copy()
    changed[top : top + encoder.stride, left : left + encoder.stride] = 0
    changed[top : top + encoder.stride // 2 + 1, left : left + encoder.stride] = (1, 0, 1)
    changes = np.linalg.norm(network.encode(changed) - network.encode(picture), axis=2)
    strongest = np.unravel_index(changes.argmax(), changes.shape)
    require(
        np.abs(strongest - cell).max() <= 1,
        "A change in one cell showed elsewhere. Check `stride`, and that features are (rows, columns, d).",
    )


CHECKS = [check_weights_are_pinned, check_same_features_each_time, check_features_lie_on_the_grid]
