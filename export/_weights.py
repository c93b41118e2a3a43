"""A trained network's tensors, one at a time and without PyTorch: the backbone's, and the adapter's."""

import re
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401  (teaches numpy the backbones' bfloat16)
import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open
from safetensors.numpy import load_file

from emotone.engine._errors import ModelError
from emotone.engine._model.backbone import backbone_checksum, fetch_backbone, read_json, tensor_files
from emotone.engine._model.provenance import WEIGHTS_FILE, Provenance, checksum

Floats = NDArray[np.float32]


class Weights:
    def __init__(self, run: Path) -> None:
        self.run = run
        self.provenance = Provenance.read(run)
        self.backbone = fetch_backbone(self.provenance.backbone, self.provenance.revision)
        if not (run / WEIGHTS_FILE).is_file() or checksum(run / WEIGHTS_FILE) != self.provenance.weights_sha256:
            raise ModelError(f"{run / WEIGHTS_FILE} is missing or damaged. Restore it, or install Emotone again.")
        if backbone_checksum(self.backbone) != self.provenance.backbone_sha256:
            single = self.backbone / "model.safetensors"
            raise ModelError(
                f"{single.resolve() if single.exists() else self.backbone} is not the backbone that these weights were "
                "trained on. Delete it and try again, to download it afresh."
            )
        self.has_dial = bool(self.provenance.recipe.get("dial"))
        """A dial's adapter is kept separate from the backbone's weights. Any other adapter is merged into them."""
        self._trained = load_file(run / WEIGHTS_FILE)
        self.config: dict[str, Any] = read_json(self.backbone / "config.json")
        self._pretrained = {_as_in_training(key): (path, key) for key, path in tensor_files(self.backbone).items()}

    def __contains__(self, name: str) -> bool:
        return name in self._trained or name.removeprefix("backbone.") in self._pretrained

    def __getitem__(self, name: str) -> Floats:
        """A parameter, by the name that it has in training."""
        if name in self._trained:
            return self._trained[name].astype(np.float32)
        # Opened anew for each tensor, so that the pages already read do not stay in this process's memory.
        path, key = self._pretrained[name.removeprefix("backbone.")]
        with safe_open(path, "np") as file:
            tensor: Floats = file.get_tensor(key).astype(np.float32, copy=False)
        if not self.has_dial and self.adapts(layer := name.removesuffix(".weight")):
            down, up = self.adapter(layer)
            tensor += (up @ down).T if self.config["model_type"] == "openai-gpt" else up @ down
        return tensor

    def adapts(self, layer: str) -> bool:
        return f"{layer}.lora_A.default.weight" in self._trained

    def adapter(self, layer: str) -> tuple[Floats, Floats]:
        """The two halves of a layer's change, down and then up. Where it has none, their rank is 0."""
        if not self.adapts(layer):
            weight = self[f"{layer}.weight"]
            return weight[:0], weight[:, :0]
        down, up = (self[f"{layer}.lora_{half}.default.weight"] for half in "AB")
        return down, self.provenance.adapter_scale * up


def _as_in_training(key: str) -> str:
    """A backbone saved with a head has its weights under a prefix, and BERT has old names for its norms."""
    key = re.sub(r"^(model|transformer|bert|albert|electra|roberta)\.", "", key)
    return key.replace("LayerNorm.gamma", "LayerNorm.weight").replace("LayerNorm.beta", "LayerNorm.bias")
