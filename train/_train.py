"""Runs a recipe."""

from pathlib import Path

import torch

from emotone.engine._inference.backbone import fetch_backbone
from emotone.engine._inference.provenance import Provenance, checksum
from emotone.train._corpora.sources import Corpora
from emotone.train._loop import choose_device, fit
from emotone.train._models.adapter import ADAPTER_SCALE
from emotone.train._recipe import ReaderRecipe, Recipe
from emotone.train._run import Run, RunState
from emotone.train._tasks.generator import GeneratorTask
from emotone.train._tasks.labelling import labelled_corpus
from emotone.train._tasks.reader import ReaderTask


def train(recipe: Recipe, out: Path, corpora: Corpora, *, reader: Path, resume: bool = False) -> RunState:
    """Train into the folder `out`. `reader` is the run that labels the corpus for a generator."""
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
    if isinstance(recipe, ReaderRecipe):
        return fit(ReaderTask(recipe, backbone, corpora, device), recipe, run, device)
    corpus = labelled_corpus(corpora, reader, recipe.corpus_replies, recipe.seed) if recipe.corpus_replies else []
    return fit(GeneratorTask(recipe, backbone, corpus, device), recipe, run, device)
