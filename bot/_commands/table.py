"""Every chat command."""

import difflib

from emotone.bot._commands import data, memory, persona, picking, settings, talk, time_zones
from emotone.bot._commands.declaration import Call, Command, CommandError, Option
from emotone.bot._outlet import AGAIN, OTHER_EMOTION, Answer
from emotone.engine import INTENSITIES, LABELS, SYNONYMS, notices


async def _help(call: Call) -> Answer:
    lines = (f"{command.usage}: {command.description}" for command in COMMANDS.values())
    how = "Just write to me." if call.conversation.private else call.outlet.how_to_reach
    return Answer("\n".join([f"I read how you feel, and answer in a fitting emotion or yours. {how}", "", *lines]))


async def _start(call: Call) -> Answer:
    name = (await call.engine.persona(call.conversation)).name
    return Answer(
        f"Hi, I'm {name}. Tell me how your day is going, and I'll answer in the emotion that fits. "
        "/emotion picks one for me, and /help lists the rest.",
        footnote=notices.first_use(call.engine.history_days),
    )


_ONE_EMOTION = Option("emotion", "An emotion for this reply alone", suggest=picking.suggest_emotions)

_DECLARED = (
    Command(
        "emotion",
        "Choose the emotion I answer in, or see it",
        talk.emotion,
        (
            Option("name", "An emotion, a blend such as proud+nostalgic, or auto", suggest=picking.suggest_targets),
            Option("intensity", "How strongly: from 1, a hint, to 5. It is 3 if left out", numbers=INTENSITIES),
        ),
        changes=True,
    ),
    Command(
        "chat",
        "Talk to me where I can't read messages",
        talk.chat,
        (Option("text", "What you want to say", required=True), _ONE_EMOTION),
        talks=True,
    ),
    Command(
        "persona",
        "Give me a name and a manner, or see them",
        persona.persona,
        (Option("text", "A sentence or two about who I am, a preset, or off", suggest=persona.suggest_personas),),
        changes=True,
    ),
    Command("retry", "Replace my last reply", talk.retry, (_ONE_EMOTION,), talks=True),
    Command("reset", "Start our conversation afresh", talk.reset, changes=True),
    Command(
        "remember",
        "Have me keep a note",
        memory.remember,
        (Option("text", "Such as: I'm allergic to nuts", required=True),),
        changes=True,
    ),
    Command(
        "memory",
        "See your notes, or delete one",
        memory.memory,
        (Option("action", "Leave it out to see them all", choices=("delete",)), Option("number", "The note's number")),
        access="anyone",
        personal=True,
        changes=True,
    ),
    Command("why", "See what I read in your last message, and why I answered so", talk.why, personal=True),
    Command(
        "mood",
        "Get a private chart of your mood over time",
        data.mood,
        (Option("timezone", "Sets your time zone, such as Paris or UTC+2", suggest=time_zones.suggest_time_zones),),
        personal=True,
        changes=True,
    ),
    Command(
        "privacy",
        "See what I keep, or have me keep nothing",
        data.privacy,
        (Option("history", "off erases your history and keeps nothing new", choices=("on", "off")),),
        access="anyone",
        personal=True,
        changes=True,
        erases=lambda options: options.get("history") == "off",
    ),
    Command("export", "Get all that I keep about you, as files", data.export, access="anyone", personal=True),
    Command(
        "forget",
        "Erase all that I keep about you",
        data.forget,
        access="anyone",
        changes=True,
        erases=lambda options: True,
    ),
    Command(
        "settings",
        "For admins: where and how I talk",
        settings.settings,
        (
            Option("setting", "What to change. Leave it out to see them all", choices=settings.SETTINGS),
            Option(
                "value",
                "Its new value. Choose the setting first, to see what it takes",
                suggest=settings.suggest_values,
                mention="The member or role to block or unblock",
            ),
            Option("scope", "The whole server, which is the default, or this channel", choices=settings.SCOPES),
        ),
        access="admins",
        changes=True,
    ),
    Command("usage", "For admins: count my replies here", settings.usage, access="admins"),
    Command("help", "List my commands", _help),
    Command("start", "Say hello", _start, ignores_words=True),
)
COMMANDS: dict[str, Command] = {command.name: command for command in _DECLARED}
_KEY = Option("key", "The reply's retry_key", required=True)
ON_A_REPLY = {
    AGAIN: Command(AGAIN, "", talk.retry, (_KEY, Option("emotion", "", choices=LABELS)), talks=True),
    OTHER_EMOTION: Command(OTHER_EMOTION, "", talk.offer_other_emotions, (_KEY,)),
}
"""What a reply's buttons run. These cannot be typed."""
VOCABULARY = frozenset(
    [*COMMANDS, *LABELS, *SYNONYMS, "auto", "inherit", "all", "but", "except"]
    + [word for command in _DECLARED for option in command.options for word in (option.name, *option.choices)]
)
"""The words that commands are made of. Any others are the user's own."""


def unknown_command(name: str) -> Command:
    """A command that only fails, so that access and limits apply to it as to any other."""

    async def fail(call: Call, words: str = "") -> Answer:
        close = difflib.get_close_matches(name.lower()[:40], COMMANDS, n=1)
        hint = f"Did you mean /{close[0]}?" if close else "/help lists them."
        raise CommandError(f"I don't have that command. {hint}")

    return Command("unknown", "", fail, (Option("words", ""),))
