"""The reader: one small encoder, with a head for each thing that the bot needs to know of a text."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor, nn

from emotone.engine._model.knowledge import Knowledge
from emotone.engine._model.reader_input import (
    BASIC_HEADS,
    CARE_HEADS,
    DETECTOR_HEADS,
    PAPER_HEADS,
    Heads,
    Inputs,
    Passage,
    ReaderFormat,
)
from emotone.train._adapter import adapted_backbone
from emotone.train._recipe import DetectorRecipe, ReaderRecipe

_GENTLY = 0.1
"""Scales what is added to the pretrained embeddings, which are small, so that the first steps do not drown them."""


def heads_of(recipe: ReaderRecipe | DetectorRecipe) -> Heads:
    if isinstance(recipe, DetectorRecipe):
        return DETECTOR_HEADS
    return BASIC_HEADS | (PAPER_HEADS if recipe.daily_utterances else {}) | (CARE_HEADS if recipe.care_passes else {})


class Reader(nn.Module):
    def __init__(self, backbone: Path, recipe: ReaderRecipe | DetectorRecipe, words: Path) -> None:
        """`words` holds the graph's word vectors, which only a recipe with the graph reads."""
        super().__init__()
        self.labels = heads_of(recipe)
        knowledge = Knowledge(words) if recipe.graph else None
        self.format = ReaderFormat(backbone / "tokenizer.json", self.labels, knowledge)
        self.backbone = adapted_backbone(backbone, recipe, torch.float32)
        features = 3 * self.backbone.config.hidden_size
        self.heads = nn.ModuleDict({head: nn.Linear(features, len(labels)) for head, labels in self.labels.items()})
        # The paper concatenates its embeddings. Summed, and starting at zero, they leave the pretrained encoder whole.
        width = self.backbone.get_parameter("embeddings.word_embeddings.weight").shape[1]
        if recipe.daily_utterances:
            self.emotion_embeddings, self.act_embeddings = (
                nn.Embedding(1 + len(labels), width, padding_idx=0, _weight=torch.zeros(1 + len(labels), width))
                for labels in DETECTOR_HEADS.values()
            )
        if knowledge:
            self.from_graph = nn.Linear(knowledge.width, width, bias=False)
            nn.init.zeros_(self.from_graph.weight)

    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor,
        token_type_ids: Tensor,
        turn_labels: Tensor | None = None,
        knowledge: Tensor | None = None,
    ) -> dict[str, Tensor]:
        """Each head's logits, from the text, its context, and how the two agree."""
        embeddings = self.backbone.get_input_embeddings()(input_ids)
        if turn_labels is not None:
            emotions, acts = turn_labels.unbind(-1)
            embeddings = embeddings + _GENTLY * (self.emotion_embeddings(emotions) + self.act_embeddings(acts))
        if knowledge is not None:
            embeddings = embeddings + _GENTLY * self.from_graph(knowledge)
        hidden = self.backbone(
            inputs_embeds=embeddings, attention_mask=attention_mask, token_type_ids=token_type_ids
        ).last_hidden_state
        text = mean_of_tokens(hidden, attention_mask - token_type_ids)
        context = mean_of_tokens(hidden, token_type_ids)
        features = torch.cat([text, context, text * context], dim=-1)
        return {name: head(features) for name, head in self.heads.items()}

    def read(self, passages: Sequence[Passage]) -> dict[str, Tensor]:
        """Each head's log-probabilities."""
        logits = self._run(self.format.inputs(passages, self._predict))
        return {head: values.float().log_softmax(-1) for head, values in logits.items()}

    def _run(self, inputs: Inputs) -> dict[str, Tensor]:
        logits: dict[str, Tensor] = self(
            **{name: torch.from_numpy(array).to(self.backbone.device) for name, array in inputs.items()}
        )
        return logits

    def _predict(self, inputs: Inputs) -> Inputs:
        # Without autocast's cache, which would keep weights cast without gradients for the pass that follows.
        device = self.backbone.device.type
        with torch.no_grad(), torch.autocast(device, enabled=torch.is_autocast_enabled(device), cache_enabled=False):
            return {head: logits.float().cpu().numpy() for head, logits in self._run(inputs).items()}


def mean_of_tokens(hidden: Tensor, mask: Tensor) -> Tensor:
    weights = mask.unsqueeze(-1).to(hidden.dtype)
    return (hidden * weights).sum(1) / weights.sum(1).clamp(min=1)
