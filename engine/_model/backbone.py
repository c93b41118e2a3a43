"""Finds a pretrained backbone: in a folder, in the hub's cache, or else by downloading it."""

import hashlib
import json
import re
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download
from safetensors import SafetensorError, safe_open

from emotone.engine._errors import ModelError
from emotone.engine._model.provenance import checksum

_WEIGHTS, _INDEX = "model.safetensors", "model.safetensors.index.json"
_SHARD = re.compile(r"[\w.-]+\.safetensors")
_NEEDS = "A backbone needs config.json, tokenizer.json and weights in safetensors. A pickle (.bin) is never loaded."


def fetch_backbone(name: str, revision: str) -> Path:
    """The folder of a backbone's files. A cached copy of a pinned revision needs no network."""
    folder = fetch_file(name, revision, "config.json").parent
    fetch_file(name, revision, "tokenizer.json")
    try:
        fetch_file(name, revision, _WEIGHTS)
    except ModelError as unsharded:
        try:
            fetch_file(name, revision, _INDEX)
        except ModelError:
            raise unsharded from unsharded.__cause__
        for shard in _weight_files(folder):
            fetch_file(name, revision, shard.name)
    return folder


def fetch_file(name: str, revision: str, file: str) -> Path:
    absent = ModelError(f"{name} has no {file}. {_NEEDS}")
    if (folder := Path(name).expanduser()).is_dir():
        if not (folder / file).is_file():
            raise absent
        return folder / file
    if folder.is_absolute() or name.startswith("."):
        raise ModelError(f"There is no folder {name}. Name a backbone's folder, or a model on the hub.")
    try:
        return Path(hf_hub_download(name, file, revision=revision))
    except Exception as error:  # The hub client's errors have no common base across its versions.
        kind = type(error).__name__
        if kind in ("EntryNotFoundError", "RemoteEntryNotFoundError"):
            raise absent from error
        remedy = {
            "GatedRepoError": "Accept its licence there, and run `hf auth login`.",
            "RevisionNotFoundError": f"It has no revision {revision}: change or remove that line of the recipe.",
        }.get(kind, "Check the name, the connection and the free disk space, then try again.")
        raise ModelError(f"Could not download {name} from huggingface.co ({kind}). {remedy}") from error


def read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):
        raise _damaged(path) from None


def backbone_checksum(folder: Path) -> str:
    """The SHA-256 of its one file of weights, or that of its shards' checksums."""
    first, *others = map(checksum, _weight_files(folder))
    return hashlib.sha256("".join([first, *others]).encode()).hexdigest() if others else first


def tensor_files(folder: Path) -> dict[str, Path]:
    """The file that holds each of a backbone's tensors."""
    files: dict[str, Path] = {}
    for path in _weight_files(folder):
        try:
            with safe_open(path, "np") as file:
                files |= dict.fromkeys(file.keys(), path)
        except SafetensorError:
            raise _damaged(path) from None
    return files


def _weight_files(folder: Path) -> list[Path]:
    if (folder / _WEIGHTS).is_file():
        return [folder / _WEIGHTS]
    shards = read_json(folder / _INDEX).get("weight_map")
    # transformers would unpickle any other kind of file that an index names.
    if not (shards and isinstance(shards, dict) and all(_SHARD.fullmatch(str(name)) for name in shards.values())):
        raise ModelError(f"{folder / _INDEX} does not list safetensors files beside it. {_NEEDS}")
    return [folder / name for name in sorted(set(shards.values()))]


def _damaged(path: Path) -> ModelError:
    return ModelError(f"{path.resolve()} is damaged. Delete it, and download or copy it afresh.")
