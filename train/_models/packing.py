"""Packs a batch into two unpadded sequences, so that every reply to a chat shares one pass over its history."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence


@dataclass(frozen=True)
class EncodedReply:
    prompt_length: int
    """How much of the chat's history this reply follows."""
    newest_turn: int
    """Where the message that it answers starts."""
    label: int
    ids: list[int]
    """The reply, with its end token."""


@dataclass(frozen=True)
class EncodedChat:
    history: list[int]
    replies: list[EncodedReply]


class PackedBatch:
    """The histories laid end to end, then the replies, each after its slot. Masks keep them apart."""

    def __init__(
        self, chats: Sequence[EncodedChat], slot: list[int], device: torch.device, opening: int | None = None
    ) -> None:
        """With an `opening`, only that many of each reply's tokens are predicted."""

        def tensor(values: Sequence[int]) -> Tensor:
            return torch.tensor(values, device=device)

        def joined(rows: Sequence[Sequence[int]]) -> Tensor:
            return tensor([value for row in rows for value in row])

        def stacked(rows: Sequence[Sequence[int]]) -> tuple[Tensor, Tensor]:
            values, mask = padded([torch.tensor(row) for row in rows])  # On the host: a copy for each row is slow.
            return values.to(device), mask.to(device)

        self.history_ids = joined([chat.history for chat in chats])
        self.history_positions = joined([range(len(chat.history)) for chat in chats])
        history_owner = joined([[number] * len(chat.history) for number, chat in enumerate(chats)])
        self.history_mask = _causal_within(history_owner)

        replies = [reply for chat in chats for reply in chat.replies]
        chat_of_reply = joined([[number] * len(chat.replies) for number, chat in enumerate(chats)])
        visible = (history_owner == chat_of_reply[:, None]) & (
            self.history_positions < tensor([reply.prompt_length for reply in replies])[:, None]
        )
        newest = [
            range(start + reply.newest_turn, start + reply.prompt_length)
            for chat, start in zip(chats, accumulate((len(chat.history) for chat in chats), initial=0), strict=False)
            for reply in chat.replies
        ]
        self.context_indices, self.context_mask = stacked(newest)
        self.labels = tensor([reply.label for reply in replies])
        self.words, self.word_mask = stacked([reply.ids for reply in replies])
        self.targets = joined([reply.ids[:opening] for reply in replies])

        inputs = [slot + reply.ids[:opening][:-1] for reply in replies]
        offsets = joined([range(len(row)) for row in inputs])
        reply_owner = joined([[number] * len(row) for number, row in enumerate(inputs)])
        self.reply_ids = joined(inputs)
        self.reply_positions = visible.sum(-1)[reply_owner] + offsets
        self.reply_mask = torch.cat([visible[reply_owner], _causal_within(reply_owner)], dim=-1)
        self.is_slot = offsets < len(slot)
        self.predicts_word = offsets >= len(slot) - 1


def _causal_within(owner: Tensor) -> Tensor:
    return (owner[:, None] == owner).tril()


def padded(rows: list[Tensor]) -> tuple[Tensor, Tensor]:
    """The rows as one tensor, and a mask of what is not padding."""
    stacked = pad_sequence(rows, batch_first=True, padding_value=-1)
    return stacked.clamp(min=0), stacked >= 0
