"""What the Engine says."""

from dataclasses import dataclass, field
from typing import Literal

Kind = Literal["reply", "notice", "crisis", "error"]


@dataclass(frozen=True)
class Reply:
    kind: Kind
    """Only a `reply` comes from the model, and only a `reply` enters the history."""
    text: str = field(repr=False)
    user_emotion: str | None = field(default=None, repr=False)
    reply_emotion: str | None = field(default=None, repr=False)
    act: str | None = None
    quiet: bool = False
    """Best left unsent: it has been said already, or the bot may not talk here."""
    private_text: str | None = field(default=None, repr=False)
    """Crisis resources for the user's eyes alone. A crisis answer without it is for their eyes alone as a whole."""
    first_use: str | None = None
    """What a new user must be told, to be shown beside this reply."""
    tagged: bool = False
    """The place's admins want `reply_emotion` shown."""
    replaces: bool = False
    """It takes the place of the last reply."""
