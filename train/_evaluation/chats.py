"""Long chats as served, in which a blank, cut-off or repeated reply would show."""

from collections.abc import Sequence
from itertools import cycle, islice

from emotone.train._corpora.empathetic import Conversation
from emotone.train._evaluation import wording
from emotone.train._evaluation.estimates import share
from emotone.train._evaluation.sizes import Sizes
from emotone.train._evaluation.subject import Findings, Subject, converse


async def measure_chats(subject: Subject, shuffled: Sequence[Conversation], sizes: Sizes) -> Findings:
    """The user says the speakers' lines of one test conversation after another, whatever the bot answers."""
    if not sizes.chats:
        return Findings()
    lines = cycle(line for conversation in shuffled for line in conversation.utterances[::2])
    scripts = [list(islice(lines, sizes.chat_turns)) for _ in range(sizes.chats)]
    answers = await converse("Long chats", subject.served, scripts)
    row = {
        "blank": share(not wording.words(answer.text) for answer in answers),
        "cut_off": share(wording.is_cut_off(answer.text) for answer in answers),
        "repeats": share(wording.repeats(answer.text, answer.context) for answer in answers),
        "fallback": share(answer.source == "fallback" for answer in answers),
        "guard": share(answer.source == "guard" for answer in answers),
    }
    return Findings({"chats": {"served": row}}, {"chats": answers})
