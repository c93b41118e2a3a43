"""Packs a batch into two unpadded sequences, so that every reply to a chat shares one pass over its history.

Most of their tokens are hidden from one another, so they have an attention of their own.
"""

from collections.abc import Mapping, Sequence, Sized
from dataclasses import dataclass
from itertools import accumulate

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence
from transformers import AttentionInterface

from emotone.engine._emotions import LABELS
from emotone.engine._model.decoding.cache import shared_length
from emotone.engine._model.prompt import Prompt

PACKED = "packed"
_QUERIES_AT_ONCE = 64


@dataclass(frozen=True)
class EncodedReply:
    prompt: Prompt
    """It is the start of its chat's history."""
    emotion: Mapping[str, float]
    slot: list[int]
    ids: list[int]
    """The reply, with its end token."""


@dataclass(frozen=True)
class EncodedChat:
    history: list[int]
    replies: list[EncodedReply]


class PackedBatch:
    """The histories laid end to end, then the replies, each after its slot. Masks keep them apart.

    Before them all stand the `shared` tokens, whose cache the model keeps. A history leaves out what it has in common
    with those.
    """

    def __init__(
        self, chats: Sequence[EncodedChat], shared: Sequence[int], device: torch.device, opening: int | None = None
    ) -> None:
        """With an `opening`, only that many of each reply's tokens are predicted."""

        def tensor(values: Sequence[int]) -> Tensor:
            return torch.tensor(values, device=device)

        def joined(rows: Sequence[Sequence[int]]) -> Tensor:
            return tensor([value for row in rows for value in row])

        def stacked(rows: Sequence[Sequence[int]]) -> tuple[Tensor, Tensor]:
            values, mask = padded([torch.tensor(row) for row in rows])  # On the host: a copy for each row is slow.
            return values.to(device), mask.to(device)

        def owners(rows: Sequence[Sized]) -> Tensor:
            return joined([[number] * len(row) for number, row in enumerate(rows)])

        self.shared = shared
        skips = [shared_length(chat.history, shared) for chat in chats]
        spans = [range(skip, len(chat.history)) for chat, skip in zip(chats, skips, strict=True)]
        sees_shared = torch.arange(len(shared), device=device) < tensor(skips)[:, None]
        history_owner = owners(spans)
        self.history_ids = joined([chat.history[skip:] for chat, skip in zip(chats, skips, strict=True)])
        self.history_positions = joined(spans)
        self.history_mask = torch.cat([sees_shared[history_owner], _causal_within(history_owner)], dim=-1)

        replies = [reply for chat in chats for reply in chat.replies]
        chat_of_reply = owners([chat.replies for chat in chats])
        prompt_lengths = tensor([len(reply.prompt.ids) for reply in replies])
        sees_history = (history_owner == chat_of_reply[:, None]) & (self.history_positions < prompt_lengths[:, None])
        visible = torch.cat([sees_shared[chat_of_reply], sees_history], dim=-1)
        newest = [
            range(start - skip + reply.prompt.newest_turn, start - skip + len(reply.prompt.ids))
            for chat, skip, start in zip(chats, skips, accumulate(map(len, spans), initial=0), strict=False)
            for reply in chat.replies
        ]
        self.context_indices, self.context_mask = stacked(newest)
        mixes = [[reply.emotion.get(label, 0) for label in LABELS] for reply in replies]
        self.emotions = torch.tensor(mixes, dtype=torch.float32, device=device)
        self.words, self.word_mask = stacked([reply.ids for reply in replies])
        self.next_ids = joined([reply.ids[:opening] for reply in replies])

        inputs = [reply.slot + reply.ids[:opening][:-1] for reply in replies]
        reply_owner, offsets = owners(inputs), joined([range(len(row)) for row in inputs])
        past_slot = offsets - tensor([len(reply.slot) for reply in replies])[reply_owner]
        self.reply_ids, self.reply_owner = joined(inputs), reply_owner
        self.reply_positions = prompt_lengths[reply_owner] + offsets
        self.reply_mask = torch.cat([visible[reply_owner], _causal_within(reply_owner)], dim=-1)
        self.is_word, self.predicts_word = past_slot >= 0, past_slot >= -1
        self.takes_vector = (past_slot >= -2) & ~self.is_word


def _causal_within(owner: Tensor) -> Tensor:
    return (owner[:, None] == owner).tril()


def padded(rows: list[Tensor]) -> tuple[Tensor, Tensor]:
    """The rows as one tensor, and a mask of what is not padding."""
    stacked = pad_sequence(rows, batch_first=True, padding_value=-1)
    return stacked.clamp(min=0), stacked >= 0


def _attend(
    _module: nn.Module, query: Tensor, key: Tensor, value: Tensor, mask: Tensor, scaling: float, **_: object
) -> tuple[Tensor, None]:
    """Each run of queries meets only the keys that it can see, so the cost follows the batch and not its square."""
    outputs = []
    with torch.autocast("cpu", enabled=False):  # At these sizes a CPU's fp32 kernel is the faster.
        key, value = key.float(), value.float()
        runs = (torch.split(whole, _QUERIES_AT_ONCE, 2) for whole in (query.float(), mask))
        for queries, bias in zip(*runs, strict=True):
            seen = bias.isfinite()[0, 0].any(0).nonzero()[:, 0]
            keys, values = key.index_select(2, seen), value.index_select(2, seen)
            outputs.append(
                functional.scaled_dot_product_attention(
                    queries, keys, values, bias[..., seen].float(), scale=scaling, enable_gqa=True
                )
            )
    return torch.cat(outputs, 2).transpose(1, 2).to(query.dtype), None


AttentionInterface.register(PACKED, _attend)
