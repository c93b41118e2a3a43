"""A skeleton is an exported graph without its weights. It is small enough to ship, and filling it needs no PyTorch."""

from pathlib import Path

import onnx
from google.protobuf.message import DecodeError

from emotone.engine._errors import ModelError
from emotone.export._weights import Weights

SKELETON_FILE = "skeleton.onnx"
ENCODER_SKELETON_FILE = "encoder_skeleton.onnx"


def strip(graph: Path, skeleton: Path) -> None:
    model = onnx.load(graph)
    for tensor in model.graph.initializer:
        tensor.ClearField("raw_data")
    onnx.save(model, skeleton)


def fill(weights: Weights, graph: Path, prefix: str = "", skeleton: str = SKELETON_FILE) -> None:
    """Write a run's skeleton with its weights, which training knows by the graph's names after `prefix`."""
    model = _load(weights.run / skeleton)
    for tensor in model.graph.initializer:
        tensor.raw_data = weights[prefix + tensor.name].tobytes()
    onnx.save(model, graph)


def outputs(weights: Weights) -> list[str]:
    return [output.name for output in _load(weights.run / SKELETON_FILE).graph.output]


def _load(skeleton: Path) -> onnx.ModelProto:
    try:
        return onnx.load(skeleton)
    except (OSError, DecodeError):
        raise ModelError(f"{skeleton} is missing or damaged. Install Emotone again.") from None
