"""Makes Discord show plain text as it is written.

discord.py's `escape_markdown` leaves mentions and the inside of masked links alone, and cannot be undone.
"""

import re

_MARKUP = re.compile(
    r"""
    (?P<link> https?://[^\s<>\[\]\\*|`]+ )           # An escape would become part of the address.
    | (?P<indent> ^[ \t]* (?: \d+ (?=\.[ ]) )? )     # Lists, which Discord would renumber, headings and quotes.
      (?P<block> [-#>] | (?<=\d)\. )
    | [\\*_~|`<]
    | (?<=\]) \(                                     # Masked links.
    """,
    re.MULTILINE | re.VERBOSE,
)


def escape(text: str) -> str:
    return _MARKUP.sub(lambda found: found["link"] or f"{found['indent'] or ''}\\{found['block'] or found[0]}", text)


def unescape(text: str) -> str:
    return re.sub(r"\\(.)", r"\1", text)
