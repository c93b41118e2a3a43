"""The reader: one small encoder, with a head for each thing that the bot needs to know of a text."""

from pathlib import Path

import torch
from torch import Tensor, nn

from emotone.engine._inference.reader_input import HEADS
from emotone.train._models.adapter import adapted_backbone
from emotone.train._recipe import ReaderRecipe


class Reader(nn.Module):
    def __init__(self, backbone: Path, recipe: ReaderRecipe) -> None:
        super().__init__()
        self.backbone = adapted_backbone(backbone, recipe, torch.float32)
        features = 3 * self.backbone.config.hidden_size
        self.heads = nn.ModuleDict({head: nn.Linear(features, len(labels)) for head, labels in HEADS.items()})

    def forward(self, input_ids: Tensor, attention_mask: Tensor, token_type_ids: Tensor) -> dict[str, Tensor]:
        """Each head's logits, from the text, its context, and how the two agree."""
        hidden = self.backbone(input_ids, attention_mask, token_type_ids).last_hidden_state
        text = _mean(hidden, attention_mask - token_type_ids)
        context = _mean(hidden, token_type_ids)
        features = torch.cat([text, context, text * context], dim=-1)
        return {name: head(features) for name, head in self.heads.items()}


def _mean(hidden: Tensor, mask: Tensor) -> Tensor:
    weights = mask.unsqueeze(-1).to(hidden.dtype)
    return (hidden * weights).sum(1) / weights.sum(1).clamp(min=1)
