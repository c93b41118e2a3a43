"""The Llama-family backbones that the fused decoder can run. Training refuses any other before it starts."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, PositiveInt, ValidationError

from emotone.engine._errors import ModelError

_POSITIONS = 4096
_NARROWEST_WINDOW = 2048

_FAMILY = ("llama", "mistral", "qwen2", "smollm3")
_ROPE_TYPES = ("default", "linear", "llama3")
_ROTARY_BLOCK = 16


class Llama(BaseModel):
    """The keys of a config.json that the decoder depends on, with transformers' defaults."""

    hidden_size: PositiveInt
    num_hidden_layers: PositiveInt
    num_attention_heads: PositiveInt
    num_key_value_heads: PositiveInt | None = None
    head_dim: PositiveInt | None = None
    hidden_act: str = "silu"
    rms_norm_eps: float = 1e-6
    rope_theta: float = 10_000
    rope_scaling: dict[str, Any] | None = None
    sliding_window: int | None = None
    use_sliding_window: bool = True
    tie_word_embeddings: bool = False
    no_rope_layers: list[int] | None = None
    """SmolLM3's. Despite its name, 1 marks a layer that has a rotary embedding."""

    @classmethod
    def of(cls, backbone: str, config: dict[str, Any]) -> "Llama":
        try:
            fault = f"its model_type is {config.get('model_type')}"
            if config.get("model_type") == "smollm3":
                config = {"tie_word_embeddings": True} | config  # Its default differs, and its file leaves it out.
            if config.get("model_type") in _FAMILY and not (fault := (llama := cls(**config)).fault(config)):
                return llama
        except ValidationError as error:
            fault = f"its config.json has no usable {error.errors()[0]['loc'][0]}"
        raise ModelError(
            f"{backbone} cannot be served: {fault}. "
            f"Choose a plain backbone of one of these types, such as SmolLM2: {', '.join(_FAMILY)}."
        )

    @property
    def head_size(self) -> int:
        return self.head_dim or self.hidden_size // self.num_attention_heads

    @property
    def key_value_heads(self) -> int:
        return self.num_key_value_heads or self.num_attention_heads

    @property
    def positions(self) -> int:
        """How many tokens a row may hold. The decoder has no sliding window, so it stays within one."""
        return min(_POSITIONS, (self.use_sliding_window and self.sliding_window) or _POSITIONS)

    def rotates(self, layer: int) -> bool:
        return not self.no_rope_layers or bool(self.no_rope_layers[layer])

    def frequencies(self) -> NDArray[np.float64]:
        """How fast each pair of a head's dimensions rotates, in radians a position."""
        plain: NDArray[np.float64] = self.rope_theta ** -(np.arange(0, self.head_size, 2) / self.head_size)
        if not (scaling := self.rope_scaling) or self._rope_type == "default":
            return plain
        kept = np.zeros_like(plain)
        if self._rope_type == "llama3":  # It slows only the pairs that turn few times over the pretraining's context.
            turns = scaling["original_max_position_embeddings"] * plain / math.tau
            kept = np.interp(turns, [scaling["low_freq_factor"], scaling["high_freq_factor"]], [0, 1])
        return plain * (kept + (1 - kept) / float(scaling["factor"]))

    @property
    def _rope_type(self) -> str:
        scaling = self.rope_scaling or {}
        return str(scaling.get("rope_type", scaling.get("type", "default")))

    def fault(self, config: dict[str, Any]) -> str:
        window = self.use_sliding_window and self.sliding_window
        faults = {
            "its weights are already quantised": config.get("quantization_config"),
            f"its rope scaling is {self._rope_type}": self._rope_type not in _ROPE_TYPES,
            # transformers 4 would ignore that key, and quietly rotate by the default angles.
            "its config.json has rope_parameters in place of rope_theta and rope_scaling": (
                "rope_parameters" in config and "rope_theta" not in config
            ),
            "it rotates only a part of each head": config.get("partial_rotary_factor") not in (None, 1),
            f"its heads are {self.head_size} wide, not a multiple of {_ROTARY_BLOCK}": self.head_size % _ROTARY_BLOCK,
            f"its activation is {self.hidden_act}": self.hidden_act != "silu",
            f"it attends to a window of {window} tokens": window and window < _NARROWEST_WINDOW,
        }
        return next((fault for fault, found in faults.items() if found), "")
