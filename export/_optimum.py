"""Exports a run's networks through optimum. This is the only part of exporting that needs PyTorch."""

import warnings
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from optimum.exporters.onnx import OnnxConfig, export, onnx_export_from_model
from optimum.utils import NormalizedConfig
from torch import Tensor, nn
from transformers import AutoModelForCausalLM, PretrainedConfig

import emotone.engine._model.runtime  # noqa: F401  (turns onnxruntime's telemetry off before optimum imports it)
from emotone.engine._emotions import LABELS
from emotone.engine._model.papers.epbot_input import Line
from emotone.engine._model.provenance import Provenance
from emotone.engine._model.reader_input import Passage
from emotone.export._shipped import WORDS
from emotone.export._skeleton import ENCODER_SKELETON_FILE, SKELETON_FILE, strip
from emotone.train._adapter import merge_adapter, set_strength
from emotone.train._graph.extractor import Extractor
from emotone.train._graph.mentions import Mention
from emotone.train._restore import (
    restore_cvae,
    restore_epbot,
    restore_finder,
    restore_generator,
    restore_multilingual,
    restore_reader,
    restore_seq2seq,
)

Axes = dict[str, dict[int, str]]

_OPSET = 18


class _ExportConfig(OnnxConfig):  # type: ignore[misc]
    """Describes one of our networks to optimum by an example of its inputs."""

    NORMALIZED_CONFIG_CLASS = NormalizedConfig

    def __init__(self, example: dict[str, Tensor], inputs: Axes, outputs: Axes) -> None:
        super().__init__(PretrainedConfig())
        self._example, self._inputs, self._outputs = example, inputs, outputs

    @property
    def inputs(self) -> Axes:
        return self._inputs

    @property
    def outputs(self) -> Axes:
        return self._outputs

    def generate_dummy_inputs(self, framework: str = "pt", **shapes: Any) -> dict[str, Tensor]:
        return self._example


def write_skeleton(run: Path) -> None:
    """Add to a run the graph of its network, without the weights."""
    network = Provenance.read(run).network
    _write(*(GRAPHS | {"extractor": _extractor, "finder": _finder})[network](run), run / SKELETON_FILE)
    if network == "seq2seq":
        _write(*_seq2seq_encoder(run), run / ENCODER_SKELETON_FILE)


def _write(model: nn.Module, config: _ExportConfig, skeleton: Path) -> None:
    model.config = PretrainedConfig()  # type: ignore[assignment]  # optimum expects every model to have one.
    with TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
        graph = Path(scratch, "model.onnx")
        # Without constant folding each weight keeps its parameter's name, by which the skeleton is filled.
        export(model, config, graph, _OPSET, do_constant_folding=False, disable_dynamic_axes_fix=True)
        strip(graph, skeleton)


def write_reference_decoder(run: Path, folder: Path) -> None:
    """optimum's own fp32 graph of the decoder, which the fused one is checked and timed against.

    It has no input for a dial's strength, so a dial is left at zero, as it is while a prompt is read.
    """
    generator = restore_generator(run)
    set_strength(generator, 0 if generator.format.style.dial else 1)
    merge_adapter(generator)
    with torch.device("meta"):
        decoder = AutoModelForCausalLM.from_config(generator.backbone.config)  # type: ignore[no-untyped-call]
    decoder.model = generator.backbone
    decoder.lm_head.weight = nn.Parameter(generator.head, requires_grad=False)
    decoder.tie_weights()
    with warnings.catch_warnings(action="ignore"):
        # Post-processing would only drop the head's copy of the embeddings, and it fails on a graph past 2 GB.
        onnx_export_from_model(
            decoder, folder, task="text-generation-with-past", opset=_OPSET, do_validation=False, no_post_process=True
        )


def _reader(run: Path) -> tuple[nn.Module, _ExportConfig]:
    reader = restore_reader(run, WORDS)
    merge_adapter(reader)
    arrays = reader.format.batch([Passage("a text", ("its context",)), Passage("another")], {})
    example = {name: torch.from_numpy(array) for name, array in arrays.items()}
    inputs = {name: {0: "rows", 1: "tokens"} for name in example}
    return reader, _ExportConfig(example, inputs, {head: {0: "rows"} for head in reader.labels})


def _multilingual(run: Path) -> tuple[nn.Module, _ExportConfig]:
    reader = restore_multilingual(run)
    arrays = reader.format.inputs([Passage("a text", ("its longer context",)), Passage("another")])
    inputs = {name: {0: "texts", 1: "tokens"} for name in arrays} | {"pairs": {0: "rows"}}
    example = {name: torch.from_numpy(array) for name, array in arrays.items()}
    return reader, _ExportConfig(example, inputs, {"care": {0: "rows"}})


def _extractor(run: Path) -> tuple[nn.Module, _ExportConfig]:
    extractor = Extractor.restore(run)
    pieces = extractor.format.batch([Mention.at(["a", "kite", "is", "a", "toy"], first, 4) for first in (1, 2)])
    pieces[1, -1] = -1  # Without padding in the example, the mask would be left out of the graph.
    inputs = {"pieces": {0: "rows", 1: "tokens"}}
    return extractor, _ExportConfig({"pieces": torch.from_numpy(pieces)}, inputs, {"logits": {0: "rows"}})


def _finder(run: Path) -> tuple[nn.Module, _ExportConfig]:
    finder = restore_finder(run)
    merge_adapter(finder)
    example = {name: torch.from_numpy(array) for name, array in finder.format.inputs(["a short text", "one"]).items()}
    return finder, _ExportConfig(
        example, {name: {0: "rows", 1: "tokens"} for name in example}, {"vectors": {0: "rows"}}
    )


def _epbot(run: Path) -> tuple[nn.Module, _ExportConfig]:
    gpt = restore_epbot(run, WORDS)
    merge_adapter(gpt)
    arrays, _ = gpt.format.pack([Line(gpt.format.quoted("a few words"), speaker=0)])
    example = {name: torch.from_numpy(array) for name, array in arrays.items()} | {"words_at": torch.arange(2)}
    inputs = {name: {0: "tokens"} for name in example} | {
        "visible": {0: "tokens", 1: "tokens"},
        "words_at": {0: "words"},
    }
    outputs = {"words": {0: "words"}, "next_emotion": {0: "tokens"}, "next_sentence": {0: "tokens"}}
    return gpt, _ExportConfig(example, inputs, outputs)


def _condition(run: Path) -> tuple[nn.Module, _ExportConfig]:
    system, hidden = restore_cvae(run)
    example = {"context": torch.ones(2, 3, hidden)} | _steering_example(run)
    inputs = {"context": {0: "rows", 1: "tokens"}, "emotion": {0: "rows"}, "noise": {0: "rows"}}
    return system, _ExportConfig(example, inputs, {"slot": {0: "rows"}})


def _seq2seq_encoder(run: Path) -> tuple[nn.Module, _ExportConfig]:
    network = restore_seq2seq(run)
    network.forward = network.encode  # type: ignore[method-assign,assignment]
    example = {"tokens": torch.tensor(network.format.context(["a few words"]))} | _steering_example(run)
    inputs = {"tokens": {0: "tokens"}, "emotion": {0: "rows"}, "noise": {0: "rows"}}
    return network, _ExportConfig(example, inputs, {"memory": {0: "tokens"}, "added": {0: "rows"}})


def _seq2seq_decoder(run: Path) -> tuple[nn.Module, _ExportConfig]:
    network = restore_seq2seq(run)
    network.forward = network.decode  # type: ignore[method-assign,assignment]
    hidden = network.embeddings.words.shape[1]
    example = {
        "tokens": torch.tensor(network.format.decoder_input([5, 6])),
        "added": torch.ones(hidden),
        "visible": torch.ones(3, 3, dtype=torch.bool),
        "memory": torch.ones(4, hidden),
        "words_at": torch.arange(2),
    }
    inputs = {"tokens": {0: "tokens"}, "added": {}, "visible": {0: "tokens", 1: "tokens"}}
    inputs |= {"memory": {0: "context"}, "words_at": {0: "words"}}
    return network, _ExportConfig(example, inputs, {"logits": {0: "words"}})


def _steering_example(run: Path) -> dict[str, Tensor]:
    return {"emotion": torch.ones(2, len(LABELS)), "noise": torch.ones(2, Provenance.read(run).recipe["latent"])}


GRAPHS = {
    "reader": _reader,
    "multilingual": _multilingual,
    "generator": _condition,
    "voice": _condition,
    "epbot": _epbot,
    "seq2seq": _seq2seq_decoder,
}
"""The networks that a bundle can hold. Of a generator this exports the CVAE alone: its decoder is the fused one."""
