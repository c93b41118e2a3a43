"""Rebuilds a trained network, in fp32, from its run folder."""

from pathlib import Path

import torch
from transformers import AutoConfig

from emotone.engine._emotions import LABELS
from emotone.engine._inference.backbone import fetch_backbone
from emotone.engine._inference.provenance import Provenance
from emotone.train._models.cvae import ConditionalVAE
from emotone.train._models.generator import Generator
from emotone.train._models.reader import Reader
from emotone.train._recipe import GeneratorRecipe, ReaderRecipe
from emotone.train._run import load_weights


def restore_reader(run: Path) -> tuple[Reader, Path]:
    """The reader, and its backbone's folder."""
    provenance = Provenance.read(run)
    backbone = fetch_backbone(provenance.backbone, provenance.revision)
    reader = Reader(backbone, ReaderRecipe.model_validate(provenance.recipe))
    load_weights(reader, run)
    return reader.eval(), backbone


def restore_generator(run: Path) -> Generator:
    provenance = Provenance.read(run)
    backbone = fetch_backbone(provenance.backbone, provenance.revision)
    generator = Generator(backbone, GeneratorRecipe.model_validate(provenance.recipe))
    load_weights(generator, run)
    return generator.eval()


def restore_cvae(run: Path) -> ConditionalVAE:
    """A generator's CVAE alone, which spares loading its backbone."""
    provenance = Provenance.read(run)
    recipe = GeneratorRecipe.model_validate(provenance.recipe)
    hidden = AutoConfig.from_pretrained(fetch_backbone(provenance.backbone, provenance.revision)).hidden_size
    cvae = ConditionalVAE(torch.empty(len(LABELS), hidden), recipe.width, recipe.latent)
    load_weights(cvae, run, prefix="cvae.")
    return cvae.eval()
