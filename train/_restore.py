"""Rebuilds a trained network, in fp32, from its run folder."""

from pathlib import Path

from emotone.engine._inference.backbone import fetch_backbone
from emotone.engine._inference.provenance import Provenance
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
