"""Discord's documented limits. Each check yields what a request gets wrong."""

import re


def check_message(body):
    if not 0 < len(body.get("content") or "") <= 2000:
        yield "content holds 1 to 2,000 characters"
    if len(body.get("nonce", "")) > 25:
        yield "a nonce holds 25 characters"
    rows = [row["components"] for row in body.get("components", [])]
    if len(rows) > 5 or any(len(row) > 5 for row in rows):
        yield "a message holds 5 rows of 5 components"
    ids = [component["custom_id"] for row in rows for component in row]
    if len(set(ids)) < len(ids) or any(len(custom_id) > 100 for custom_id in ids):
        yield "custom ids are unique, and hold 100 characters"
    for row in rows:
        for component in row:
            yield from check_choices(component.get("options", []))
            if len(component.get("placeholder", "")) > 150:
                yield "a placeholder holds 150 characters"


def check_choices(choices):
    if len(choices) > 25:
        yield "a list holds 25 choices"
    if any(not 0 < len(str(choice["value"])) <= 100 for choice in choices):
        yield "a choice holds 1 to 100 characters"
    if any(len(choice.get(key) or "") > 100 for choice in choices for key in ("name", "label", "description")):
        yield "a choice's texts hold 100 characters"


def check_commands(entries):
    """Commands, or the subcommands or options of one."""
    required = [entry.get("required", False) for entry in entries]
    if required != sorted(required, reverse=True):
        yield "required options come first"
    for entry in entries:
        if not re.fullmatch("[a-z0-9_-]{1,32}", entry["name"]) or not 0 < len(entry["description"]) <= 100:
            yield f"{entry['name']} needs a lower-case name of up to 32 characters and a description of up to 100"
        if len(entry.get("options", [])) > 25:
            yield "a command holds 25 options"
        yield from check_choices(entry.get("choices", []))
        yield from check_commands(entry.get("options", []))


def pings(body):
    """Whether Discord would notify anyone of a message."""
    allowed = body.get("allowed_mentions", {"parse": ["everyone"], "replied_user": True})
    mentions = re.search(r"<@|@everyone|@here", body["content"]) and any(map(allowed.get, ("parse", "users", "roles")))
    return bool(mentions or (body.get("message_reference") and allowed.get("replied_user")))
