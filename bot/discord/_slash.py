"""Builds discord.py's slash commands from the shared declarations."""

from collections.abc import Awaitable, Callable, Mapping
from inspect import Parameter, Signature
from typing import Any

import discord
from discord import app_commands

from emotone.bot._commands import COMMANDS, Command, Option

SlashCommand = app_commands.Command[Any, ..., None]
Handler = Callable[[discord.Interaction, Command, Mapping[str, object]], Awaitable[None]]


def slash_commands(handle: Handler) -> list[SlashCommand]:
    return [_slash_command(command, handle) for command in COMMANDS.values()]


def _slash_command(command: Command, handle: Handler) -> SlashCommand:
    async def callback(interaction: discord.Interaction, **options: object) -> None:
        await handle(interaction, command, options)

    # discord.py takes a command's options from its callback's signature, and from nowhere else.
    parameters = [Parameter("interaction", Parameter.POSITIONAL_ONLY), *map(_parameter, command.options)]
    callback.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    slash: SlashCommand = app_commands.Command(name=command.name, description=command.description, callback=callback)
    for option in command.options:
        app_commands.describe(**{option.name: option.description})(slash)
        if option.choices:
            app_commands.choices(**{option.name: _choices(*option.choices)})(slash)
        if option.suggest:
            _autocomplete(slash, option.name, option.suggest)
    return slash


def _parameter(option: Option) -> Parameter:
    numbers = option.numbers
    return Parameter(
        option.name,
        Parameter.KEYWORD_ONLY,
        default=Parameter.empty if option.required else None,
        annotation=app_commands.Range[int, numbers[0], numbers[-1]] if numbers else str,
    )


def _autocomplete(slash: SlashCommand, name: str, suggest: Callable[[str], list[str]]) -> None:
    @slash.autocomplete(name)
    async def complete(_: discord.Interaction, typed: str) -> list[app_commands.Choice[str]]:
        return _choices(*suggest(typed))


def _choices(*names: str) -> list[app_commands.Choice[str]]:
    return [app_commands.Choice(name=name, value=name) for name in names]
