"""The Engine's fixed answers."""

import math
from dataclasses import replace

from emotone.engine._conversation import Reply
from emotone.engine._place import name_emotions

NO_DIRECT_MESSAGES = Reply("notice", "My owner has turned direct messages off. You can talk to me in a group.")
NOT_INVITED = Reply("notice", "My owner hasn't opened me to you here.")
BLOCKED = Reply("notice", "An admin has stopped me from answering you here, until they undo that.", quiet=True)
SWITCHED_OFF = Reply("notice", "An admin has turned me off here, until they turn me on again.", quiet=True)
PAUSED = Reply("notice", "An admin has paused me here.", quiet=True)

EMPTY = Reply("error", "That message has no words in it. Tell me what's on your mind.")
TOO_FAST = Reply("notice", "That's more messages than I can keep up with.")
COOLING_DOWN = Reply("notice", "This place has a cooldown between my replies.")
QUEUE_FULL = Reply("error", "I have too many messages waiting.")
STOPPING = Reply("error", "I'm shutting down. Please send that again when I'm back.")
TOO_SLOW = Reply("error", "Sorry, that took me too long. Please try again.")
FAILED = Reply("error", "Sorry, something went wrong on my side. Please try again.")

NOTHING_TO_RETRY = Reply("notice", "I have no reply here to try again. Send me a message first.")
NOT_KEPT = Reply("notice", "I didn't keep your last message, so I can't try it again. Please send it once more.")
QUOTATION_NOT_KEPT = Reply(
    "notice", "I don't keep other people's words, so I can't try that again. Please show me their message once more."
)
NOT_THE_LAST = Reply("notice", "I can only redo my answer to the last thing that you said here.")
ALREADY_ANSWERED = Reply("notice", "I've answered that already.", quiet=True)
DROPPED = Reply("notice", "I dropped that message, as you asked me to forget it.", quiet=True)


def for_now(refusal: Reply, seconds: float) -> Reply:
    """The refusal, with when to try again. The time is rounded up, so that trying then works."""
    units = (("day", 86_400), ("hour", 3600), ("minute", 60))
    unit, size = next(((unit, size) for unit, size in units if seconds >= 2 * size), ("second", 1))
    count = max(1, math.ceil(seconds / size))
    return replace(refusal, text=f"{refusal.text} Try again in {count} {unit}{'s' * (count > 1)}.", retry_after=seconds)


def queue_full(seconds: float = 0) -> Reply:
    """`seconds` is how long those waiting will take. If that is not known, it asks for a minute."""
    return for_now(QUEUE_FULL, seconds or 60)


def too_long(limit: int) -> Reply:
    return Reply("error", f"That's more than I can read at once. Please keep it to {limit:,} characters.")


def not_allowed(allowed: frozenset[str]) -> Reply:
    remedy = "An admin can change that with /settings emotions."
    return Reply("error", f"The settings here allow only some emotions ({name_emotions(allowed)}). {remedy}")


def first_use(history_days: int) -> str:
    return (
        f"I'm a bot, not a therapist, and may not suit some minors. I keep our chat and the emotions I read, "
        f"encrypted, for {history_days} days: see /privacy, or erase it with /forget."
    )
