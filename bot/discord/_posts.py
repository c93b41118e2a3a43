"""An answer as the Discord messages that carry it."""

import io
from dataclasses import dataclass, field
from typing import Any

import discord

from emotone.bot._outlet import Answer, File
from emotone.bot.discord._components import view_of
from emotone.bot.discord._markup import escape

_MESSAGE_LENGTH = 2000
_NO_PINGS = discord.AllowedMentions.none()


@dataclass
class Post:
    content: str = field(repr=False)
    view: discord.ui.View | None = None
    file: File | None = None

    @property
    def as_new(self) -> dict[str, Any]:
        """Keywords for a `send`."""
        return {**self._keywords, "suppress_embeds": True, **({"files": self._uploads} if self.file else {})}

    @property
    def as_edit(self) -> dict[str, Any]:
        """Keywords for an `edit`."""
        return {**self._keywords, "attachments": self._uploads}

    @property
    def _uploads(self) -> list[discord.File]:
        """Made anew for each request, which uses them up."""
        return [discord.File(io.BytesIO(self.file.content), self.file.name)] if self.file else []

    @property
    def _keywords(self) -> dict[str, Any]:
        return {"content": self.content, "allowed_mentions": _NO_PINGS, **({"view": self.view} if self.view else {})}


def posts(answer: Answer) -> list[Post]:
    *first, last = map(Post, answer.parts(_MESSAGE_LENGTH, escape))
    if answer.buttons or answer.picker:
        last.view = view_of(answer)
    last.file = answer.file
    return [*first, last]
