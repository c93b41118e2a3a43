"""Exports a run's networks through optimum. This is the only part of exporting that needs PyTorch."""

import warnings
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from optimum.exporters.onnx import OnnxConfig, export, onnx_export_from_model
from optimum.utils import NormalizedConfig
from torch import Tensor, nn
from transformers import LlamaForCausalLM, PretrainedConfig

import emotone.engine._inference.runtime  # noqa: F401  (turns onnxruntime's telemetry off before optimum imports it)
from emotone.engine._inference.epbot_input import Line
from emotone.engine._inference.provenance import Provenance
from emotone.engine._inference.reader_input import Passage
from emotone.export._shipped import WORDS
from emotone.export._skeleton import SKELETON_FILE, strip
from emotone.train._models.adapter import merge_adapter
from emotone.train._restore import restore_cvae, restore_epbot, restore_generator, restore_reader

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
    model, config = GRAPHS[Provenance.read(run).network](run)
    model.config = PretrainedConfig()  # type: ignore[assignment]  # optimum expects every model to have one.
    with TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
        graph = Path(scratch, "model.onnx")
        # Unfolded, each weight keeps its parameter's name, by which the skeleton is filled.
        export(model, config, graph, _OPSET, do_constant_folding=False, disable_dynamic_axes_fix=True)
        strip(graph, run / SKELETON_FILE)


def write_reference_decoder(run: Path, folder: Path) -> None:
    """optimum's own fp32 graph of the decoder, which the fused one is checked and timed against."""
    backbone = restore_generator(run).backbone
    merge_adapter(backbone)
    with torch.device("meta"):
        decoder = LlamaForCausalLM(backbone.config)  # type: ignore[no-untyped-call]
    decoder.model = backbone
    decoder.tie_weights()  # type: ignore[no-untyped-call]
    with warnings.catch_warnings(action="ignore"):
        onnx_export_from_model(decoder, folder, task="text-generation-with-past", opset=_OPSET, do_validation=False)


def _reader(run: Path) -> tuple[nn.Module, _ExportConfig]:
    reader = restore_reader(run, WORDS)
    merge_adapter(reader)
    arrays = reader.format.batch([Passage("a text", ("its context",)), Passage("another")], {})
    example = {name: torch.from_numpy(array) for name, array in arrays.items()}
    inputs = {name: {0: "rows", 1: "tokens"} for name in example}
    return reader, _ExportConfig(example, inputs, {head: {0: "rows"} for head in reader.labels})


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
    cvae = restore_cvae(run)
    labels, hidden = cvae.emotion_embeddings.shape
    example = {
        "context": torch.ones(2, 3, hidden),
        "emotion": torch.ones(2, labels),
        "noise": torch.ones(2, cvae.latent),
    }
    inputs = {"context": {0: "rows", 1: "tokens"}, "emotion": {0: "rows"}, "noise": {0: "rows"}}
    return cvae, _ExportConfig(example, inputs, {"slot": {0: "rows"}})


GRAPHS = {"reader": _reader, "generator": _condition, "epbot": _epbot}
"""The networks that a bundle can hold. Of a generator this exports the CVAE alone: its decoder is the fused one."""
