"""Linear heads on the generator's hidden states: six read the message, and two judge each candidate.

The generator knows far more of the world than the reader does, and it has computed those states anyway.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from emotone.engine._model.decoding.decoder import States
from emotone.engine._model.reader import Reading
from emotone.engine._model.reader_input import HEADS
from emotone.engine._model.sampling import Floats, log_softmax

PROBES_FILE = "probes.safetensors"
MESSAGE_HEADS = ("emotion", "next_emotion", "news", "care", "asks_if_bot", "answer")
CRITIC, CLAIM = REPLY_HEADS = "critic", "claim"
ALL_HEADS = (*MESSAGE_HEADS, *REPLY_HEADS)


def tensor_names(*heads: str) -> list[str]:
    """The names of a probe's weight and bias, in a run's weights and in a bundle's file."""
    return [f"probes.{head}.{part}" for head in heads for part in ("weight", "bias")]


def middle_layer(layers: int) -> int:
    """How many layers lie under the probes. Later layers mostly predict the next token, and show meaning less well."""
    return max(1, layers * 2 // 3)


def summarise(states: Sequence[Floats] | Floats) -> Floats:
    """What a probe sees of a message or a reply, given the middle layer's state at each of its tokens."""
    directions = np.asarray(states) / np.linalg.norm(states, axis=-1, keepdims=True)
    summary: Floats = np.concatenate([directions.mean(0), directions[-1]]) * directions.shape[1] ** 0.5
    return summary


class Probes:
    def __init__(self, path: Path) -> None:
        self._tensors = load_file(path)
        self.judge_replies = any(map(self._has, REPLY_HEADS))

    def read(self, message: States) -> Reading:
        """The probes of a bundle of format 2 are half as wide, and read the last layer's last state."""
        summary, width = summarise(message.middle), self._tensors[tensor_names("news")[0]].shape[1]
        inputs = summary if width == len(summary) else message.last[-1]
        return {head: self._odds(head, inputs) for head in filter(self._has, MESSAGE_HEADS)}

    def judge(self, states: Sequence[Floats]) -> Reading:
        summary = summarise(states)
        return {head: self._odds(head, summary) for head in filter(self._has, REPLY_HEADS)}

    def _has(self, head: str) -> bool:
        return self._tensors.keys() >= set(tensor_names(head))

    def _odds(self, head: str, inputs: Floats) -> dict[str, float]:
        weight, bias = (self._tensors[name] for name in tensor_names(head))
        return dict(zip(HEADS[head], np.exp(log_softmax(weight @ inputs + bias)).tolist(), strict=True))
