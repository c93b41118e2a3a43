"""Runs a recipe."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from emotone.engine._inference.backbone import fetch_backbone
from emotone.engine._inference.provenance import Provenance, checksum
from emotone.train._corpora.sources import Corpora
from emotone.train._loop import Task, choose_device, fastest_dtype, fit
from emotone.train._materials import Materials
from emotone.train._models.adapter import ADAPTER_SCALE
from emotone.train._models.int8 import quantise_frozen_layers
from emotone.train._recipe import (
    DetectorRecipe,
    EpBotRecipe,
    ExtractorRecipe,
    GeneratorRecipe,
    GraphRecipe,
    ReaderRecipe,
    Recipe,
)
from emotone.train._run import Run, RunState, load_weights


def train(
    recipe: Recipe, out: Path, corpora: Corpora, *, shipped: Mapping[str, Path], resume: bool = False
) -> RunState:
    """Train into the folder `out`. `shipped` names the runs to start from, and the reader that labels the corpus."""
    device = choose_device(recipe.device)
    materials = Materials(fetch_backbone(recipe.backbone, recipe.revision), corpora, device, shipped)
    provenance = Provenance(
        network=recipe.network,
        backbone=recipe.backbone,
        revision=recipe.revision,
        backbone_sha256=checksum(materials.backbone / "model.safetensors"),
        graph_sha256=checksum(materials.words) if getattr(recipe, "graph", False) else "",
        adapter_scale=ADAPTER_SCALE,
        licence=recipe.licence,
        recipe=recipe.model_dump(),
    )
    run = Run(out, provenance, resume=resume)
    torch.manual_seed(recipe.seed)
    if isinstance(recipe, GraphRecipe):
        from emotone.train._graph.embedding_task import train_embeddings

        return train_embeddings(recipe, materials, run, out)
    task = _task(recipe, materials)
    if recipe.start_from:
        start = shipped.get(recipe.start_from, Path(recipe.start_from))
        load_weights(task.model, start, may_lack=isinstance(recipe, ReaderRecipe))
    # An encoder's layers are too narrow for 8 bits to beat bfloat16.
    gains = recipe.network == "generator" or fastest_dtype(device) == torch.float32
    if gains and device.type == "cpu" and torch.cpu._is_avx2_supported():
        quantise_frozen_layers(task.model.get_submodule("backbone"))
    return fit(task, recipe, run, device)


def _task(recipe: Recipe, materials: Materials) -> Task[Any]:
    match recipe:
        case ReaderRecipe():
            from emotone.train._tasks.reader import ReaderTask

            return ReaderTask(recipe, materials)
        case DetectorRecipe():
            from emotone.train._tasks.detector import DetectorTask

            return DetectorTask(recipe, materials)
        case EpBotRecipe():
            from emotone.train._tasks.epbot import EpBotTask

            return EpBotTask(recipe, materials)
        case ExtractorRecipe():
            from emotone.train._graph.extractor_task import ExtractorTask

            return ExtractorTask(recipe, materials)
        case GeneratorRecipe():
            from emotone.train._tasks.generator import GeneratorTask
            from emotone.train._tasks.labelling import labelled_corpus

            count = recipe.corpus_replies
            corpus = labelled_corpus(materials, count, recipe.seed) if count else []
            return GeneratorTask(recipe, materials.backbone, corpus, materials.device)
