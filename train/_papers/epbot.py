"""EP-Bot's generator (section 3.3): OpenAI GPT with five embeddings and three heads."""

from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from emotone.engine._model.daily_labels import ACTS, DAILY_EMOTIONS
from emotone.engine._model.knowledge import Knowledge
from emotone.engine._model.papers.epbot_input import EpBotFormat
from emotone.train._adapter import adapted_backbone
from emotone.train._recipe import EpBotRecipe

_HIDDEN = -1e4
_HINT = 0.2
_GENTLY = 0.1
"""Scales what is added to the pretrained embeddings, which are small, so that the first steps do not drown them."""


class ThreeHeadedGPT(nn.Module):
    def __init__(self, backbone: Path, recipe: EpBotRecipe, words: Path) -> None:
        super().__init__()
        knowledge = Knowledge(words) if recipe.graph else None
        self.format = EpBotFormat(backbone / "tokenizer.json", knowledge)
        self.backbone = adapted_backbone(backbone, recipe, torch.float32)
        self._blocks = list(self.backbone.get_submodule("h").children())
        for block in self._blocks:
            # `visible` replaces the causal mask, which would add a megabyte to the graph for each block.
            block.get_submodule("attn").register_buffer("bias", torch.ones(1, 1, 1, 1), persistent=False)
            if self.backbone.config.afn == "gelu":
                # The same function in one step. GPT's own takes eight, and most of training's memory.
                block.get_submodule("mlp").act = nn.GELU("tanh")
        hidden = self.backbone.config.hidden_size
        # The paper concatenates its embeddings. Summed, and starting near zero, they leave the pretrained model whole.
        self.speakers = nn.Parameter(torch.zeros(2, hidden))
        self.emotions = nn.Parameter(self._hints() * recipe.emotions)
        self.acts = nn.Parameter(torch.zeros(len(ACTS), hidden))
        self.from_graph = nn.Parameter(torch.zeros(knowledge.width if knowledge else 1, hidden))
        self.next_emotion = nn.Linear(hidden, len(DAILY_EMOTIONS))
        self.next_sentence = nn.Linear(hidden, 1)
        # An embedding that a comparison leaves out stays at zero.
        self.emotions.register_hook(lambda gradient: gradient * recipe.emotions)  # type: ignore[no-untyped-call]
        self.acts.register_hook(lambda gradient: gradient * recipe.acts)  # type: ignore[no-untyped-call]

    def _hints(self) -> Tensor:
        """Each emotion starts as a hint of its word, since the corpus has few turns to learn fear or disgust from."""
        words = self.backbone.get_parameter("tokens_embed.weight")
        named = torch.stack([words[self.format.quoted(name)[1].id] for name in DAILY_EMOTIONS[1:]])
        return functional.pad(_HINT * (named - named.mean(0)), (0, 0, 1, 0))

    def forward(
        self,
        ids: Tensor,
        positions: Tensor,
        visible: Tensor,
        speaker_ids: Tensor,
        emotion_mix: Tensor,
        act_mix: Tensor,
        knowledge: Tensor,
        words_at: Tensor,
    ) -> dict[str, Tensor]:
        """The next word's logits at `words_at`. The other heads answer everywhere, and are read at a turn's end."""
        row = (ids, positions, visible, speaker_ids, emotion_mix, act_mix, knowledge)
        return self.heads(self.states(*(tensor[None] for tensor in row))[0], words_at)

    def states(
        self,
        ids: Tensor,
        positions: Tensor,
        visible: Tensor,
        speaker_ids: Tensor,
        emotion_mix: Tensor,
        act_mix: Tensor,
        knowledge: Tensor,
    ) -> Tensor:
        """The last layer's, for several rows of tokens."""
        hidden = self.backbone.get_parameter("tokens_embed.weight")[ids]
        hidden = hidden + self.backbone.get_parameter("positions_embed.weight")[positions]
        speakers = functional.embedding(speaker_ids, self.speakers)
        hidden = hidden + _GENTLY * (speakers + act_mix @ self.acts + knowledge @ self.from_graph)
        hidden = hidden + emotion_mix @ self.emotions
        bias = torch.where(visible[:, None], 0.0, _HIDDEN)
        for block in self._blocks:
            hidden = block(hidden, bias)[0]
        return hidden

    def heads(self, states: Tensor, words_at: Tensor) -> dict[str, Tensor]:
        return {
            "words": functional.linear(states[words_at], self.backbone.get_parameter("tokens_embed.weight")),
            "next_emotion": self.next_emotion(states),
            "next_sentence": self.next_sentence(states)[:, 0],
        }
