"""Writes a Llama decoder with onnxruntime's fused operators, straight from safetensors.

(ids, added embeddings, cache) -> (last logits, hidden states, cache)
"""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from emotone.engine._errors import ModelError
from emotone.engine._inference.bundle import DecoderShape, Precision, decoder_files
from emotone.export._graph import FUSED, GraphWriter, onnx_type
from emotone.export._weights import Floats, Weights

_POSITIONS = 2048
_BLOCK = 64
_INT8_ARITHMETIC = 4


def decoder_shape(weights: Weights) -> DecoderShape:
    config = weights.config
    unusual = any(config.get(key) for key in ("rope_scaling", "attention_bias", "mlp_bias"))
    if config["model_type"] != "llama" or not config.get("tie_word_embeddings") or unusual:
        raise ModelError(
            f"{weights.provenance.backbone} cannot be served. Train on a Llama backbone like SmolLM2: "
            "with tied embeddings, no biases and no rope scaling."
        )
    return DecoderShape(
        layers=config["num_hidden_layers"],
        hidden=config["hidden_size"],
        key_value_heads=config["num_key_value_heads"],
        head_size=config["hidden_size"] // config["num_attention_heads"],
        positions=_POSITIONS,
    )


def write_decoder(weights: Weights, precision: Precision, folder: Path, on_layer: Callable[[], None]) -> None:
    graph_file, data_file = decoder_files(precision)
    with (folder / data_file).open("wb") as data:
        graph = GraphWriter(data)
        _FusedDecoder(graph, weights, precision).write(on_layer)
    graph.save(folder / graph_file)


def quantise(matrix: Floats) -> tuple[NDArray[np.uint8], Floats]:
    """Symmetric 8-bit weights, with a scale for each block of a row, as MatMulNBits takes them."""
    if short := -matrix.shape[1] % _BLOCK:
        matrix = np.pad(matrix, ((0, 0), (0, short)))
    blocks = matrix.reshape(len(matrix), -1, _BLOCK)
    scales = np.maximum(np.abs(blocks).max(-1) / 127, np.finfo(np.float32).tiny)
    levels = blocks / scales[..., None]
    levels += 128.5  # The zero point, and a half that makes the cast round.
    return levels.astype(np.uint8), scales


class _FusedDecoder:
    def __init__(self, graph: GraphWriter, weights: Weights, precision: Precision) -> None:
        self._graph, self._weights, self._precision = graph, weights, precision
        self._shape = decoder_shape(weights)
        self._dtype = np.float16 if precision == "fp16" else np.float32

    def write(self, on_layer: Callable[[], None]) -> None:
        graph, width = self._graph, self._shape.hidden
        embeddings = self._weights["backbone.embed_tokens.weight"]
        ids = graph.input("ids", np.int64, ["rows", "tokens"])
        residual = self._cast(graph.node("Gather", [graph.constant(embeddings.astype(np.float16)), ids]))
        update = self._cast(graph.input("added", np.float32, ["rows", "tokens", width]))
        lengths = [graph.input("last_positions", np.int32, ["rows"]), graph.input("longest", np.int32, [])]
        rotations = self._rotations()

        for layer in range(self._shape.layers):
            name = f"backbone.layers.{layer}"
            normed, residual = self._add_and_norm(residual, update, f"{name}.input_layernorm")
            update = self._attention(normed, layer, [*lengths, *rotations])
            normed, residual = self._add_and_norm(residual, update, f"{name}.post_attention_layernorm")
            update = self._feed_forward(normed, f"{name}.mlp")
            on_layer()

        hidden, _ = self._add_and_norm(residual, update, "backbone.norm")
        last = graph.node("Gather", [hidden, graph.constant(np.array(-1, np.int64))], axis=1)
        results = {
            graph.output("logits", np.float32, ["rows", len(embeddings)]): self._project(last, embeddings),
            graph.output("hidden", np.float32, ["rows", "tokens", width]): hidden,
        }
        for output, value in results.items():
            graph.node("Cast", [value], [output], to=onnx_type(np.float32))

    def _attention(self, states: str, layer: int, positions: list[str]) -> str:
        graph, shape, name = self._graph, self._shape, f"backbone.layers.{layer}.self_attn"
        packed = self._project(states, np.concatenate([self._weights[f"{name}.{part}_proj.weight"] for part in "qkv"]))
        cache: list[int | str] = ["rows", shape.key_value_heads, "capacity", shape.head_size]
        past = [graph.input(f"past.{part}.{layer}", self._dtype, cache) for part in ("key", "value")]
        present = [graph.output(f"present.{part}.{layer}", self._dtype, cache) for part in ("key", "value")]
        attended = graph.node(
            "GroupQueryAttention",
            [packed, "", "", *past, *positions],
            [graph.fresh(), *present],
            domain=FUSED,
            num_heads=shape.hidden // shape.head_size,
            kv_num_heads=shape.key_value_heads,
            do_rotary=1,
        )
        return self._project(attended, self._weights[f"{name}.o_proj.weight"])

    def _feed_forward(self, states: str, name: str) -> str:
        graph = self._graph
        gate, up = (self._project(states, self._weights[f"{name}.{part}_proj.weight"]) for part in ("gate", "up"))
        silu = graph.node("QuickGelu", [gate], domain=FUSED, alpha=1.0)
        return self._project(graph.node("Mul", [silu, up]), self._weights[f"{name}.down_proj.weight"])

    def _add_and_norm(self, residual: str, update: str, name: str) -> tuple[str, str]:
        """The normalised sum, and the sum."""
        graph = self._graph
        scale = graph.constant(self._weights[f"{name}.weight"].astype(self._dtype))
        normed, total = graph.fresh(), graph.fresh("sum")
        graph.node(
            "SkipSimplifiedLayerNormalization",
            [residual, update, scale],
            [normed, "", "", total],
            domain=FUSED,
            epsilon=self._weights.config["rms_norm_eps"],
        )
        return normed, total

    def _project(self, states: str, matrix: Floats) -> str:
        graph = self._graph
        if self._precision == "fp16":
            return graph.node("MatMul", [states, graph.constant(matrix.astype(np.float16).T)])
        codes, scales = quantise(matrix)
        # Dynamic quantisation would share a scale across the batch, and one user's text would change another's reply.
        return graph.node(
            "MatMulNBits",
            [states, graph.constant(codes), graph.constant(scales)],
            domain=FUSED,
            N=matrix.shape[0],
            K=matrix.shape[1],
            bits=8,
            block_size=_BLOCK,
            accuracy_level=_INT8_ARITHMETIC,
        )

    def _rotations(self) -> list[str]:
        size = self._shape.head_size
        angles = np.outer(np.arange(_POSITIONS), self._weights.config["rope_theta"] ** -(np.arange(0, size, 2) / size))
        return [self._graph.constant(table(angles).astype(self._dtype)) for table in (np.cos, np.sin)]

    def _cast(self, value: str) -> str:
        return self._graph.node("Cast", [value], to=onnx_type(self._dtype))
