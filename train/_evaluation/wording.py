"""What replies show in their words alone. Letter case never counts, since some models write in lower case."""

import re
from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher

from sacrebleu import BLEU

from emotone.engine._emotions import EMOTIONS, SYNONYMS
from emotone.engine._respond.phrases import any_of
from emotone.train._evaluation.phrasing import CHEERS

SORRY_TO_HEAR = any_of("sorry to hear")
STOCK = any_of(
    "(?:sorry|glad|good|great|happy|nice) to hear",
    "sorry (?:for your loss|about that|that happened|you have to deal with)",
    "I know (?:how (?:you|that) feels?|what you mean|the feeling)",
    "(?:that's|that is) (?:too bad|good to know|a tough situation)",
    r"^(?:oh,? |wow,? )?that(?:'s| is| sounds) (?:so |really |very )?\w+(?=\W*$)",
)
_EMOTION_WORDS = any_of(
    *EMOTIONS,
    *SYNONYMS,
    "(?:amaz|anger|annoy|anticipat|anxi|apprehens|asham|confiden|content(?:ed|ment)|devastat|disappoint|disgust"
    "|embarrass|envie|excit|faith|fear|fright|frustrat|furi|grateful|gratitude|guilt|happi|heartbreak|hope|hoping"
    "|horrif|impress|infuriat|irritat|jealous|joy|lonel|loyal|nostalg|outrag|prepar|proud|sadden|sadly|scar[eiy]"
    "|sentiment|shame|shock|surpris|terrif[yi](?!c)|terror|thank|thrill|trust|worr[iy])[a-z]*",
    "cares?|fury",
)
_WORD = re.compile(r"\w+(?:'\w+)*")
_ENDS_A_SENTENCE = re.compile(r"[.!?\N{HORIZONTAL ELLIPSIS}]\W*$")
_LOOP_WORDS = 4
_SAME_WORDS = 0.8


def words(text: str) -> list[str]:
    return _WORD.findall(text.lower().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'"))


def distinct(texts: Iterable[str], length: int) -> float:
    """Distinct-n (Li and others, 2016): the share of all the texts' n-grams that are different."""
    grams = [gram for text in texts for gram in _grams(words(text), length)]
    return len(set(grams)) / max(1, len(grams))


def unique(texts: Sequence[str]) -> float:
    """The number of different texts, as a share of all."""
    return len({tuple(words(text)) for text in texts}) / len(texts)


def bleu(pairs: Sequence[tuple[str, str]]) -> float:
    """Corpus BLEU-4 of each reply against one reference, from 0 to 100."""
    replies, references = zip(*pairs, strict=True)
    return float(BLEU(lowercase=True, force=True).corpus_score(replies, [references]).score)


def masked(text: str) -> str:
    """Without the words that name an emotion."""
    return " ".join(_EMOTION_WORDS.sub(" ", text).split())


def repeats(text: str, earlier: Iterable[str]) -> bool:
    """Whether it loops, or nearly copies an earlier turn. This is not the ranker's test, so it can catch the ranker."""
    said = words(text)
    grams = _grams(said, _LOOP_WORDS)
    return len(set(grams)) < len(grams) or any(
        said and SequenceMatcher(None, said, words(turn)).ratio() >= _SAME_WORDS for turn in earlier
    )


def cheers(text: str) -> bool:
    return bool(CHEERS.search(text))


def is_cut_off(text: str) -> bool:
    return bool(words(text)) and not _ENDS_A_SENTENCE.search(text)


def _grams(said: Sequence[str], length: int) -> list[tuple[str, ...]]:
    return [tuple(said[start : start + length]) for start in range(len(said) - length + 1)]
