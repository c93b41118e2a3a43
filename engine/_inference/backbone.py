"""Finds a pretrained backbone: in a folder, in the hub's cache, or else by downloading it."""

from pathlib import Path

from huggingface_hub import hf_hub_download

from emotone.engine._errors import ModelError

_FILES = ("config.json", "tokenizer.json", "model.safetensors")


def fetch_backbone(name: str, revision: str) -> Path:
    """The folder of a backbone's files. A cached copy of a pinned revision needs no network."""
    if Path(name).is_dir():
        return Path(name)
    try:
        paths = [hf_hub_download(name, file, revision=revision) for file in _FILES]
    except Exception as error:  # The hub client's errors have no common base across its versions.
        raise ModelError(
            f"Could not download {name} from huggingface.co ({type(error).__name__}). "
            "Check the name, the connection and the free disk space, then try again."
        ) from error
    return Path(paths[0]).parent
