"""What the owner needs to know about the bot's accounts: how to get them, whether they work, how to invite them."""

import base64
from typing import Any

import aiohttp

from emotone.bot._config.sections import DiscordConfig, TelegramConfig
from emotone.bot._proxy import CONNECTION_ERRORS, aiohttp_route
from emotone.engine import EmotoneError

TOKEN_HELP = {
    "discord": "Create an application at https://discord.com/developers/applications, and press Reset Token under Bot.",
    "telegram": "Send /newbot to https://t.me/BotFather.",
}
NEEDS_CONTENT_INTENT = (
    "discord.mention_free_channels needs the Message Content intent. Turn it on under Bot in the developer portal, "
    "or empty that list."
)
_PRIVACY_MODE = (
    "Privacy mode is on, so in groups the bot is sure to get only replies to it and commands that name it, such as "
    "/chat@{name}. For mentions too, send /setprivacy to BotFather, then add the bot to each group again."
)

# Add reactions, view channels, send messages, attach files, read the history (for replies), send messages in threads.
_DISCORD_PERMISSIONS = sum(1 << bit for bit in (6, 10, 11, 15, 16, 38))
_MESSAGE_CONTENT_FLAGS = 1 << 18 | 1 << 19
_TIMEOUT = aiohttp.ClientTimeout(total=10)


class TokenRejectedError(EmotoneError):
    """The platform was reached, and does not know the token."""


def token_rejected(platform: str) -> TokenRejectedError:
    return TokenRejectedError(f"{platform.title()} rejects the token. {TOKEN_HELP[platform]}")


def discord_invite(application_id: str) -> str:
    return (
        f"https://discord.com/oauth2/authorize?client_id={application_id}"
        f"&scope=bot+applications.commands&permissions={_DISCORD_PERMISSIONS}"
    )


def discord_id_in(token: str) -> str | None:
    """A token starts with its bot's id in base64, so an invite link can be made offline."""
    try:
        decoded = base64.urlsafe_b64decode(token.partition(".")[0] + "==")
    except ValueError:
        return None
    return decoded.decode() if decoded.isdigit() else None


async def check_discord(config: DiscordConfig, token: str) -> list[str]:
    application = await _get("discord", f"{config.api_url}/oauth2/applications/@me", {"Authorization": f"Bot {token}"})
    if config.mention_free_channels and not application.get("flags", 0) & _MESSAGE_CONTENT_FLAGS:
        raise EmotoneError(NEEDS_CONTENT_INTENT)
    return [f"The token is {application.get('name')}'s. Invite it: {discord_invite(application.get('id', ''))}"]


async def check_telegram(config: TelegramConfig, token: str) -> list[str]:
    me = (await _get("telegram", f"{config.api_url}/bot{token}/getMe", {})).get("result", {})
    name = me.get("username")
    links = f"The token is @{name}'s. Talk to it: https://t.me/{name} Invite it: https://t.me/{name}?startgroup=true"
    return [links] if me.get("can_read_all_group_messages") else [links, _PRIVACY_MODE.format(name=name)]


async def _get(platform: str, url: str, headers: dict[str, str]) -> dict[str, Any]:
    """No error here quotes the URL, since Telegram's holds the token."""
    try:
        async with (
            aiohttp.ClientSession(timeout=_TIMEOUT, **aiohttp_route(url)) as session,
            session.get(url, headers=headers) as response,
        ):
            if response.status in (401, 404):
                raise token_rejected(platform)
            if response.ok and isinstance(body := await response.json(), dict):
                return body
            reason = f"HTTP {response.status}"
    except (*CONNECTION_ERRORS, ValueError) as error:
        reason = type(error).__name__
    raise EmotoneError(f"Cannot reach {platform.title()} ({reason}). Check the network, proxy and {platform}.api_url.")
