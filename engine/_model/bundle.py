"""A bundle: a folder with a manifest, tokenizers and ONNX graphs."""

import json
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Literal, Self

import onnx
from pydantic import BaseModel

from emotone.engine._errors import ModelError
from emotone.engine._model.prompt import Style
from emotone.engine._model.provenance import Provenance

FORMAT = 3
MANIFEST = "manifest.json"
READER_GRAPH, READER_TOKENIZER = "reader.onnx", "reader_tokenizer.json"
CONDITION_GRAPH, TOKENIZER = "condition.onnx", "tokenizer.json"
MULTILINGUAL_GRAPH, MULTILINGUAL_TOKENIZER = "multilingual.onnx", "multilingual_tokenizer.json"
MULTILINGUAL_TABLE = "multilingual_embeddings.npy"
FINDER_GRAPH = "finder.onnx"
EPBOT_GRAPH = "epbot.onnx"
SEQ2SEQ_ENCODER_GRAPH, SEQ2SEQ_DECODER_GRAPH = "seq2seq_encoder.onnx", "seq2seq_decoder.onnx"

Precision = Literal["int8", "fp16"]
PRECISION: dict[str, Precision] = {"cpu": "int8", "cuda": "fp16"}
"""The fused decoder that each processor runs."""


def decoder_files(precision: Precision) -> tuple[str, str]:
    """The decoder's graph, and its weights."""
    return f"decoder_{precision}.onnx", f"decoder_{precision}.data"


def crc32(path: Path) -> str:
    """CRC-32 is enough to find damage. SHA-256 would add up to ten seconds to every start."""
    value = 0
    with path.open("rb") as file:
        while block := file.read(2**20):
            value = zlib.crc32(block, value)
    return f"{value:08x}"


class DecoderShape(BaseModel):
    layers: int = 0
    hidden: int = 0
    key_value_heads: int = 0
    head_size: int = 0
    positions: int = 0


class Contents(BaseModel):
    format: int = FORMAT
    checksums: dict[str, str]


class ReadersManifest(Contents):
    heads: dict[str, tuple[str, ...]]
    """The reader's outputs, with the labels of each."""
    reader: Provenance
    multilingual: Provenance | None = None


class Manifest(ReadersManifest):
    family: Literal["cvae", "epbot", "seq2seq"] = "cvae"
    licence: str
    labels: tuple[str, ...]
    """The generator's emotions, in the order of its emotion mix."""
    latent: int = 0
    decoder: DecoderShape = DecoderShape()
    precisions: list[Precision] = []
    """These two describe a fused decoder, which only the `cvae` family has."""
    generator: Provenance


@dataclass(frozen=True)
class Built:
    """A folder of a network's files, with their checksums."""

    manifest_type: ClassVar[type[Contents]] = Contents

    folder: Path
    manifest: Contents

    @classmethod
    def open(cls, folder: Path) -> Self:
        try:
            keys = dict(json.loads((folder / MANIFEST).read_bytes()))
            if keys.get("format", FORMAT) > FORMAT:
                raise ModelError(f"The model in {folder} is from a newer Emotone. Upgrade Emotone.")
            return cls(folder, cls.manifest_type.model_validate(keys))
        except (OSError, ValueError, TypeError):
            raise DamagedBundleError(folder, MANIFEST) from None

    def file(self, name: str) -> Path:
        """A file of the bundle, once it is known to be whole."""
        path = self.folder / name
        if not path.is_file() or crc32(path) != self.manifest.checksums.get(name):
            raise DamagedBundleError(self.folder, name)
        return path


@dataclass(frozen=True)
class Readers(Built):
    """A bundle's readers. They can also be built without a generator."""

    manifest_type: ClassVar[type[ReadersManifest]] = ReadersManifest

    manifest: ReadersManifest


@dataclass(frozen=True)
class Bundle(Readers):
    manifest_type = Manifest

    manifest: Manifest

    @property
    def style(self) -> Style:
        return Style(**self.manifest.generator.recipe)

    def check_manifest(self, precision: Precision) -> None:
        """The manifest holds the other files' checksums and has none itself, so it is compared with the graphs."""
        manifest, shape = self.manifest, self.manifest.decoder
        outputs = _shapes(self.file(READER_GRAPH), "output")
        agrees = {name: sizes[-1] for name, sizes in outputs.items()} == {
            head: len(labels) for head, labels in manifest.heads.items()
        }
        if manifest.family == "cvae":
            condition = _shapes(self.file(CONDITION_GRAPH), "input")
            decoder = _shapes(self.file(decoder_files(precision)[0]), "input")
            keys = [(sizes[1], sizes[3]) for name, sizes in decoder.items() if name.startswith("past.key.")]
            agrees &= (len(keys), set(keys)) == (shape.layers, {(shape.key_value_heads, shape.head_size)})
            agrees &= decoder["added"][-1] == shape.hidden
            agrees &= (condition["noise"][-1], condition["emotion"][-1]) == (manifest.latent, len(manifest.labels))
        if not agrees:
            raise DamagedBundleError(self.folder, MANIFEST)


def _shapes(graph: Path, side: Literal["input", "output"]) -> dict[str, list[int]]:
    """The shape of each of a graph's inputs or outputs, by name. A size that varies is 0."""
    values = getattr(onnx.load(graph, load_external_data=False).graph, side)
    return {value.name: [size.dim_value for size in value.type.tensor_type.shape.dim] for value in values}


class DamagedBundleError(ModelError):
    def __init__(self, folder: Path, file: str, remedy: str = "Write it again with `emotone export`.") -> None:
        super().__init__(f"The model in {folder} cannot be used: {file} is missing or damaged. {remedy}")
        self.folder, self.file = folder, file

    def of_a_shipped_model(self) -> "DamagedBundleError":
        return DamagedBundleError(self.folder, self.file, "Delete that folder; the next start rebuilds it.")
