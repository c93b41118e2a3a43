"""Builds discord.py's slash commands from the shared declarations."""

from inspect import Parameter, Signature
from typing import Any

import discord
from discord import app_commands

from emotone.bot._commands import COMMANDS, Command, Option
from emotone.bot.discord._listener import Listener

SlashCommand = app_commands.Command[Any, ..., None]

# A field that completes its value has no picker of members, so they get a field of their own.
_WHO = Parameter("who", Parameter.KEYWORD_ONLY, default=None, annotation=discord.Member | discord.User | discord.Role)


def slash_commands(listener: Listener) -> list[SlashCommand]:
    return [_slash_command(command, listener) for command in COMMANDS.values()]


def _slash_command(command: Command, listener: Listener) -> SlashCommand:
    naming = next((option for option in command.options if option.mention), None)

    async def callback(interaction: discord.Interaction, **options: Any) -> None:
        if (who := options.pop(_WHO.name, None)) and naming:
            options[naming.name] = f"{who.mention} {options.get(naming.name) or ''}"
        await listener.on_command(interaction, command, options)

    # discord.py takes a command's options from its callback's signature, and from nowhere else.
    parameters = [Parameter("interaction", Parameter.POSITIONAL_ONLY), *map(_parameter, command.options)]
    descriptions = {option.name: option.description for option in command.options}
    if naming:
        parameters.append(_WHO)
        descriptions[_WHO.name] = naming.mention
    callback.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    slash: SlashCommand = app_commands.Command(name=command.name, description=command.description, callback=callback)
    app_commands.describe(**descriptions)(slash)  # In one call, since each blanks the options that it leaves out.
    for option in command.options:
        if option.choices:
            choices = [app_commands.Choice(name=name, value=name) for name in option.choices]
            app_commands.choices(**{option.name: choices})(slash)
        if option.suggest:
            _autocomplete(slash, option, listener)
    return slash


def _parameter(option: Option) -> Parameter:
    numbers = option.numbers
    return Parameter(
        option.name,
        Parameter.KEYWORD_ONLY,
        default=Parameter.empty if option.required else None,
        annotation=app_commands.Range[int, numbers[0], numbers[-1]] if numbers else str,
    )


def _autocomplete(slash: SlashCommand, option: Option, listener: Listener) -> None:
    @slash.autocomplete(option.name)
    async def complete(interaction: discord.Interaction, typed: str) -> list[app_commands.Choice[str]]:
        suggestions = await listener.on_autocomplete(interaction, option, typed)
        return [app_commands.Choice(name=label, value=value) for value, label in suggestions.items()]
