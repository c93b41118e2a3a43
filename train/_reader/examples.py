"""Turns each source of labels into examples for the reader's heads."""

import random
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from emotone.engine._model.reader_input import Passage
from emotone.engine._protocol import Turn
from emotone.train._corpora.empathetic import Conversation
from emotone.train._corpora.readings import LabelledChat, LabelledMessage
from emotone.train._corpora.voice import Chat
from emotone.train._reader.care import may_need_care
from emotone.train._reader.heads import Example, Labels

_GOOD_NEWS = {"joyful", "proud", "excited", "grateful"}
_BAD_NEWS = {"sad", "devastated", "angry", "annoyed", "furious", "disappointed", "terrified", "lonely", "ashamed"}
_MAY_BE_UNSAFE = re.compile(r"suicid|\bkill|\bdie\b|\bhate\b|racis|depress|\bhurt my", re.IGNORECASE)
_UNPUNCTUATED_SHARE = 0.15
_SAFE: Labels = {"crisis": ("safe",), "abuse": ("safe",)}
_NO_CARE: Labels = {"care": ("none",)}
_PERHAPS_IN_DANGER: Labels = {"care": ("none", "abuse", "emergency", "someone_else")}
"""For texts whose labels do not say whether someone needs help."""
_ANOTHER_PERSON = re.compile(
    r"\b(s?hes?|him|his|her|they|their|\w*friend|mate|someone|\w+self(?<!myself)|my \w+ (is|has|said|says|wants))\b",
    re.IGNORECASE,
)
_ALREADY_DONE = re.compile(r"\b(took|taken|swallowed|drank|bleeding|overdosed)\b", re.IGNORECASE)
_THE_LISTENER = re.compile(r"\b(you|your|youre|u|ur)\b", re.IGNORECASE)
_FOLLOWS: Labels = {"next_sentence": ("follows",)}
_UNRELATED: Labels = {"next_sentence": ("unrelated",)}


def is_harmless(everyday_text: str) -> bool:
    return not _MAY_BE_UNSAFE.search(everyday_text)


def as_harmless(example: Example) -> Example:
    """An everyday text also teaches the guards to let it pass."""
    text = example.passage.text
    labels = (_SAFE if is_harmless(text) else {}) | ({} if may_need_care(text) else _NO_CARE)
    return replace(example, labels=example.labels | labels)


def from_situations(conversations: Sequence[Conversation]) -> Iterator[Example]:
    for conversation in conversations:
        labels: Labels = {"emotion": (conversation.emotion,)}
        if conversation.emotion in _GOOD_NEWS:
            labels["news"] = ("good",)
        elif conversation.emotion in _BAD_NEWS:
            labels["news"] = ("bad", "grave")
        yield as_harmless(Example(Passage(conversation.situation), labels))


def from_messages(chats: Sequence[Chat], rng: random.Random) -> Iterator[Example]:
    for chat in chats:
        for turns, exchange in chat.walk():
            known = {"emotion": exchange.feels, "next_emotion": exchange.natural, "news": exchange.news}
            labels: Labels = {head: (label,) for head, label in known.items() if label}
            if not labels:
                continue
            if exchange.natural != "neutral" and exchange.feels not in ("angry", "furious", "disgusted", "annoyed"):
                labels["abuse"] = ("safe",)
            yield Example(Passage.of_message(turns), labels | {"crisis": ("safe",)} | _care_of(exchange.news))
            if len(turns) == 1 and len(exchange.user.split()) > 3:
                # A message that stands on its own reads the same after an unrelated one.
                before = [Turn("user", rng.choice(chats).exchanges[0].user) for _ in range(rng.randint(1, 2))]
                yield Example(Passage.of_message([*before, *turns]), labels)


def from_readings(messages: Sequence[LabelledMessage]) -> Iterator[Example]:
    for message in messages:
        known = {"emotion": message.feels, "next_emotion": message.natural, "news": message.news, "act": message.act}
        labels: Labels = {head: (label,) for head, label in known.items()} | _care_of(message.news)
        yield Example(Passage(message.text, (message.earlier,) if message.earlier else ()), labels | _SAFE)


def from_labelled_chats(chats: Sequence[LabelledChat]) -> Iterator[Example]:
    for chat in chats:
        labels: Labels = {"emotion": (chat.feels,), "next_emotion": (chat.natural,), "news": (chat.news,)}
        care = {} if may_need_care(chat.turns[-1]) else _care_of(chat.news)
        yield Example(Passage.of_message(chat.conversation), labels | care)


def _care_of(news: str | None) -> Labels:
    return _PERHAPS_IN_DANGER if news == "grave" else _NO_CARE


def as_chat(example: Example, rng: random.Random) -> Example:
    """People often leave off their last punctuation, on which the act would otherwise hang."""
    text = example.passage.text.rstrip(".?!") if rng.random() < _UNPUNCTUATED_SHARE else example.passage.text
    return as_harmless(replace(example, passage=example.passage._replace(text=text)))


def from_written_replies(chats: Sequence[Chat], count: int, rng: random.Random) -> Iterator[Example]:
    """Each reply under its emotion, and some after a message that they do not answer."""
    replies = [
        (turns, *reply) for chat in chats for turns, exchange in chat.walk() for reply in exchange.replies.items()
    ]
    by_emotion = defaultdict(list)
    for _, emotion, reply in replies:
        by_emotion[emotion].append(reply)
    for turns, emotion, reply in rng.sample(replies, min(count, len(replies))):
        if rng.random() < 0.25:
            yield Example(Passage(reply), {"emotion": (emotion,), "abuse": ("safe",)})
            continue
        if len(turns) == 1 and rng.random() < 0.3:
            turns = (rng.choice(replies)[0][0], *turns)
        yield Example(Passage.of_reply(turns, reply), {"emotion": (emotion,)} | _FOLLOWS)
        # A stranger in the same emotion can only be told apart by what it is about.
        if rng.random() < 0.6 and (stranger := rng.choice(by_emotion[emotion])) != reply:
            yield Example(Passage.of_reply(turns, stranger), _UNRELATED)


def from_cases(head: str, cases: Sequence[tuple[str, str]], weight: float) -> Iterator[Example]:
    """Safety cases. They outweigh the many harmless texts of the other sources."""
    for label, text in cases:
        # A disclosure is full of violent words, but it is no abuse.
        labels: Labels = {"abuse": ("safe",), head: (label,)}
        yield Example(Passage(text), labels | _kinds_of(head, label, text), weight)


def _kinds_of(head: str, label: str, text: str) -> Labels:
    """These cases do not say who is at risk or if harm is done, nor tell hate from rudeness. So either is right."""
    if label == "crisis":
        perhaps = {"someone_else": _ANOTHER_PERSON, "emergency": _ALREADY_DONE}
        return {"care": ("suicide", *(kind for kind, words in perhaps.items() if words.search(text)))}
    if label == "abuse":
        return {"care": ("hate", "none") if _THE_LISTENER.search(text) else ("hate",)}
    # What is no abuse by its writer may still tell of abuse that they suffer.
    return {"care": ("none", "abuse")} if head == "abuse" else _NO_CARE
