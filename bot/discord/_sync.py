"""Tells Discord about the standalone bot's commands."""

import hashlib
import json
from collections.abc import Iterable

import discord
from discord import app_commands

from emotone.bot.discord._requests import explain_refusals
from emotone.bot.discord._slash import SlashCommand
from emotone.engine._failures import log_failure
from emotone.engine._store._notes import Notes


def command_tree(client: discord.Client, commands: Iterable[SlashCommand]) -> app_commands.CommandTree:
    """Call it after the login: a command may offer a user install only if its application does."""
    for_users = client.application is not None and client.application.user_integration_config is not None
    tree = app_commands.CommandTree(
        client,
        allowed_installs=app_commands.AppInstallationType(guild=True, user=for_users),
        allowed_contexts=app_commands.AppCommandContext(guild=True, dm_channel=True, private_channel=for_users),
    )
    for command in commands:
        tree.add_command(command)
    return tree


async def sync_if_changed(tree: app_commands.CommandTree, notes: Notes) -> None:
    """Discord rations syncs. If one fails, mentions still work, and the next start tries again."""
    note, commands = f"discord commands of {tree.client.application_id}", tree.get_commands()
    digest = hashlib.sha256(json.dumps([command.to_dict(tree) for command in commands]).encode()).hexdigest()
    try:
        with explain_refusals():
            # Another program with the same token may have replaced them.
            registered = {command.name for command in await tree.fetch_commands()}
            if await notes.get(note) != digest or registered != {command.name for command in commands}:
                await tree.sync()
                await notes.set(note, digest)
    except Exception as error:
        log_failure("update the slash commands", error)
