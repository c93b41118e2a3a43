"""How an Answer's text and buttons are written for Telegram, and read back."""

import re

from telegram import InlineKeyboardButton, InlineKeyboardMarkup, Message

from emotone.bot._outlet import Answer

_MENTION_SIGN = re.compile(r"(?<![^\W_])@(?=\w)")
_DEFUSED_SIGN = "@\N{WORD JOINER}"
_OURS = "emotone:"
"""Tells our buttons from a host's."""
_PICKER_COLUMNS = 3


def defuse_mentions(text: str) -> str:
    """Telegram pings any @name, even in plain text, and has no switch for that. An email address stays whole."""
    return _MENTION_SIGN.sub(_DEFUSED_SIGN, text)


def restore_mentions(text: str) -> str:
    return text.replace(_DEFUSED_SIGN, "@")


def keyboard(answer: Answer) -> InlineKeyboardMarkup | None:
    rows = [
        [
            InlineKeyboardButton(f"{button.listing.icon} {button.label}".lstrip(), callback_data=_OURS + button.action)
            for button in row
        ]
        for row in (*answer.picker_rows(_PICKER_COLUMNS), answer.buttons)
        if row
    ]
    return InlineKeyboardMarkup(rows) if rows else None


def action_in(callback_data: object) -> str | None:
    is_ours = isinstance(callback_data, str) and callback_data.startswith(_OURS)
    return str(callback_data).removeprefix(_OURS) if is_ours else None


def actions_on(message: Message) -> list[str]:
    rows = message.reply_markup.inline_keyboard if message.reply_markup else ()
    return [action for row in rows for button in row if (action := action_in(button.callback_data))]
