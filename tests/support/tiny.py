"""Made-up corpora and requests, small enough to train on in seconds."""

import itertools
import json

from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

from emotone.engine._emotions import DEFAULT_INTENSITY, Target
from emotone.engine._protocol import Request, Turn

THINGS = ["bike", "kettle", "lamp", "boat", "clock", "kite", "piano", "scarf", "torch", "wagon", "drum", "stove"]
MESSAGES = [
    f"I {verb} {whose} {thing}"
    for verb, whose, thing in itertools.product(["found", "sold", "lost", "fixed"], ["a", "the", "my"], THINGS)
]
REPLIES = {"joyful": "That is great news!", "sad": "Oh no, what a shame.", "angry": "It makes me so mad!"}
DIAL = {"dial": True, "system_prompt": "Oh, what a user.", "persona": "I fixed it."}


def write_dialogues(path, natural=None):
    exchanges = [{"user": text, "natural": natural, "replies": REPLIES} for text in MESSAGES]
    path.write_text("".join(json.dumps(exchange) + "\n" for exchange in exchanges))
    return path


def write_corpus(folder):
    """In EmpatheticDialogues' official layout, with its filled-in and extra columns."""
    folder.mkdir(parents=True)
    rows = ["conv_id,utterance_idx,context,prompt,speaker_idx,utterance,selfeval,tags"]
    for number, text in enumerate(MESSAGES):
        emotion = "sad" if "lost" in text else "proud"
        for index, said in enumerate([text, "Well_comma_ that is quite a thing to have happen."], 1):
            rows.append(f"hit:{number}_conv:{number},{index},{emotion},{text},{700 + index},{said},5|5|5_5|5|5,,a|b")
    for split in ("train", "valid"):
        (folder / f"{split}.csv").write_text("\n".join(rows) + "\n")
    return folder


def byte_tokenizer(special_tokens, texts=()):
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        special_tokens=special_tokens,
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    texts = [*MESSAGES, *REPLIES.values(), "user", "assistant", " joyful sad angry", *texts]
    tokenizer.train_from_iterator(texts, trainer)
    return tokenizer


def asking(text, emotion, intensity=DEFAULT_INTENSITY, seed=0, **options):
    return Request((Turn("user", text),), Target((emotion,), intensity), seed=seed, **options)


def likeliest(candidates):
    return max(candidates, key=lambda candidate: candidate.log_probability).text
