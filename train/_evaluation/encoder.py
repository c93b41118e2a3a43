"""A frozen sentence encoder that takes no part in labelling, training or ranking."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional
from transformers import AutoModel

from emotone.engine._model.prompt import load_tokenizer
from emotone.engine._model.sampling import Floats
from emotone.train._loop import choose_device

_BATCH = {"cpu": 16, "cuda": 128}
_TOKENS = 128


class Encoder:
    def __init__(self, folder: Path) -> None:
        self._device = choose_device("auto")
        self._model = AutoModel.from_pretrained(folder, use_safetensors=True).to(self._device).eval()
        self._tokenizer = load_tokenizer(folder / "tokenizer.json")
        self._tokenizer.enable_padding(pad_id=self._model.config.pad_token_id)
        self._tokenizer.enable_truncation(_TOKENS, direction="left")  # A reply answers the end of its context.
        self._known: dict[str, Floats] = {}

    def embed(self, texts: Sequence[str]) -> Floats:
        """A unit vector for each text: the mean of its tokens' states."""
        unknown = sorted({*texts} - self._known.keys(), key=lambda text: (len(text), text))
        size = _BATCH[self._device.type]
        for start in range(0, len(unknown), size):
            batch = unknown[start : start + size]
            self._known |= zip(batch, self._run(batch), strict=True)
        return np.stack([self._known[text] for text in texts])

    @torch.inference_mode()
    def _run(self, texts: Sequence[str]) -> Floats:
        encodings = self._tokenizer.encode_batch([text.strip() or "." for text in texts])
        ids = torch.tensor([encoding.ids for encoding in encodings], device=self._device)
        mask = torch.tensor([encoding.attention_mask for encoding in encodings], device=self._device)
        states = self._model(input_ids=ids, attention_mask=mask).last_hidden_state
        return functional.normalize((states * mask[..., None]).sum(1)).cpu().numpy()
