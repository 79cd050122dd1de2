"""DINOv2 (Oquab and others, 2023) on ONNX Runtime."""

import os
from functools import lru_cache
from math import isqrt
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from workbench.api import Arrays, Encoder, Forward, Weights
from workbench_builtins.encoders.graph_cache import cached_graph

PROVIDER_SETTING = "AAM_WORKBENCH_PROVIDER"

_MEAN = np.array([0.485, 0.456, 0.406], np.float32)  # of ImageNet's colours, as the network was trained
_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)
_CUBIC = -0.75  # the free constant of cubic convolution, as the network was trained


class Dinov2Small(Encoder):
    """facebook/dinov2-small, a vision transformer. Its 88 MB are downloaded once."""

    name = "dinov2-small"
    stride = 14
    weights: ClassVar[Weights] = Weights(
        repository="facebook/dinov2-small",
        revision="ed25f3a31f01632728cabb09d1542f84ab7b0056",
        sha256="ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
    )
    precision: Literal["int8", "float32"] = Field(
        "int8", description="The arithmetic; int8 is faster, and as accurate."
    )
    early_block: int = Field(4, ge=1, le=12, description="The block whose output says where an edge is.")
    late_block: int = Field(
        10, ge=1, le=12, description="The block that says what it belongs to. Later ones add only cost."
    )

    def build(self, tensors: Arrays) -> Forward:
        """Patches are embedded in numpy, so that one graph serves pictures of any size."""
        import onnxruntime  # slow to import, and often not needed

        # Importing `workbench` has already stopped its uploads. This also stops its trace events on Windows.
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # the workbench's own threads share the cores
        providers = [os.environ.get(PROVIDER_SETTING) or "CPUExecutionProvider"]
        taps = (self.early_block, self.late_block)
        graph = cached_graph(tensors, self.weights.sha256, taps, self.precision == "int8")
        session = onnxruntime.InferenceSession(graph, options, providers)
        filters = tensors["embeddings.patch_embeddings.projection.weight"]
        projection = filters.transpose(2, 3, 1, 0).reshape(-1, len(filters))
        bias = tensors["embeddings.patch_embeddings.projection.bias"]
        positions = tensors["embeddings.position_embeddings"][0]
        class_token = tensors["embeddings.cls_token"][0] + positions[0]
        side = isqrt(len(positions) - 1)

        @lru_cache(maxsize=8)
        def embedded_positions(rows: int, columns: int) -> np.ndarray:
            by_row = _bicubic(side, rows) @ positions[1:].reshape(side, -1)
            grid = _bicubic(side, columns) @ by_row.reshape(rows, side, -1)
            return grid.reshape(rows * columns, -1) + bias

        def forward(picture: np.ndarray) -> np.ndarray:
            rows = picture.shape[0] // self.stride
            columns = picture.shape[1] // self.stride
            blocks = ((picture - _MEAN) / _DEVIATION).reshape(rows, self.stride, columns, self.stride, 3)
            patches = blocks.swapaxes(1, 2).reshape(rows * columns, -1)
            tokens = np.vstack([class_token, patches @ projection + embedded_positions(rows, columns)])
            [features] = session.run(None, {"tokens": tokens[None]})
            return features[0, 1:].reshape(rows, columns, -1)

        return forward


def _bicubic(old: int, new: int) -> np.ndarray:
    """The matrix (new, old) that resamples a line by cubic convolution (Keys, 1981), repeating its ends."""
    places = (np.arange(new) + 0.5) * old / new - 0.5
    taps = np.floor(places).astype(int)[:, None] + np.arange(-1, 3)
    gaps = np.abs(places[:, None] - taps)
    near = ((_CUBIC + 2) * gaps - (_CUBIC + 3)) * gaps**2 + 1
    far = _CUBIC * (((gaps - 5) * gaps + 8) * gaps - 4)
    matrix = np.zeros((new, old), np.float32)
    np.add.at(matrix, (np.arange(new)[:, None], taps.clip(0, old - 1)), np.where(gaps <= 1, near, far))
    return matrix
