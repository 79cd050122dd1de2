"""The blocks of a vision transformer as an ONNX graph, since the hub has the weights and no graph."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from workbench.api import Arrays

_HEAD_WIDTH = 64  # in every size of DINOv2
# Weights take 7 bits of the 8, as processors without VNNI would overflow on a sum of two full products.
_LARGEST_WEIGHT = 63
_FUSED = "com.microsoft"  # the domain of ONNX Runtime's fused operators


class Transformer:
    """Builds the graph. Values are named by strings, and arrays become constants."""

    def __init__(self, tensors: Arrays, quantised: bool) -> None:
        self._tensors = tensors
        self._quantised = quantised
        self._width = tensors["embeddings.cls_token"].shape[-1]
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def serialised(self, taps: Sequence[int]) -> bytes:
        """From `tokens` (1, count, width) to the layer-normed tokens after the blocks `taps`, side by side."""
        tokens = "tokens"
        tapped = []
        for block in range(max(taps)):
            tokens = self._block(tokens, f"encoder.layer.{block}.")
            if block + 1 in taps:
                tapped.append(self._normed(tokens))
        features = self._node("Concat", *tapped, axis=-1)
        graph = helper.make_graph(
            self._nodes,
            "transformer",
            [helper.make_tensor_value_info("tokens", TensorProto.FLOAT, [1, None, self._width])],
            [helper.make_tensor_value_info(features, TensorProto.FLOAT, None)],
            self._constants,
        )
        opsets = [helper.make_opsetid("", 17), helper.make_opsetid(_FUSED, 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=9).SerializeToString()

    def _block(self, tokens: str, prefix: str) -> str:
        """Attention and then a perceptron, each added to its input."""

        def layer(name: str) -> tuple[np.ndarray, np.ndarray]:
            return self._tensors[f"{prefix}{name}.weight"], self._tensors[f"{prefix}{name}.bias"]

        # A norm's gain and a branch's scale are folded into the layer beside them. That saves two passes,
        # and keeps the few very large gains away from the quantised activations.
        def after_norm(norm: str, name: str, normed: str) -> str:
            gain, offset = layer(norm)
            weight, bias = layer(name)
            return self._linear(normed, weight * gain, bias + weight @ offset)

        def before_scale(scale: str, name: str, inputs: str) -> str:
            factors = self._tensors[f"{prefix}{scale}.lambda1"]
            weight, bias = layer(name)
            return self._linear(inputs, weight * factors[:, None], bias * factors)

        normed = self._normed(tokens)
        parts = [
            after_norm("norm1", f"attention.attention.{part}", normed) for part in ("query", "key", "value")
        ]
        attended = self._node(
            "MultiHeadAttention", *parts, domain=_FUSED, num_heads=self._width // _HEAD_WIDTH
        )
        tokens = self._node("Add", tokens, before_scale("layer_scale1", "attention.output.dense", attended))
        hidden = self._node("Gelu", after_norm("norm2", "mlp.fc1", self._normed(tokens)), domain=_FUSED)
        return self._node("Add", tokens, before_scale("layer_scale2", "mlp.fc2", hidden))

    def _normed(self, tokens: str) -> str:
        return self._node("LayerNormalization", tokens, np.ones(self._width, np.float32), epsilon=1e-6)

    def _linear(self, inputs: str, weight: np.ndarray, bias: np.ndarray) -> str:
        if not self._quantised:
            return self._node("Add", self._node("MatMul", inputs, weight.T), bias)
        steps = np.abs(weight).max(axis=1) / np.float32(_LARGEST_WEIGHT) + np.float32(1e-12)
        levels = np.rint(weight / steps[:, None]).astype(np.int8)
        return self._node("DynamicQuantizeMatMul", inputs, levels.T, steps, "", bias, domain=_FUSED)

    def _node(self, operator: str, *inputs: str | np.ndarray, **attributes: Any) -> str:
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        output = f"value{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def _constant(self, array: np.ndarray) -> str:
        name = f"constant{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.ascontiguousarray(array), name))
        return name
