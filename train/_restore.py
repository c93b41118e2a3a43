"""Rebuilds a trained network, in fp32, from its run folder."""

from pathlib import Path

import torch
from transformers import AutoConfig

from emotone.engine._emotions import LABELS
from emotone.engine._inference.backbone import fetch_backbone
from emotone.engine._inference.provenance import Provenance
from emotone.train._models.cvae import ConditionalVAE
from emotone.train._models.epbot import ThreeHeadedGPT
from emotone.train._models.generator import Generator
from emotone.train._models.reader import Reader
from emotone.train._recipe import DetectorRecipe, EpBotRecipe, GeneratorRecipe, ReaderRecipe
from emotone.train._run import load_weights


def restore_reader(run: Path, words: Path) -> Reader:
    """A reader or a detector. `words` holds the graph's word vectors."""
    provenance = Provenance.read(run)
    kind = DetectorRecipe if provenance.network == "detector" else ReaderRecipe
    reader = Reader(_backbone(provenance), kind.model_validate(provenance.recipe), words)
    load_weights(reader, run)
    return reader.eval()


def restore_epbot(run: Path, words: Path) -> ThreeHeadedGPT:
    provenance = Provenance.read(run)
    gpt = ThreeHeadedGPT(_backbone(provenance), EpBotRecipe.model_validate(provenance.recipe), words)
    load_weights(gpt, run)
    return gpt.eval()


def restore_generator(run: Path) -> Generator:
    provenance = Provenance.read(run)
    generator = Generator(_backbone(provenance), GeneratorRecipe.model_validate(provenance.recipe))
    load_weights(generator, run)
    return generator.eval()


def restore_cvae(run: Path) -> ConditionalVAE:
    """A generator's CVAE alone, which spares loading its backbone."""
    provenance = Provenance.read(run)
    recipe = GeneratorRecipe.model_validate(provenance.recipe)
    hidden = AutoConfig.from_pretrained(_backbone(provenance)).hidden_size
    cvae = ConditionalVAE(torch.empty(len(LABELS), hidden), recipe.width, recipe.latent)
    load_weights(cvae, run, prefix="cvae.")
    return cvae.eval()


def _backbone(provenance: Provenance) -> Path:
    return fetch_backbone(provenance.backbone, provenance.revision)
