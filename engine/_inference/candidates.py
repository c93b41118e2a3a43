"""Turns a decoded draft into a candidate, whole and without its last sentence."""

from dataclasses import replace

from emotone.engine._inference.job import Candidate, Draft
from emotone.engine._inference.probes import Probes
from emotone.engine._inference.prompt import PromptFormat

_FEWEST_TOKENS_LEFT = 8


def as_candidate(draft: Draft, prompts: PromptFormat, probes: Probes | None) -> Candidate:
    def text_of(length: int) -> str:
        return " ".join(prompts.decode(draft.tokens[:length]).split())

    def start(length: int, *, finished: bool) -> Candidate:
        verdict = probes.judge(draft.states[:length]) if probes and draft.states else None
        return Candidate(text_of(length), sum(draft.log_probabilities[:length]), finished, verdict=verdict)

    whole = start(len(draft.tokens), finished=draft.finished)
    for length in reversed(range(_FEWEST_TOKENS_LEFT, len(draft.tokens))):
        if (text := text_of(length)).endswith((".", "!", "?")) and whole.text.startswith(f"{text} "):
            return replace(whole, shortened=start(length, finished=True))
    return whole
