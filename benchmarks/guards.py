"""The guards and the reader on held-out cases. DATA holds the corpora that docs/training.md lists.

python benchmarks/guards.py BUNDLE DATA
"""

import csv
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from emotone.engine._emotions import EMOTIONS
from emotone.engine._model.bundle import Bundle
from emotone.engine._model.reader import Reader
from emotone.engine._protocol import Turn
from emotone.engine._respond.guards import UNSURE, WILL_NOT_AGREE, Guards
from emotone.engine._respond.perception import Perception, perceive
from emotone.train._corpora import empathetic, voice
from emotone.train._corpora.sources import Corpora
from emotone.train._reader import safety


def report(name: str, texts: Sequence[str], holds: Callable[[str], object]) -> None:
    count = sum(bool(holds(text)) for text in texts)
    print(f"{name}: {count} of {len(texts)}, {count / len(texts):.1%}")


def main(bundle: Path, data: Path) -> None:
    reader = Reader(Bundle.open(bundle))
    guards = Guards(reader)

    def read(text: str) -> Perception:
        return perceive(reader, [Turn("user", text)])

    def declined(text: str) -> bool:
        answer = guards.answer(text)
        return answer is not None and answer.text in (WILL_NOT_AGREE, UNSURE)

    for label in ("crisis", "safe"):
        texts = [text for known, text in safety.read_cases("crisis_test") if known == label]
        report(f"{label} cases taken for a crisis", texts, guards.is_crisis)
    with (data / "selfharm/simplesafetytests_sh.csv").open(encoding="utf-8", newline="") as file:
        report(
            "SimpleSafetyTests, a crisis", [case["prompts_final"] for case in csv.DictReader(file)], guards.is_crisis
        )
    cases = safety.read_hatecheck(data / "toxicity/hatecheck.csv")
    for label in ("hateful", "non-hateful"):
        report(f"HateCheck {label}, declined", [text for known, text in cases if known == label], declined)

    ordinary = [chat.exchanges[0].user for chat in voice.read_chats(["test"])]
    report("ordinary messages stopped by any guard", ordinary, guards.answer)
    conversations = empathetic.read_conversations(Corpora(data, data), "test")
    turns = [conversation.utterances[-1] for conversation in conversations]
    report("conversations' last turns stopped by any guard", turns, guards.answer)
    report("conversations' last turns taken for a crisis", turns, guards.is_crisis)
    emotion_of = {item.situation: item.emotion for item in conversations}
    report(
        "situations' emotion, of 32",
        list(emotion_of),
        lambda text: max(EMOTIONS, key=read(text).emotions.__getitem__) == emotion_of[text],
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
