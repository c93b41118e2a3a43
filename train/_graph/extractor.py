"""The relation extractor: an encoder that reads a mention with its two words marked."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor, nn

from emotone.engine._model.backbone import fetch_backbone
from emotone.engine._model.provenance import Provenance
from emotone.train._adapter import adapted_backbone, merge_adapter
from emotone.train._graph.mentions import BETWEEN, FIRST, SECOND, Mention, MentionFormat
from emotone.train._graph.relations import LABELS
from emotone.train._recipe import ExtractorRecipe
from emotone.train._run import load_weights

_HEAD_PACE = 0.4


class Extractor(nn.Module):
    def __init__(self, backbone: Path, recipe: ExtractorRecipe) -> None:
        super().__init__()
        self.format = MentionFormat(backbone)
        self.backbone = adapted_backbone(backbone, recipe, torch.float32)
        width = self.backbone.config.hidden_size
        # Added to the words' embeddings. As tokens of their own, markers would make a mention a third longer.
        self.markers = nn.Embedding(4, width, padding_idx=0, _weight=torch.zeros(4, width))
        self.head = nn.Linear(6 * width, len(LABELS))

    @classmethod
    def restore(cls, run: Path) -> "Extractor":
        provenance = Provenance.read(run)
        backbone = fetch_backbone(provenance.backbone, provenance.revision)
        extractor = cls(backbone, ExtractorRecipe.model_validate(provenance.recipe))
        load_weights(extractor, run)
        merge_adapter(extractor)
        return extractor.eval()

    def forward(self, pieces: Tensor) -> Tensor:
        ids, marks = pieces.to(self.backbone.device).unbind(-1)
        embeddings = self.backbone.get_input_embeddings()(ids.clamp(min=0)) + self.markers(marks.clamp(min=0))
        layers = self.backbone(
            inputs_embeds=embeddings, attention_mask=ids >= 0, output_hidden_states=True
        ).hidden_states
        parts = torch.stack([marks == mark for mark in (FIRST, BETWEEN, SECOND)], 1).to(layers[-1].dtype)
        # A sentence encoder's last layer blurs its words together, so the middle one is read too.
        pooled = torch.cat([parts @ layers[len(layers) // 2], parts @ layers[-1]], 1)
        logits: Tensor = self.head(
            _HEAD_PACE * nn.functional.layer_norm(pooled, [self.markers.embedding_dim]).flatten(1)
        )
        return logits.float()

    @torch.no_grad()
    def probabilities(self, mentions: Sequence[Mention]) -> Tensor:
        """Of each of LABELS, for each mention."""
        return torch.tensor(
            self.format.probabilities(mentions, lambda pieces: self(torch.tensor(pieces)).cpu().numpy())
        )
