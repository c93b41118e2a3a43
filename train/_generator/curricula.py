"""What a generator learns from, and in which order: the written dialogues, the corpus alone, or an owner's file."""

import random
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, cycle
from typing import NamedTuple

from rich.console import Console
from rich.progress import track

from emotone.engine._emotions import EMOTIONS, LABELS
from emotone.engine._errors import TrainingError
from emotone.train._corpora import empathetic, voice
from emotone.train._corpora.voice import Chat, Exchange, count_replies
from emotone.train._generator.labelling import Labeller
from emotone.train._materials import Materials
from emotone.train._recipe import GeneratorRecipe, VoiceRecipe

_STITCHED_SHARE = 0.15
_LONGEST_STITCHED = 4
_OWN_HELD_OUT_SHARE = 0.05
_MOST_OWN_HELD_OUT = 12
_UNASKED_SHARE = 0.5
_LABELLED_AT_ONCE = 400


class Curriculum(NamedTuple):
    passes: Iterable[Iterable[Chat]]
    held_out: Iterable[Chat]


def written_dialogues(recipe: GeneratorRecipe) -> Curriculum:
    chats, held_out = voice.split(voice.read_chats(recipe.dialogues or voice.training_names()))
    if not chats or not held_out:
        raise TrainingError(
            "There are too few dialogues to hold some out for validation. Give at least 100, or use the voice recipe."
        )
    rng = random.Random(recipe.seed)
    random.Random(0).shuffle(held_out)
    return Curriculum([stitched(_shuffled(chats, rng), rng) for _ in range(recipe.epochs)], held_out)


def corpus_alone(recipe: GeneratorRecipe, materials: Materials) -> Curriculum:
    """The listeners' turns, after their history. They are labelled as the steps reach them, many at once."""
    train, valid = (empathetic.read_conversations(materials.corpora, split) for split in ("train", "valid"))
    labeller = Labeller(materials, EMOTIONS)

    def chats(conversations: Sequence[empathetic.Conversation], rng: random.Random, share: float) -> Iterator[Chat]:
        shuffled = map(empathetic.sound_utterances, rng.sample(conversations, len(conversations)))
        paired = [pairs for said in shuffled if (pairs := list(zip(said[::2], said[1::2], strict=False)))]
        for start in range(0, len(paired), _LABELLED_AT_ONCE):
            some = paired[start : start + _LABELLED_AT_ONCE]
            labels = iter(labeller.label([reply for pairs in some for _, reply in pairs], share))
            yield from (Chat(exchanges=[Exchange.of(*pair, next(labels)) for pair in pairs]) for pairs in some)

    rng = random.Random(recipe.seed)
    passes = (chats(train, rng, recipe.clearest_share) for _ in range(recipe.epochs))
    return Curriculum(passes, chats(valid, random.Random(0), 1))


def own_voice(recipe: VoiceRecipe, materials: Materials) -> Curriculum:
    """The owner's dialogues, among written ones that answer one message in several emotions, to keep the steering."""
    rng, own = random.Random(recipe.seed), materials.own_dialogues
    if any(voice.UNLABELLED in exchange.replies for chat in own for exchange in chat.exchanges):
        own = list(map(Labeller(materials, LABELS).complete, track(own, "Labelling", console=Console(stderr=True))))
    own = _shuffled(own, rng)
    held = min(int(len(own) * _OWN_HELD_OUT_SHARE), _MOST_OWN_HELD_OUT)
    own_held_out, own = own[:held], own[held:]
    openings = [
        chat.model_copy(update={"exchanges": chat.exchanges[:1]}) for chat in voice.read_chats(recipe.dialogues)
    ]
    written, written_held_out = (_shuffled(part, rng) for part in voice.split(openings))
    if not (own_held_out or written_held_out):
        raise TrainingError("There are too few dialogues to hold some out for validation. Give at least 20.")

    size = count_replies(own)
    wanted = max(size, min(recipe.own_replies, recipe.epochs * size))
    lessons, replay, learnt, replayed = [], cycle(written), 0, 0
    # Interleaved, not shuffled together, so that a run which the minutes cut short has the same mix.
    for chat in chain.from_iterable(_shuffled(own, rng) for _ in range(recipe.epochs)):
        if learnt >= wanted:
            break
        lessons.append(_as_unasked(chat) if rng.random() < _UNASKED_SHARE else chat)
        learnt += count_replies([chat])
        while written and replayed < int(recipe.replay_share * (learnt + replayed)):
            lessons.append(next(replay))
            replayed += count_replies(lessons[-1:])
    return Curriculum([stitched(lessons, rng)], own_held_out + written_held_out)


def _as_unasked(chat: Chat) -> Chat:
    """Each exchange with a natural reply. Without one, a voice would be learnt only for when an emotion is chosen."""
    exchanges = [
        said.model_copy(update={"natural": said.natural or next(iter(said.replies))}) for said in chat.exchanges
    ]
    return chat.model_copy(update={"exchanges": exchanges})


def _shuffled(chats: Sequence[Chat], rng: random.Random) -> list[Chat]:
    return rng.sample(chats, len(chats))


def stitched(chats: Sequence[Chat], rng: random.Random) -> list[Chat]:
    """Joins some lone exchanges onto the chat before, since people change the subject without warning."""
    joined: list[Chat] = []
    for chat in chats:
        if (
            joined
            and len(joined[-1].exchanges) < _LONGEST_STITCHED
            and len(chat.exchanges) == 1
            and not any(each.persona or each.language for each in (chat, joined[-1]))
            and rng.random() < _STITCHED_SHARE
        ):
            *earlier, last = joined[-1].exchanges
            # The history's last reply is in any emotion, as it is when someone has set a target.
            last = last.model_copy(update={"continued": rng.choice(list(last.replies))})
            joined[-1] = Chat(exchanges=[*earlier, last, *chat.exchanges])
        else:
            joined.append(chat)
    return joined
