"""An owner's dialogues, from CSV or JSONL. docs/your-voice.md gives both formats."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ValidationError
from pydantic_core import from_json

from emotone.engine._errors import TrainingError
from emotone.train._corpora.own_table import RowError, exchange_of, read_table
from emotone.train._corpora.voice import Chat

_MOST_MEGABYTES = 20
_LINE_END = re.compile(r"\r\n?|\n")
_ROLES = {"human": "user", "bot": "assistant", "model": "assistant", "gpt": "assistant", "developer": "system"}
_GIVE = "Give --data a CSV or JSONL file of your dialogues."
_SAVE_AGAIN = 'Save it again as UTF-8: in Excel, as "CSV UTF-8".'
_NOT_AN_OBJECT = 'this is not a JSON object. Put one {"messages": [...]} on each line, with no outer list.'
_OTHER_KINDS = {
    b"PK\x03\x04": "is a workbook or an archive, not text",
    b"\xd0\xcf\x11\xe0": "is a workbook, not text",
    b"\xff\xfe": "is saved as UTF-16",
    b"\xfe\xff": "is saved as UTF-16",
}


def read_dialogues(path: Path | None) -> list[Chat]:
    """A reply without an emotion is under the label `UNLABELLED`."""
    if path is None:
        raise TrainingError(f"The voice recipe needs dialogues. {_GIVE}")
    text = _read(path)
    is_json = path.suffix.lower() in (".jsonl", ".json", ".ndjson") or text.lstrip().startswith("{")
    try:
        chats = list(_read_lines(text) if is_json else read_table(text))
    except RowError as error:
        raise TrainingError(f"{path}, line {error.line}: {error}") from None
    if not chats:
        raise TrainingError(f"{path} holds no dialogues. {_GIVE}")
    return chats


def fingerprint(chats: Sequence[Chat]) -> str:
    return hashlib.sha256("".join(chat.model_dump_json() for chat in chats).encode()).hexdigest()


def _read(path: Path) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(_MOST_MEGABYTES * 2**20 + 1)
    except OSError as error:
        raise TrainingError(f"Could not read {path}: {error.strerror}. {_GIVE}") from None
    if len(content) > _MOST_MEGABYTES * 2**20:
        raise TrainingError(f"{path} is over {_MOST_MEGABYTES} MB. Keep its best dialogues: a few hundred will do.")
    try:
        if b"\0" not in content:
            return content.decode("utf-8-sig")
        cause = "is binary, or saved as UTF-16"
    except UnicodeDecodeError as error:
        line = len(error.object[: error.start + 1].splitlines())
        cause = f"is not UTF-8 on line {line}: it may be saved as Windows-1252, like Excel's plain CSV"
    cause = next((kind for mark, kind in _OTHER_KINDS.items() if content.startswith(mark)), cause)
    raise TrainingError(f"{path} {cause}. {_SAVE_AGAIN}")


def _lower_keys(value: Any) -> Any:
    return {key.strip().lower(): entry for key, entry in value.items()} if isinstance(value, dict) else value


def _role(name: Any) -> str:
    role = str(name).strip().lower()
    return _ROLES.get(role, role)


def _text_of_parts(content: Any) -> Any:
    is_parts = isinstance(content, list) and all(isinstance(part, dict) and "text" in part for part in content)
    return " ".join(str(part["text"]) for part in content) if is_parts else content


class _Message(BaseModel):
    role: Annotated[Literal["system", "user", "assistant"], BeforeValidator(_role)]
    content: Annotated[str, BeforeValidator(_text_of_parts)]
    emotion: str | None = None


class _Messages(BaseModel):
    messages: list[Annotated[_Message, BeforeValidator(_lower_keys)]]
    emotion: str | None = None

    def chat(self, line: int) -> Chat:
        """Messages in a row from one side are one turn. A greeting before the user's first has nothing to answer."""
        exchanges, message = [], None
        for role, group in groupby((each for each in self.messages if each.role != "system"), lambda each: each.role):
            turn = list(group)
            text = " ".join(each.content for each in turn)
            if role == "user":
                message = text
            elif message is not None:
                emotion = next((each.emotion for each in turn if each.emotion), self.emotion)
                exchanges.append(exchange_of(line, message, text, emotion))
        if not exchanges:
            raise RowError(line, "no assistant's message follows a user's. Add one, or delete the line.")
        return Chat(exchanges=exchanges)


class _Row(BaseModel):
    message: str
    reply: str
    emotion: str | None = None


def _read_lines(text: str) -> Iterator[Chat]:
    for number, line in enumerate(_LINE_END.split(text), 1):
        if not (line := line.strip().lstrip("\ufeff")):  # Files that were joined keep their marks.
            continue
        if line.startswith("["):
            raise RowError(number, _NOT_AN_OBJECT)
        try:
            yield _chat(number, _lower_keys(from_json(line)))
        except ValidationError as error:
            fault = error.errors()[0]
            key = ".".join(str(part)[:30] for part in fault["loc"])
            raise RowError(number, f"{key}: {fault['msg'].removeprefix('Value error, ').rstrip('.')}.") from None
        except ValueError as error:
            cause = str(error).replace("line 1 ", "")
            raise RowError(number, f"this is not JSON ({cause}). Put each dialogue whole on one line.") from None


def _chat(line: int, keys: Any) -> Chat:
    if not isinstance(keys, dict):
        raise RowError(line, _NOT_AN_OBJECT)
    if "messages" in keys:
        return _Messages.model_validate(keys).chat(line)
    if keys.keys() & {"exchanges", "replies"}:
        return Chat.model_validate(keys)
    if keys.keys() & {"message", "reply"}:
        row = _Row.model_validate(keys)
        return Chat(exchanges=[exchange_of(line, row.message, row.reply, row.emotion)])
    raise RowError(line, 'it has no "messages". Give a list of {"role": ..., "content": ...} under that key.')
