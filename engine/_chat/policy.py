"""What the bot's owner decides. These are sections of the config file."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints

from emotone.engine._persona import Persona


def _as_list(value: object) -> object:
    """An environment variable gives one id, or several with commas between them, bare or as a JSON list."""
    if isinstance(value, int | str):
        # Text with no id in it is kept, so that it is refused. An empty list would let everyone in.
        text = str(value).strip()
        return re.findall(r'[^\s,"\[\]]+', text) or ([] if text in ("", "[]") else [text])
    return value


def _numeric(ids: frozenset[str]) -> frozenset[str]:
    if not all(entry.removeprefix("-").isdecimal() for entry in ids):
        raise ValueError("use numeric ids, not names, such as [123, 456]")
    return ids


Ids = Annotated[frozenset[str], BeforeValidator(_as_list), AfterValidator(_numeric)]
Sentence = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)


class Limits(Section):
    message_characters: int = Field(default=6000, ge=1)
    messages_per_minute: int = Field(default=20, ge=0)
    queued_messages: int = Field(default=64, ge=1)
    deadline_seconds: float = Field(default=60, gt=0)


class Crisis(Section):
    message: Sentence = (
        "I'm really glad you told me, and I'm sorry it hurts this much. I'm only a bot, and you deserve a person's "
        "help with this. Could you reach out to someone you trust, or to a helpline, now?"
    )
    resources: Sentence = (
        "If you are in danger, call your local emergency number. In the US and Canada, call or text 988. In the UK "
        "and Ireland, call 116 123. Elsewhere, see https://findahelpline.com"
    )
    public_message: Sentence = "That sounds really hard, and you matter. Please talk to someone you trust today."
    reminder: Sentence = "I'm still listening, and I take this seriously. Please reach out to a person or a helpline."
    cooldown_minutes: float = Field(default=10, ge=0)


class Access(Section):
    """Who may talk to the bot on one platform. An empty list allows all."""

    direct_messages: bool = True
    allowed_servers: Ids = frozenset()
    allowed_channels: Ids = frozenset()
    allowed_users: Ids = frozenset()


@dataclass(frozen=True)
class Policy:
    limits: Limits = field(default_factory=Limits)
    crisis: Crisis = field(default_factory=Crisis)
    access: Mapping[str, Access] = field(default_factory=dict)
    """By platform. One that is absent is open to all."""
    history_days: int | None = None
    """Unset, it is what the store has on record."""
    seed: int | None = None
    persona: str = ""
    graph: Path | None = None
    """The folder of the knowledge graph, which holds the lore."""

    def persona_for(self, chosen: str | None) -> Persona:
        """What a user or the admins have chosen, else the owner's."""
        return Persona(chosen or self.persona)
