"""Buttons and menus. Each carries its whole action, so none depends on the process that sent it."""

import discord
from discord import ui

from emotone.bot._outlet import Answer, Button

_OURS = "emotone:"
_MENU_SIZE = 25


def view_of(answer: Answer) -> ui.View:
    view = ui.View(timeout=None)
    for number, choices in enumerate(answer.picker_rows(_MENU_SIZE)):
        options = [
            discord.SelectOption(label=each.label, value=each.action, description=each.listing.description or None)
            for each in choices
        ]
        view.add_item(ui.Select(custom_id=f"{_OURS}menu {number}", placeholder=_title(choices), options=options))
    for button in answer.buttons:
        view.add_item(ui.Button(label=button.label, custom_id=_OURS + button.action))
    view.stop()  # discord.py keeps every view in memory until it is stopped.
    return view


def _title(choices: list[Button]) -> str:
    first = choices[0]
    if not first.listing.group:
        return f"{first.label} \u2026 {choices[-1].label}"
    return f"{first.listing.icon} {first.listing.group}: {', '.join(choice.label for choice in choices)}"


def pressed_action(interaction: discord.Interaction) -> str | None:
    """None for a command, and for a host bot's own components."""
    data: dict[str, object] = dict(interaction.data or {})
    custom_id, chosen = str(data.get("custom_id")), data.get("values")
    if not custom_id.startswith(_OURS):
        return None
    return str(chosen[0]) if isinstance(chosen, list) and chosen else custom_id.removeprefix(_OURS)


def button_actions(message: discord.Message) -> list[str]:
    rows = [row for row in message.components if isinstance(row, discord.ActionRow)]
    ids = [component.custom_id or "" for row in rows for component in row.children]
    return [custom_id.removeprefix(_OURS) for custom_id in ids if custom_id.startswith(_OURS)]
