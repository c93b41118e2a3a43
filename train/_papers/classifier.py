"""The CVAE paper's emotion classifier (section IV-D): RoBERTa, reading a situation."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor, nn

from emotone.engine._emotions import EMOTIONS
from emotone.engine._model.papers.seq2seq_input import Seq2SeqFormat
from emotone.train._adapter import adapted_backbone
from emotone.train._generator.packing import padded
from emotone.train._recipe import ClassifierRecipe


class Classifier(nn.Module):
    def __init__(self, backbone: Path, recipe: ClassifierRecipe) -> None:
        super().__init__()
        self._format = Seq2SeqFormat(backbone / "tokenizer.json")
        self.backbone = adapted_backbone(backbone, recipe, torch.float32, add_pooling_layer=False)
        self.head = nn.Linear(self.backbone.config.hidden_size, len(EMOTIONS))

    def forward(self, texts: Sequence[str]) -> Tensor:
        """Logits over the 32 emotions, from the mean of each text's states."""
        rows = padded([torch.tensor(self._format.utterance(text)) for text in texts])
        ids, mask = (tensor.to(self.backbone.device, non_blocking=True) for tensor in rows)
        padding = self.backbone.config.pad_token_id or 0
        hidden = self.backbone(ids.masked_fill(~mask, padding), mask).last_hidden_state
        logits: Tensor = self.head((hidden * mask[..., None]).sum(1) / mask.sum(1, keepdim=True))
        return logits.float()
