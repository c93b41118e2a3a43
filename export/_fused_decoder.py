"""Writes a Llama decoder with onnxruntime's fused operators, straight from safetensors.

(ids, added vectors, the dial's strength, cache) -> (last logits, hidden states, the middle layer's states, cache)
"""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from emotone.engine._model.bundle import DecoderShape, Precision, decoder_files
from emotone.engine._model.decoding.llama import Llama
from emotone.engine._model.decoding.probes import middle_layer
from emotone.export._graph import FUSED, GraphWriter, onnx_type
from emotone.export._int8 import Int8Input
from emotone.export._weights import Floats, Weights


def decoder_shape(weights: Weights) -> DecoderShape:
    llama = Llama.of(weights.provenance.backbone, weights.config)
    return DecoderShape(
        layers=llama.num_hidden_layers,
        hidden=llama.hidden_size,
        key_value_heads=llama.key_value_heads,
        head_size=llama.head_size,
        positions=llama.positions,
    )


def write_decoder(weights: Weights, precision: Precision, folder: Path, on_layer: Callable[[], None]) -> None:
    graph_file, data_file = decoder_files(precision)
    with (folder / data_file).open("wb") as data:
        graph = GraphWriter(data)
        _FusedDecoder(graph, weights, precision).write(on_layer)
    graph.save(folder / graph_file)


class _FusedDecoder:
    def __init__(self, graph: GraphWriter, weights: Weights, precision: Precision) -> None:
        self._graph, self._weights, self._precision = graph, weights, precision
        self._llama = Llama.of(weights.provenance.backbone, weights.config)
        self._dtype = np.float16 if precision == "fp16" else np.float32
        self._quantised: dict[str, Int8Input] = {}

    def write(self, on_layer: Callable[[], None]) -> None:
        graph, width = self._graph, self._llama.hidden_size
        embeddings = self._weights["backbone.embed_tokens.weight"]
        ids = graph.input("ids", np.int64, ["rows", "tokens"])
        table = graph.constant(embeddings.astype(np.float16))
        residual = self._cast(graph.node("Gather", [table, ids]))
        added = self._cast(graph.input("added", np.float32, ["rows", "tokens", width]))
        update = graph.node("Sub", [added, added])
        if self._weights.has_dial:
            self._strength = self._cast(graph.input("strength", np.float32, ["rows", 1, 1]))
        lengths = [graph.input("last_positions", np.int32, ["rows"]), graph.input("longest", np.int32, [])]
        rotations = self._rotations()
        results = {}

        for layer in range(self._llama.num_hidden_layers):
            name = f"backbone.layers.{layer}"
            if layer == self._weights.provenance.recipe.get("first_adapted_layer", 0):
                update = graph.node("Add", [update, added])
            normed, residual = self._add_and_norm(residual, update, f"{name}.input_layernorm")
            update = self._attention(normed, layer, [*lengths, *rotations] if self._llama.rotates(layer) else lengths)
            normed, residual = self._add_and_norm(residual, update, f"{name}.post_attention_layernorm")
            update = self._feed_forward(normed, f"{name}.mlp")
            if layer + 1 == middle_layer(self._llama.num_hidden_layers):
                results[graph.output("middle", np.float32, ["rows", "tokens", width])] = graph.node(
                    "Add", [residual, update]
                )
            on_layer()

        hidden, _ = self._add_and_norm(residual, update, "backbone.norm")
        last = graph.node("Gather", [hidden, graph.constant(np.array([-1], np.int64))], axis=1)
        head = embeddings if self._llama.tie_word_embeddings else self._weights["lm_head.weight"]
        if head is embeddings and self._precision == "fp16":  # A second copy would not fit on an 8 GB card.
            logits = graph.node("Gemm", [graph.node("Flatten", [last]), table], transB=1)
        else:
            logits = graph.node("Flatten", [self._project(last, head)])
        results |= {
            graph.output("logits", np.float32, ["rows", len(head)]): logits,
            graph.output("hidden", np.float32, ["rows", "tokens", width]): hidden,
        }
        for output, value in results.items():
            graph.node("Cast", [value], [output], to=onnx_type(np.float32))

    def _attention(self, states: str, layer: int, positions: list[str]) -> str:
        graph, llama, name = self._graph, self._llama, f"backbone.layers.{layer}.self_attn"
        packed = self._linear(states, *(f"{name}.{part}_proj" for part in "qkv"))
        cache: list[int | str] = ["rows", llama.key_value_heads, "capacity", llama.head_size]
        past = [graph.input(f"past.{part}.{layer}", self._dtype, cache) for part in ("key", "value")]
        present = [graph.output(f"present.{part}.{layer}", self._dtype, cache) for part in ("key", "value")]
        attended = graph.node(
            "GroupQueryAttention",
            [packed, "", "", *past, *positions],
            [graph.fresh(), *present],
            domain=FUSED,
            num_heads=llama.num_attention_heads,
            kv_num_heads=llama.key_value_heads,
            do_rotary=int(llama.rotates(layer)),
        )
        return self._linear(attended, f"{name}.o_proj")

    def _feed_forward(self, states: str, name: str) -> str:
        graph = self._graph
        gate, up = (self._linear(states, f"{name}.{part}_proj") for part in ("gate", "up"))
        silu = graph.node("QuickGelu", [gate], domain=FUSED, alpha=1.0)
        return self._linear(graph.node("Mul", [silu, up]), f"{name}.down_proj")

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
            epsilon=self._llama.rms_norm_eps,
        )
        return normed, total

    def _linear(self, states: str, *layers: str) -> str:
        """Several layers side by side."""
        product = self._project(states, np.concatenate([self._weights[f"{layer}.weight"] for layer in layers]))
        if self._weights.has_dial and any(map(self._weights.adapts, layers)):
            product = self._graph.node("Add", [product, self._side_branch(states, layers)])
        if f"{layers[0]}.bias" not in self._weights:
            return product
        bias = np.concatenate([self._weights[f"{layer}.bias"] for layer in layers])
        return self._graph.node("Add", [product, self._graph.constant(bias.astype(self._dtype))])

    def _side_branch(self, states: str, layers: Sequence[str]) -> str:
        """The adapter's change to those layers, at each row's strength."""
        graph = self._graph
        downs, ups = zip(*map(self._weights.adapter, layers), strict=True)
        diagonal = [[up if up is own else np.zeros((len(own), up.shape[1])) for up in ups] for own in ups]
        down, up = (graph.constant(half.T.astype(self._dtype)) for half in (np.concatenate(downs), np.block(diagonal)))
        return graph.node("MatMul", [graph.node("Mul", [graph.node("MatMul", [states, down]), self._strength]), up])

    def _project(self, states: str, matrix: Floats) -> str:
        graph = self._graph
        if self._precision == "fp16":
            return graph.node("MatMul", [states, graph.constant(matrix.astype(np.float16).T)])
        if states not in self._quantised:
            self._quantised[states] = Int8Input(graph, states, matrix.shape[1])
        return self._quantised[states].times(matrix)

    def _rotations(self) -> list[str]:
        angles = np.outer(np.arange(self._llama.positions), self._llama.frequencies())
        return [self._graph.constant(table(angles).astype(self._dtype)) for table in (np.cos, np.sin)]

    def _cast(self, value: str) -> str:
        return self._graph.node("Cast", [value], to=onnx_type(self._dtype))
