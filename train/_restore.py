"""Rebuilds a trained network, in fp32, from its run folder."""

from pathlib import Path

import torch
from transformers import AutoConfig

from emotone.engine._emotions import LABELS
from emotone.engine._model.backbone import fetch_backbone
from emotone.engine._model.provenance import Provenance
from emotone.train import _recipe as recipes
from emotone.train._generator.network import Generator
from emotone.train._generator.systems import System, make_system
from emotone.train._papers.classifier import Classifier
from emotone.train._papers.epbot import ThreeHeadedGPT
from emotone.train._papers.seq2seq import Seq2Seq
from emotone.train._reader.finder import Finder
from emotone.train._reader.multilingual import MultilingualReader
from emotone.train._reader.network import Reader
from emotone.train._run import load_weights


def restore_reader(run: Path, words: Path) -> Reader:
    """A reader or a detector. `words` holds the graph's word vectors."""
    provenance = Provenance.read(run)
    kind = recipes.DetectorRecipe if provenance.network == "detector" else recipes.ReaderRecipe
    reader = Reader(_backbone(provenance), kind.model_validate(provenance.recipe, extra="ignore"), words)
    load_weights(reader, run)
    return reader.eval()


def restore_multilingual(run: Path) -> MultilingualReader:
    reader = MultilingualReader(_backbone(Provenance.read(run)))
    load_weights(reader, run)
    return reader.eval()


def restore_finder(run: Path) -> Finder:
    provenance = Provenance.read(run)
    finder = Finder(_backbone(provenance), recipes.FinderRecipe.model_validate(provenance.recipe))
    load_weights(finder, run)
    return finder.eval()


def restore_epbot(run: Path, words: Path) -> ThreeHeadedGPT:
    provenance = Provenance.read(run)
    gpt = ThreeHeadedGPT(_backbone(provenance), recipes.EpBotRecipe.model_validate(provenance.recipe), words)
    load_weights(gpt, run)
    return gpt.eval()


def restore_generator(run: Path) -> Generator:
    provenance = Provenance.read(run)
    generator = Generator(_backbone(provenance), _generator_recipe(provenance))
    load_weights(generator, run)
    return generator.eval()


def restore_cvae(run: Path) -> tuple[System, int]:
    """What fills a generator's slot, alone, which spares loading its backbone. Also the backbone's width."""
    provenance = Provenance.read(run)
    hidden = AutoConfig.from_pretrained(_backbone(provenance)).hidden_size
    system = make_system(_generator_recipe(provenance), torch.empty(len(LABELS), hidden))
    load_weights(system, run, prefix="cvae.")
    return system.eval(), hidden


def restore_seq2seq(run: Path) -> Seq2Seq:
    provenance = Provenance.read(run)
    network = Seq2Seq(_backbone(provenance), recipes.Seq2SeqRecipe.model_validate(provenance.recipe))
    load_weights(network, run)
    return network.eval()


def restore_classifier(run: Path) -> Classifier:
    provenance = Provenance.read(run)
    classifier = Classifier(_backbone(provenance), recipes.ClassifierRecipe.model_validate(provenance.recipe))
    load_weights(classifier, run)
    return classifier.eval()


def _generator_recipe(provenance: Provenance) -> recipes.DecoderRecipe:
    """Only the keys that shape the network. The others say how it was trained."""
    return recipes.DecoderRecipe.model_validate(provenance.recipe, extra="ignore")


def _backbone(provenance: Provenance) -> Path:
    return fetch_backbone(provenance.backbone, provenance.revision)
