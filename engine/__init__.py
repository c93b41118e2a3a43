"""Conversations, their store, the guards and inference.

For users: `Engine`, `Conversation`, `Reply`, `MessageReading`, `EMOTIONS`, `EmotoneError` and `EmotionError`.

The other names are all that `emotone.bot` may use of the engine. They can change in any release.
"""

from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from typing import TYPE_CHECKING

from emotone.engine._chat import notices
from emotone.engine._chat.policy import Access, Crisis, Ids, Limits, Policy, Section
from emotone.engine._conversation import (
    Conversation,
    Kind,
    Reply,
    forget_person,
    person,
    whole_server,
    without_surrogates,
)
from emotone.engine._emotions import DEFAULT_INTENSITY, EMOTIONS, INTENSITIES, LABELS, NEUTRAL, SYNONYMS, Target
from emotone.engine._errors import (
    EmotionError,
    EmotoneError,
    NoteError,
    PersonaError,
    StoreError,
    TrainingError,
    describe,
    log_failure,
    logger,
    require_cluster_extra,
)
from emotone.engine._model.options import Device, InferenceOptions
from emotone.engine._pacing import MAX_TRACKED, Locks, PerMinute, time_zone_named
from emotone.engine._persona import PRESETS, Persona
from emotone.engine._place import MAX_COOLDOWN_SECONDS, OFF_BY_DEFAULT, PlaceSettings, name_emotions
from emotone.engine._protocol import LocalResponder, Responder, Turn
from emotone.engine._records import Choice, Chooser, Exchange, parse_choice
from emotone.engine._respond.phrases import names_a_crisis

__all__ = [  # noqa: RUF022
    # For users
    "EMOTIONS", "Conversation", "EmotionError", "EmotoneError", "Engine", "MessageReading", "Reply",
    # Opening a store, a model or the workers
    "DATABASE_NAME", "Store", "check_store", "count_referrals", "ensure_key", "open_store",
    "LocalResponder", "Responder", "check_model", "open_networks", "open_responder", "try_model",
    "WORDS_FILE", "Knowledge", "Meaning", "open_finder",
    "RemoteResponder", "Servers", "Worker", "join_workers", "open_remote", "require_cluster_extra",
    # What the owner sets
    "Access", "Crisis", "Device", "Ids", "InferenceOptions", "Limits", "Policy", "Section",
    # What users and admins choose
    "DEFAULT_INTENSITY", "INTENSITIES", "LABELS", "NEUTRAL", "SYNONYMS", "Choice", "Chooser", "Target", "parse_choice",
    "time_zone_named",
    "MAX_COOLDOWN_SECONDS", "OFF_BY_DEFAULT", "PlaceSettings", "name_emotions", "whole_server",
    "PRESETS", "Persona", "PersonaError",
    # Handling a message
    "Exchange", "Kind", "forget_person", "names_a_crisis", "notices", "person", "MAX_TRACKED", "Locks", "PerMinute",
    "Transcript", "Turn", "without_surrogates",
    # Failures
    "NoteError", "StoreError", "TrainingError", "describe", "log_failure", "logger",
]  # fmt: skip


def lazy_names(package: str, names_by_module: Mapping[str, Sequence[str]]) -> Callable[[str], object]:
    """A package's `__getattr__`, which imports each name's module on its first use."""

    def find(name: str) -> object:
        for module, names in names_by_module.items():
            if name in names:
                return getattr(import_module(f"{package}.{module}"), name)
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return find


# These load SQLAlchemy, onnxruntime or nats-py, so each is imported on its first use.
if TYPE_CHECKING:
    from emotone.engine._chat.care import count_referrals
    from emotone.engine._chat.engine import Engine
    from emotone.engine._chat.stateless import MessageReading, Transcript
    from emotone.engine._memory.search import Meaning
    from emotone.engine._model.finder import open_finder
    from emotone.engine._model.knowledge import WORDS_FILE, Knowledge
    from emotone.engine._model.loading import check_model, open_networks
    from emotone.engine._remote.connection import Servers
    from emotone.engine._remote.responder import RemoteResponder, open_remote
    from emotone.engine._remote.worker import Worker, join_workers
    from emotone.engine._respond.responder import open_responder
    from emotone.engine._respond.trial import try_model
    from emotone.engine._store.cipher import ensure_key
    from emotone.engine._store.store import DATABASE_NAME, Store, check_store, open_store
else:
    __getattr__ = lazy_names(__name__, {
        "_chat.care": ["count_referrals"],
        "_chat.engine": ["Engine"],
        "_chat.stateless": ["MessageReading", "Transcript"],
        "_memory.search": ["Meaning"],
        "_model.finder": ["open_finder"],
        "_model.knowledge": ["WORDS_FILE", "Knowledge"],
        "_model.loading": ["check_model", "open_networks"],
        "_remote.connection": ["Servers"],
        "_remote.responder": ["RemoteResponder", "open_remote"],
        "_remote.worker": ["Worker", "join_workers"],
        "_respond.responder": ["open_responder"],
        "_respond.trial": ["try_model"],
        "_store.cipher": ["ensure_key"],
        "_store.store": ["DATABASE_NAME", "Store", "check_store", "open_store"],
    })  # fmt: skip
