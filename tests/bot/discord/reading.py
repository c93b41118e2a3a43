from tests.support.discord_payloads import BOT

MENTION = f"<@{BOT}>"


def said(message):
    """Without its footnote."""
    return message["content"].partition("\n\n")[0]


def problems(caplog):
    return [record.getMessage() for record in caplog.records if record.levelname in ("ERROR", "CRITICAL")]
