"""The people and places of the loopback Discord, in the form that its API gives them."""

from itertools import count

_snowflakes = map(str, count(10**17))  # discord.py takes no shorter id for a mention.


def _ids(number):
    return [next(_snowflakes) for _ in range(number)]


TOKEN = "loopback.discord.secret"
BOT, ADA, BOB, MODERATOR, ADMIN, OTHER_BOT = _ids(6)
SERVER, FOREIGN_SERVER = _ids(2)
BOB_ROLE, BOT_ROLE, MODERATOR_ROLE, ADMIN_ROLE = _ids(4)
GENERAL, RANDOM, THREAD = _ids(3)
UNSEEN_THREAD = next(_snowflakes)
"""Under GENERAL like THREAD, but never announced on the gateway."""
FOREIGN_CHANNEL, GROUP_DM, FRIENDS_DM = _ids(3)
"""Places that the bot is not in, reached by a user install. Ada owns the group."""
USER_INSTALL_PLACES = (FOREIGN_CHANNEL, GROUP_DM, FRIENDS_DM)
READ_ONLY, HIDDEN = _ids(2)
"""Nobody may write in the first, or see the second."""
EPHEMERAL, LOADING = 1 << 6, 1 << 7

_NAMES = {BOT: "Emotone", ADA: "Ada", BOB: "Bob", MODERATOR: "Mo", ADMIN: "Adi", OTHER_BOT: "Other"}
_ROLES = {BOB: BOB_ROLE, BOT: BOT_ROLE, MODERATOR: MODERATOR_ROLE, ADMIN: ADMIN_ROLE}
_VIEW, _SEND, _SEND_IN_THREADS = 1 << 10, 1 << 11, 1 << 38
_PERMISSIONS = {SERVER: _VIEW | _SEND | _SEND_IN_THREADS, MODERATOR_ROLE: 1 << 13, ADMIN_ROLE: 1 << 5}
_TIME = "2026-01-01T00:00:00+00:00"


def dm(user_id):
    """The channel between a user and the bot."""
    return f"9{user_id[1:]}"


def is_dm(channel_id):
    return channel_id.startswith("9")


def server_of(channel_id):
    if channel_id in (GENERAL, RANDOM, THREAD, UNSEEN_THREAD, READ_ONLY, HIDDEN):
        return SERVER
    return FOREIGN_SERVER if channel_id == FOREIGN_CHANNEL else None


def user(user_id):
    name = _NAMES.get(user_id, "Someone")
    return {"id": user_id, "username": name, "discriminator": "0", "avatar": None, "bot": user_id in (BOT, OTHER_BOT)}


def member(user_id):
    return {"user": user(user_id), "roles": [_ROLES[user_id]] if user_id in _ROLES else [], "flags": 0}


def application(user_installs):
    return {
        **{"id": BOT, "name": "Emotone", "description": "", "icon": None, "owner": user(ADMIN), "verify_key": ""},
        **{"bot_public": True, "bot_require_code_grant": False, "flags": 0},
        "integration_types_config": {"0": {}, "1": {}} if user_installs else {"0": {}},
    }


def channel(channel_id):
    if channel_id == GROUP_DM:
        return {"id": channel_id, "type": 3, "owner_id": ADA}
    if not (server_id := server_of(channel_id)):
        return {"id": channel_id, "type": 1, "recipients": [user(f"1{channel_id[1:]}" if is_dm(channel_id) else BOB)]}
    text = {"id": channel_id, "type": 0, "guild_id": server_id, "name": "lounge", "position": 0}
    if channel_id not in (THREAD, UNSEEN_THREAD):
        denied = {READ_ONLY: _SEND, HIDDEN: _VIEW}.get(channel_id, 0)
        return text | {"permission_overwrites": [{"id": SERVER, "type": 0, "allow": "0", "deny": str(denied)}]}
    metadata = {"archived": False, "auto_archive_duration": 60, "archive_timestamp": _TIME}
    counts = {"message_count": 0, "member_count": 1}
    return {**text, **counts, "type": 11, "parent_id": GENERAL, "owner_id": ADA, "thread_metadata": metadata}


def guild():
    roles = [
        {"id": role, "name": f"role{role}", "permissions": str(_PERMISSIONS.get(role, 0))}
        | ({"managed": True, "tags": {"bot_id": BOT}} if role == BOT_ROLE else {})
        for role in (SERVER, *_ROLES.values())
    ]
    places = {"channels": list(map(channel, (GENERAL, RANDOM, READ_ONLY, HIDDEN))), "threads": [channel(THREAD)]}
    return {"id": SERVER, "name": "Server", "unavailable": False, "roles": roles, "members": [member(BOT)], **places}


def message(message_id, author_id, channel_id):
    lists = {name: [] for name in ("mentions", "mention_roles", "attachments", "components")}
    return {
        **{"id": message_id, "channel_id": channel_id, "author": user(author_id), "timestamp": _TIME},
        **{"type": 0, "flags": 0, "content": "", **lists},
        **({"guild_id": SERVER, "member": member(author_id)} if server_of(channel_id) == SERVER else {}),
    }


def interaction(interaction_id, kind, data, user_id, channel_id):
    if server_id := server_of(channel_id):
        permissions = str(_PERMISSIONS.get(_ROLES.get(user_id), 0))
        where = {"context": 0, "guild_id": server_id, "member": {**member(user_id), "permissions": permissions}}
    else:
        where = {"context": 1 if is_dm(channel_id) else 2, "user": user(user_id)}
    return {
        **{"id": interaction_id, "type": kind, "data": data, "channel": channel(channel_id), **where},
        **{"application_id": BOT, "token": f"secret{interaction_id}", "version": 1, "attachment_size_limit": 10 << 20},
    }
