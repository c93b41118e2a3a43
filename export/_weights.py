"""A trained network's tensors, one at a time and without PyTorch: the backbone's, with the adapter merged in."""

import json
import re
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401  (teaches numpy the backbones' bfloat16)
import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open
from safetensors.numpy import load_file

from emotone.engine._errors import ModelError
from emotone.engine._inference.backbone import fetch_backbone
from emotone.engine._inference.provenance import WEIGHTS_FILE, Provenance, checksum

Floats = NDArray[np.float32]


class Weights:
    def __init__(self, run: Path) -> None:
        self.run = run
        self.provenance = Provenance.read(run)
        self.backbone = fetch_backbone(self.provenance.backbone, self.provenance.revision)
        self._pretrained = self.backbone / "model.safetensors"
        if not (run / WEIGHTS_FILE).is_file() or checksum(run / WEIGHTS_FILE) != self.provenance.weights_sha256:
            raise ModelError(f"{run / WEIGHTS_FILE} is missing or damaged. Restore it, or install Emotone again.")
        if checksum(self._pretrained) != self.provenance.backbone_sha256:
            raise ModelError(
                f"{self._pretrained.resolve()} is not the backbone that these weights were trained on. "
                "Delete it and try again, to download it afresh."
            )
        self._trained = load_file(run / WEIGHTS_FILE)
        self.config: dict[str, Any] = json.loads((self.backbone / "config.json").read_bytes())
        with safe_open(self._pretrained, "np") as file:
            keys = file.keys()
        self._keys = {_as_in_training(key): key for key in keys}

    def __getitem__(self, name: str) -> Floats:
        """A parameter, by the name that it has in training."""
        if name in self._trained:
            return self._trained[name].astype(np.float32)
        # Opened anew for each tensor, so that the pages already read do not stay in this process's memory.
        with safe_open(self._pretrained, "np") as file:
            key = self._keys[name.removeprefix("backbone.")]
            tensor: Floats = file.get_tensor(key).astype(np.float32)
        down, up = (f"{name.removesuffix('.weight')}.lora_{half}.default.weight" for half in "AB")
        if down in self._trained:
            change = (self.provenance.adapter_scale * self[up]) @ self[down]
            tensor += change.T if self.config["model_type"] == "openai-gpt" else change
        return tensor


def _as_in_training(key: str) -> str:
    """A backbone saved with a head has its weights under a prefix, and BERT has old names for its norms."""
    key = re.sub(r"^(model|transformer|bert|albert|electra|roberta)\.", "", key)
    return key.replace("LayerNorm.gamma", "LayerNorm.weight").replace("LayerNorm.beta", "LayerNorm.bias")
