"""Builds a bundle from a generator's and a reader's weights: whole or not at all, and without PyTorch."""

import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock
from rich.console import Console
from rich.progress import Progress
from safetensors.numpy import save

from emotone.engine._emotions import LABELS
from emotone.engine._errors import ModelError
from emotone.engine._model import bundle
from emotone.engine._model.bundle import Contents, Manifest, Precision, ReadersManifest, crc32
from emotone.engine._model.decoding.probes import ALL_HEADS, PROBES_FILE, tensor_names
from emotone.engine._model.provenance import checksum
from emotone.engine._model.reader_input import HEADS
from emotone.export._fused_decoder import decoder_shape, write_decoder
from emotone.export._shipped import WORDS
from emotone.export._skeleton import ENCODER_SKELETON_FILE, fill, outputs
from emotone.export._weights import Weights


def build_bundle(
    generator: Path, reader: Path, out: Path, precisions: Sequence[Precision], multilingual: Path | None = None
) -> None:
    _build(out, lambda folder: _write(Weights(generator), reader, multilingual, folder, precisions))


def build_readers(reader: Path, multilingual: Path, out: Path) -> None:
    _build(out, lambda folder: ReadersManifest(**_write_readers(reader, multilingual, folder), checksums=_sums(folder)))


def build_finder(run: Path, out: Path) -> None:
    def write(folder: Path) -> Contents:
        fill(finder := Weights(run), folder / bundle.FINDER_GRAPH)
        shutil.copyfile(finder.backbone / "tokenizer.json", folder / bundle.TOKENIZER)
        return Contents(checksums=_sums(folder))

    _build(out, write)


def _build(out: Path, write: Callable[[Path], Contents]) -> None:
    """Build `out`, unless it is there already or another process builds it first."""
    partial = out.with_name(f".{out.name}.partial")
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(out.with_name(f".{out.name}.lock")):
            if out.exists():
                return
            shutil.rmtree(partial, ignore_errors=True)  # What a killed build left.
            partial.mkdir()
            try:
                manifest = write(partial)
                (partial / bundle.MANIFEST).write_text(manifest.model_dump_json(indent=2), encoding="utf-8")
                partial.rename(out)
            finally:
                shutil.rmtree(partial, ignore_errors=True)
    except OSError as error:
        cause = error.strerror or error  # NumPy reports a full disk without a number.
        raise ModelError(f"Could not write the model to {out}: {cause}. Make it writable, with room.") from error


def _write(
    generator: Weights, reader: Path, multilingual: Path | None, folder: Path, precisions: Sequence[Precision]
) -> Manifest:
    readers = _write_readers(reader, multilingual, folder)
    with Progress(console=Console(stderr=True)) as bar:
        line = bar.add_task("Building the model", total=None)
        shutil.copyfile(generator.backbone / "tokenizer.json", folder / bundle.TOKENIZER)
        _write_words(generator, folder)
        if generator.provenance.network == "epbot":
            fill(generator, folder / bundle.EPBOT_GRAPH)
            family: dict[str, Any] = {"family": "epbot"}
        elif generator.provenance.network == "seq2seq":
            fill(generator, folder / bundle.SEQ2SEQ_ENCODER_GRAPH, skeleton=ENCODER_SKELETON_FILE)
            fill(generator, folder / bundle.SEQ2SEQ_DECODER_GRAPH)
            family = {"family": "seq2seq", "latent": generator.provenance.recipe["latent"]}
        else:
            family = _write_cvae(generator, folder, precisions, lambda done: bar.update(line, total=1, advance=done))
        bar.update(line, total=1, completed=1)
    licence = " AND ".join(sorted({generator.provenance.licence, readers["reader"].licence}))
    return Manifest(
        **family, **readers, licence=licence, labels=LABELS, checksums=_sums(folder), generator=generator.provenance
    )


def _write_readers(reader_run: Path, multilingual_run: Path | None, folder: Path) -> dict[str, Any]:
    """Write their files, and return what the manifest says of them."""
    reader = Weights(reader_run)
    shutil.copyfile(reader.backbone / "tokenizer.json", folder / bundle.READER_TOKENIZER)
    _write_words(reader, folder)
    fill(reader, folder / bundle.READER_GRAPH)
    keys: dict[str, Any] = {"heads": {head: HEADS[head] for head in outputs(reader)}, "reader": reader.provenance}
    if multilingual_run:
        _write_multilingual(multilingual := Weights(multilingual_run), folder)
        keys["multilingual"] = multilingual.provenance
    return keys


def _sums(folder: Path) -> dict[str, str]:
    return {path.name: crc32(path) for path in sorted(folder.iterdir())}


def _write_multilingual(network: Weights, folder: Path) -> None:
    shutil.copyfile(network.backbone / "tokenizer.json", folder / bundle.MULTILINGUAL_TOKENIZER)
    fill(network, folder / bundle.MULTILINGUAL_GRAPH)
    np.save(
        folder / bundle.MULTILINGUAL_TABLE, network["backbone.embeddings.word_embeddings.weight"].astype(np.float16)
    )


def _write_words(network: Weights, folder: Path) -> None:
    if not network.provenance.graph_sha256:
        return
    if not WORDS.is_file() or checksum(WORDS) != network.provenance.graph_sha256:
        raise ModelError(f"{network.run} was trained on other word vectors than {WORDS}. Restore them, or train again.")
    shutil.copyfile(WORDS, folder / WORDS.name)


def _write_cvae(
    generator: Weights, folder: Path, precisions: Sequence[Precision], advance: Callable[[float], None]
) -> dict[str, Any]:
    """Write the generator's graphs, and return what the manifest says of them."""
    shape = decoder_shape(generator)
    fill(generator, folder / bundle.CONDITION_GRAPH, prefix="cvae.")
    if probes := {name: generator[name] for name in tensor_names(*ALL_HEADS) if name in generator}:
        (folder / PROBES_FILE).write_bytes(save(probes))
    for precision in precisions:
        write_decoder(generator, precision, folder, on_layer=lambda: advance(1 / shape.layers / len(precisions)))
    return {"latent": generator.provenance.recipe["latent"], "decoder": shape, "precisions": list(precisions)}
