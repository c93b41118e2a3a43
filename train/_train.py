"""Runs a recipe."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from emotone.engine._inference.backbone import fetch_backbone
from emotone.engine._inference.provenance import Provenance, checksum
from emotone.train._corpora.sources import Corpora
from emotone.train._loop import Task, choose_device, fastest_dtype, fit
from emotone.train._models.adapter import ADAPTER_SCALE
from emotone.train._models.int8 import quantise_frozen_layers
from emotone.train._recipe import ReaderRecipe, Recipe
from emotone.train._run import Run, RunState, load_weights
from emotone.train._tasks.generator import GeneratorTask
from emotone.train._tasks.labelling import labelled_corpus
from emotone.train._tasks.reader import ReaderTask


def train(
    recipe: Recipe, out: Path, corpora: Corpora, *, shipped: Mapping[str, Path], resume: bool = False
) -> RunState:
    """Train into the folder `out`. `shipped` names the runs to start from, and the reader that labels the corpus."""
    device = choose_device(recipe.device)
    backbone = fetch_backbone(recipe.backbone, recipe.revision)
    provenance = Provenance(
        network=recipe.network,
        backbone=recipe.backbone,
        revision=recipe.revision,
        backbone_sha256=checksum(backbone / "model.safetensors"),
        adapter_scale=ADAPTER_SCALE,
        licence=recipe.licence,
        recipe=recipe.model_dump(),
    )
    run = Run(out, provenance, resume=resume)
    torch.manual_seed(recipe.seed)
    task: Task[Any]
    if isinstance(recipe, ReaderRecipe):
        task = ReaderTask(recipe, backbone, corpora, device)
    else:
        count = recipe.corpus_replies
        corpus = labelled_corpus(corpora, shipped["reader"], count, recipe.seed) if count else []
        task = GeneratorTask(recipe, backbone, corpus, device)
    if recipe.start_from:
        load_weights(task.model, shipped.get(recipe.start_from, Path(recipe.start_from)))
    # The reader's layers are too narrow for 8 bits to beat bfloat16.
    gains = recipe.network == "generator" or fastest_dtype(device) == torch.float32
    if gains and device.type == "cpu" and torch.cpu._is_avx2_supported():
        quantise_frozen_layers(task.model.get_submodule("backbone"))
    return fit(task, recipe, run, device)
