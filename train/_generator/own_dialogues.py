"""An owner's dialogues, from CSV or JSONL. docs/your-voice.md gives both formats."""

import hashlib
import json
import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ValidationError
from pydantic_core import from_json

from emotone.engine._errors import TrainingError
from emotone.train._corpora.voice import Chat
from emotone.train._generator.own_table import exchange_of, find_column, find_columns, names_an_exchange, read_table
from emotone.train._table import RowError, column_name, opened

_LINE_END = re.compile(r"\r\n?|\n")
_BETWEEN_OBJECTS = re.compile(r"[\s\ufeff,\[\]]*")
"""Line ends, the brackets and commas of one outer list, and the marks of files that were joined."""
_ROLES = {"human": "user", "bot": "assistant", "model": "assistant", "gpt": "assistant", "developer": "system"}
_GIVE = "Give --data a CSV or JSONL file of your dialogues: a few hundred will do."
_NOT_AN_OBJECT = 'this is not a JSON object. Put one {"messages": [...]} on each line.'


def read_dialogues(path: Path | None) -> list[Chat]:
    """A reply without an emotion is under the label `UNLABELLED`."""
    if path is None:
        raise TrainingError(f"The voice recipe needs dialogues. {_GIVE}")
    with opened(path, _GIVE) as text:
        # The file may have any name, such as the mine.jsonl.txt that Notepad saves.
        is_json = path.suffix.lower() in (".jsonl", ".json", ".ndjson") or text.lstrip("[ \t\r\n").startswith("{")
        chats = list(_read_json(text) if is_json else read_table(text))
    if not chats:
        raise TrainingError(f"{path} holds no dialogues. {_GIVE}")
    return chats


def fingerprint(chats: Sequence[Chat]) -> str:
    return hashlib.sha256("".join(chat.model_dump_json() for chat in chats).encode()).hexdigest()


def _lower_keys(value: Any) -> Any:
    return {key.strip().lower(): entry for key, entry in value.items()} if isinstance(value, dict) else value


def _with_its_emotion(line: int, value: Any) -> Any:
    """An object whose label, under whichever name a table's column could have, is now under `emotion`."""
    if not isinstance(value, dict):
        return value
    place = find_column(line, [column_name(key) for key in value], "emotion")
    return _lower_keys(value) | ({} if place is None else {"emotion": list(value.values())[place]})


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
    messages: list[_Message]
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


def _read_json(text: str) -> Iterator[Chat]:
    """One object a line, or a list of them, however it is laid out."""
    decoder, number, start, end = json.JSONDecoder(), 1, 0, 0
    while (gap := _BETWEEN_OBJECTS.match(text, end)) and gap.end() < len(text):
        number, start = number + len(_LINE_END.findall(text, start, gap.end())), gap.end()
        try:
            _, end = decoder.raw_decode(text, start)
            # Read again by pydantic, which refuses half of a surrogate pair.
            yield _chat(number, _lower_keys(from_json(text[start:end])))
        except ValidationError as error:
            fault = error.errors()[0]
            key = ".".join(str(part)[:30] for part in fault["loc"])
            raise RowError(number, f"{key}: {fault['msg'].removeprefix('Value error, ').rstrip('.')}.") from None
        except (ValueError, RecursionError) as error:
            cause = error.msg if isinstance(error, json.JSONDecodeError) else "it is damaged, or nested too deeply"
            remedy = "Check the quotes, commas and brackets of the dialogue that starts there."
            raise RowError(number, f"this is not JSON ({cause}). {remedy}") from None


def _chat(line: int, keys: Any) -> Chat:
    if not isinstance(keys, dict):
        raise RowError(line, _NOT_AN_OBJECT)
    if "messages" in keys:
        if isinstance(keys["messages"], list):
            keys["messages"] = [_with_its_emotion(line, message) for message in keys["messages"]]
        return _Messages.model_validate(_with_its_emotion(line, keys)).chat(line)
    if keys.keys() & {"exchanges", "replies"}:
        return Chat.model_validate(keys)
    names, values = [column_name(key) for key in keys], list(keys.values())
    if names_an_exchange(set(names)):
        row = _Row.model_validate({column: values[place] for column, place in find_columns(line, names).items()})
        return Chat(exchanges=[exchange_of(line, row.message, row.reply, row.emotion)])
    raise RowError(line, 'it has no "messages", a list of {"role": ..., "content": ...}, nor "message" and "reply".')
