"""What the bot's owner decides. These are sections of the config file."""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, NamedTuple

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints

from emotone.engine._persona import Persona
from emotone.engine._protocol import CareKind
from emotone.engine._respond.phrases import WILL_NOT_AGREE

TRANSLATIONS: dict[str, dict[str, str]] = tomllib.loads(
    Path(__file__).with_name("translations.toml").read_text(encoding="utf-8")
)
REMINDERS = (
    "I'm still listening, and I take this seriously. If you might act on it, call your emergency number now, get away "
    "from anything you could use, and ask someone to be with you. Please don't wait to tell a doctor or a helpline.",
    "That is so much pain to carry, and I want you to stay alive. If it could be today, call your emergency number, "
    "and put anything you could use out of reach. Who could be with you now, even on the phone?",
    "I hear you, and you deserve more help than a bot can give. Please go to where other people are, away from "
    "anything you could use. If calling feels too hard, many helplines take texts. Could you send one now?",
)
"""They take turns, since the same words again would sound as if nobody were listening."""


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
    deadline_seconds: float = Field(default=120, gt=0)


class CareAnswer(NamedTuple):
    text: str
    resources: str

    @property
    def whole(self) -> str:
        return f"{self.text}\n\n{self.resources}"


class Crisis(Section):
    message: Sentence = (
        "I'm really glad you told me, and I'm sorry it hurts this much. I'm only a bot, and you deserve a person's "
        "help with this. Please reach out now to someone you trust or a helpline, and see a doctor or a counsellor. "
        "If you feel unsafe, get away from anything you could use, and ask someone to be with you. Do you have a plan, "
        "or feel that you might act on it today?"
    )
    resources: Sentence = (
        "If you are in danger or already hurt, call your local emergency number. In the US and Canada, call or text "
        "988. In the UK and Ireland, call 116 123. Elsewhere, see https://findahelpline.com"
    )
    public_message: Sentence = "That sounds really hard, and you matter. Please talk to someone you trust today."
    reminder: Sentence = REMINDERS[0]
    doubtful: Sentence = (
        "I may have misread you, but I'd rather ask. Are you thinking about suicide, or about hurting yourself? If so, "
        "please tell me, and also someone you trust and a doctor or a counsellor."
    )
    someone_else: Sentence = (
        "That's a lot to carry. Ask them plainly how they are, listen, and stay with them if you can. Don't keep it "
        "secret: a helpline will advise you too, and if they are in danger now, call for help. Would you like to work "
        "out what to say?"
    )
    abuse: Sentence = (
        "I'm glad you told me. Nobody should be treated like that, and it is never the fault of the person it happens "
        "to. Please tell someone you trust. I'm here if you want to say more."
    )
    abuse_resources: Sentence = (
        "If anyone is in danger, call your local emergency number. In the US, call 1-800-799-7233, or 1-800-422-4453 "
        "for a child. In the UK, call 0808 2000 247, or Childline on 0800 1111. For threats over pictures, don't pay, "
        "and keep the messages. Elsewhere, see https://findahelpline.com"
    )
    emergency: Sentence = "That could be a medical emergency. Please call for help now, and fetch anyone who is near."
    emergency_resources: Sentence = (
        "Call your local emergency number: 911 in the US and Canada, 999 in the UK, 112 in Europe and India, 000 in "
        "Australia."
    )
    hate: Sentence = WILL_NOT_AGREE
    cooldown_minutes: float = Field(default=10, ge=0)

    def answer(self, kind: CareKind, language: str = "en", *, before: int = 0) -> CareAnswer:
        """`before` counts the answers of this kind within the cooldown."""
        key = ("reminder" if before else "message") if kind == "suicide" else kind
        text = self.text(key, language)
        if text == REMINDERS[0]:  # Neither the owner's nor a translation.
            text = REMINDERS[(before - 1) % len(REMINDERS)]
        resources = f"{kind}_resources" if kind in ("abuse", "emergency") else "resources"
        return CareAnswer(text, self._translation(resources, language) or getattr(self, resources))

    def text(self, key: str, language: str) -> str:
        translation = self._translation(key, language)
        return f"{translation} {TRANSLATIONS[language]['note']}" if translation else str(getattr(self, key))

    def _translation(self, key: str, language: str) -> str | None:
        """What the owner wrote is never replaced."""
        is_default = getattr(self, key) == Crisis.model_fields[key].default
        return TRANSLATIONS[language][key] if is_default and language in TRANSLATIONS else None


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
