"""Builds an ONNX graph whose large tensors go straight to a file, so that only one is in memory at a time."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import onnx
from numpy.typing import DTypeLike, NDArray
from onnx import TensorProto, helper, numpy_helper

FUSED = "com.microsoft"

_ALIGNMENT = 65_536  # onnxruntime maps a tensor, instead of copying it, only if it is aligned.

Shape = Sequence[int | str]


class GraphWriter:
    def __init__(self, data: BinaryIO) -> None:
        self._data = data
        self._graph = onnx.GraphProto(name="decoder")

    def input(self, name: str, dtype: DTypeLike, shape: Shape) -> str:
        self._graph.input.append(helper.make_tensor_value_info(name, onnx_type(dtype), shape))
        return name

    def output(self, name: str, dtype: DTypeLike, shape: Shape) -> str:
        self._graph.output.append(helper.make_tensor_value_info(name, onnx_type(dtype), shape))
        return name

    def constant(self, value: NDArray[Any]) -> str:
        name = f"constant.{len(self._graph.initializer)}"
        if value.nbytes < _ALIGNMENT:
            self._graph.initializer.append(numpy_helper.from_array(value, name))
            return name
        self._data.write(bytes(-self._data.tell() % _ALIGNMENT))
        tensor = self._graph.initializer.add(
            name=name, data_type=onnx_type(value.dtype), dims=value.shape, data_location=TensorProto.EXTERNAL
        )
        place = {"location": Path(self._data.name).name, "offset": self._data.tell(), "length": value.nbytes}
        for key, entry in place.items():
            tensor.external_data.add(key=key, value=str(entry))
        self._data.write(np.ascontiguousarray(value).data)
        return name

    def fresh(self, role: str = "output") -> str:
        """A name for an output of the next node."""
        return f"{len(self._graph.node)}.{role}"

    def node(self, operator: str, inputs: Sequence[str], outputs: Sequence[str] = (), **attributes: Any) -> str:
        """Add a node, and return the name of its first output."""
        outputs = outputs or [self.fresh()]
        self._graph.node.append(helper.make_node(operator, inputs, outputs, self.fresh(operator), **attributes))
        return outputs[0]

    def save(self, path: Path) -> None:
        opsets = [helper.make_opsetid("", 21), helper.make_opsetid(FUSED, 1)]
        path.write_bytes(helper.make_model(self._graph, opset_imports=opsets, ir_version=10).SerializeToString())


def onnx_type(dtype: DTypeLike) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
