"""How much an evaluation samples. Every size follows from the number of contexts."""

import math
from dataclasses import dataclass

SEED = 0
FULL_CONTEXTS = 500
QUICK_CONTEXTS = 12


@dataclass(frozen=True)
class Sizes:
    contexts: int
    """Conversations of the corpus's test split."""
    latent_draws: int
    intensities: tuple[int, ...]
    """Those at which the paper's protocol is run."""
    steered_per_target: int
    written_per_emotion: int
    dial_messages: int
    chats: int
    chat_turns: int
    judge_training_per_emotion: int
    judge_test_per_emotion: int

    @classmethod
    def of(cls, contexts: int | None, *, quick: bool) -> "Sizes":
        contexts = contexts or (QUICK_CONTEXTS if quick else FULL_CONTEXTS)

        def scaled(full_size: int) -> int:
            return math.ceil(full_size * contexts / FULL_CONTEXTS)

        return cls(
            contexts=contexts,
            latent_draws=2 if quick else 8,
            intensities=(2, 3) if quick else (2, 3, 5),
            steered_per_target=scaled(30),
            written_per_emotion=2 if quick else 20,
            dial_messages=0 if quick else scaled(96),
            chats=0 if quick else scaled(10),
            chat_turns=30,
            judge_training_per_emotion=30 if quick else 125,
            judge_test_per_emotion=3 if quick else 20,
        )
