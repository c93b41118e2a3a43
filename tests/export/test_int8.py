"""The 8-bit linear layer, on the inputs that quantisation finds hardest."""

import numpy as np
import pytest

from emotone.engine._model.runtime import open_session
from emotone.export._graph import GraphWriter
from emotone.export._int8 import Int8Input


def product(states, matrix, folder):
    with (folder / "weights").open("wb") as data:
        graph = GraphWriter(data)
        quantised = Int8Input(graph, graph.input("states", np.float32, states.shape), states.shape[-1])
        graph.node(
            "Identity", [quantised.times(matrix)], [graph.output("out", np.float32, ["rows", "tokens", "width"])]
        )
    graph.save(folder / "graph.onnx")
    return open_session(folder / "graph.onnx").run(None, {"states": states})[0]


@pytest.mark.parametrize("width", [7, 96, 256])
@pytest.mark.parametrize("huge_in", ["neither", "states", "both"])
def test_a_huge_channel_neither_drowns_the_others_nor_overflows(width, huge_in, tmp_path):
    rng = np.random.default_rng(0)
    states, matrix = rng.standard_normal((2, 3, width), np.float32), rng.standard_normal((50, width), np.float32)
    states[..., 0] = {"neither": 1, "states": 30, "both": 1000}[huge_in]
    matrix[:, 0] = {"neither": 1, "states": 0, "both": 1000}[huge_in]
    expected = states @ matrix.T
    error = np.linalg.norm(product(states, matrix, tmp_path) - expected) / np.linalg.norm(expected)
    assert error < (0.12 if width % 2 else 0.05)  # An odd width cannot be rotated.


def test_zeros_give_zeros(tmp_path):
    states, matrix = np.ones((2, 1, 64), np.float32), np.ones((2, 64), np.float32)
    states[0] = matrix[0] = 0
    np.testing.assert_allclose(product(states, matrix, tmp_path)[:, 0], [[0, 0], [0, 64]], rtol=0.02)
