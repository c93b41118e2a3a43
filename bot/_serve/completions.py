"""OpenAI's chat completions format: a request's messages become a Transcript, and a Reply becomes its answer."""

import json
import math
import re
import time
from dataclasses import dataclass, field
from typing import Any, Literal
from uuid import uuid4

from pydantic import BaseModel, ValidationError

from emotone.engine import LABELS, EmotionError, Persona, Reply, Target, Transcript, Turn, notices, without_surrogates

MODEL = "emotone"
MODELS = (MODEL, *(f"{MODEL}:{label}" for label in LABELS))
MOST_MESSAGES = 20_000

_SPEAKER = re.compile(r"<@(\d{1,20})>: ?")
"""llmcord starts each user's message with their Discord id."""
_SEEDS = 2**32


class ApiError(Exception):
    """A request that gets no completion. The openai client tries a 429 or a 5xx again."""

    def __init__(
        self, status: int, code: str, message: str, param: str | None = None, retry_after: float | None = None
    ) -> None:
        super().__init__(message)
        self.status = status
        self.headers = {"Retry-After": str(math.ceil(retry_after))} if retry_after else {}
        kind = "server_error" if status >= 500 else "rate_limit_error" if status == 429 else "invalid_request_error"
        self.body = {"error": {"message": message, "type": kind, "param": param, "code": code}}


class _Part(BaseModel):
    text: str | None = None


class _ChatMessage(BaseModel):
    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: str | list[_Part] | None = None

    @property
    def text(self) -> str:
        """Pictures and recordings are passed over."""
        texts = [part.text for part in self.content] if isinstance(self.content, list) else [self.content]
        return without_surrogates("\n".join(filter(None, texts))).strip()


class _Format(BaseModel):
    type: Literal["text"]


class _Body(BaseModel):
    """Front ends send many more fields, such as a temperature. Those that Emotone has no use for are ignored."""

    model: str
    messages: list[_ChatMessage]
    stream: bool | None = None
    seed: int | None = None
    user: str | int | None = None
    safety_identifier: str | None = None
    n: Literal[1] | None = None
    response_format: _Format | None = None


@dataclass(frozen=True)
class CompletionRequest:
    model: str
    emotion: str | None
    transcript: Transcript
    user: str | None = field(repr=False)
    """Who wrote the message, if the front end says."""
    stream: bool
    persona_cut: bool

    @property
    def is_housekeeping(self) -> bool:
        """Open WebUI asks for a chat's title, tags and follow-ups, in JSON. It does without them if they are absent."""
        message = self.transcript.message
        return not self.transcript.history and message.startswith("### Task:") and "<chat_history>" in message

    def completion(self, reply: Reply) -> dict[str, Any]:
        message = {"role": "assistant", "content": _content(reply)}
        return self._frame("chat.completion", reply) | _choice("stop", message=message)

    def event_stream(self, reply: Reply) -> str:
        """The text comes in one chunk, as the best of several candidates is known only once all are written."""
        frame = self._frame("chat.completion.chunk", reply)
        choices = [_choice(None, delta={"role": "assistant", "content": _content(reply)}), _choice("stop", delta={})]
        return "".join(f"data: {data}\n\n" for data in (*(json.dumps(frame | each) for each in choices), "[DONE]"))

    def _frame(self, name: str, reply: Reply) -> dict[str, Any]:
        reading = {each: getattr(reply, each) for each in ("kind", "care", "user_emotion", "reply_emotion", "act")}
        return {
            "id": f"chatcmpl-{uuid4().hex}",
            "object": name,
            "created": int(time.time()),
            "model": self.model,
            "emotone": reading | {"persona_cut": self.persona_cut},
        }


def read_request(data: bytes, message_characters: int) -> CompletionRequest:
    body = _parse(data)
    emotion = emotion_of(body.model)
    spoken = [each for each in body.messages if each.role in ("user", "assistant")]
    newest = max((at for at, each in enumerate(spoken) if each.role == "user"), default=None)
    if newest is None:
        raise ApiError(
            400, "invalid_value", "There is nothing to answer. Add a message with the role user.", "messages"
        )
    history = [turn for each in spoken[:newest] if (turn := _turn(each)).text]
    message = _turn(spoken[newest]).text
    # Messages that have had no answer yet share this one, as far as they fit.
    while history and history[-1].role == "user" and len(history[-1].text) + len(message) < message_characters:
        message = f"{history.pop().text}\n{message}".strip()
    card = "\n".join(text for each in body.messages if each.role in ("system", "developer") and (text := each.text))
    persona = Persona.opening_of(card)
    rejected = tuple(each.text[:message_characters] for each in spoken[newest + 1 :][-1:])
    transcript = Transcript(history, message, persona, rejected, None if body.seed is None else body.seed % _SEEDS)
    speaker = _SPEAKER.match(spoken[newest].text)
    user = body.safety_identifier or body.user or (speaker and speaker[1])
    return CompletionRequest(
        body.model, emotion, transcript, str(user) if user else None, bool(body.stream), persona != card
    )


def emotion_of(model: str) -> str | None:
    """What follows the colon of `emotone:proud`. Without it, the model picks."""
    name, colon, emotion = model.partition(":")
    try:
        if name.strip().casefold() != MODEL:
            raise EmotionError(f"The models here are {MODEL}, and {MODEL}:EMOTION, such as {MODEL}:proud.")
        if colon and emotion != "auto":
            Target.parse(emotion)
            return emotion
    except EmotionError as error:
        raise ApiError(404, "model_not_found", str(error), "model") from None
    return None


def describe_model(name: str) -> dict[str, Any]:
    return {"id": name, "object": "model", "created": 0, "owned_by": MODEL}


def raise_if_refused(reply: Reply, message_characters: int) -> None:
    """A guard's notice and a care answer are for the user to read, so they count as completions."""
    if reply.retry_after is not None:
        status = (503, "overloaded") if reply.kind == "error" else (429, "rate_limit_exceeded")
        raise ApiError(*status, reply.text, retry_after=reply.retry_after)
    statuses = {
        notices.EMPTY.text: (400, "invalid_value"),
        notices.too_long(message_characters).text: (400, "context_length_exceeded"),
        notices.STOPPING.text: (503, "shutting_down"),
        notices.TOO_SLOW.text: (504, "timeout"),
    }
    if reply.kind == "error":
        raise ApiError(*statuses.get(reply.text, (500, "server_error")), reply.text)


def _parse(data: bytes) -> _Body:
    try:
        # Not pydantic's own parser, which refuses the half of an emoji that JavaScript leaves when it cuts a string.
        fields = json.loads(data)
    except (ValueError, RecursionError):
        fields = None
    if not isinstance(fields, dict):
        raise ApiError(400, "invalid_json", "The body must be a JSON object, with a model and messages.")
    if isinstance(messages := fields.get("messages"), list) and len(messages) > MOST_MESSAGES:
        raise ApiError(400, "context_length_exceeded", f"Send at most {MOST_MESSAGES:,} messages.", "messages")
    try:
        return _Body.model_validate(fields)
    except ValidationError as error:
        problem = error.errors()[0]
    param = ".".join(map(str, problem["loc"][:3]))
    raise ApiError(400, "invalid_value", f"{param}: {problem['msg']}.", param)


def _turn(message: _ChatMessage) -> Turn:
    text = message.text
    if message.role == "assistant":
        return Turn("bot", text)
    return Turn("user", text[speaker.end() :] if (speaker := _SPEAKER.match(text)) else text)


def _content(reply: Reply) -> str:
    return "\n\n".join(filter(None, (reply.text, reply.reminder)))


def _choice(finish_reason: str | None, **content: object) -> dict[str, Any]:
    return {"choices": [{"index": 0, **content, "finish_reason": finish_reason}]}
