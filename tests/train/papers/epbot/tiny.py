"""An untrained GPT and a made-up corpus in DailyDialog's layout, small enough to train on in seconds."""

import random

import torch
from tokenizers import Tokenizer, models
from transformers import OpenAIGPTConfig, OpenAIGPTModel

from tests.support.tiny import MESSAGES

REPLIES = {4: "That is great news !", 5: "Oh no , I ’ m sad .", 1: "It makes me mad !"}  # noqa: RUF001
WORDS = sorted({*" ".join([*MESSAGES, *REPLIES.values()]).lower().split(), '"', "'m", "do", "n't", "why", "?"})


def write_corpus(folder):
    """A loss is answered sadly, a sale angrily, a repair happily, and a find in any way. Then comes a question."""
    answers = {"lost": [5], "sold": [1], "fixed": [4], "found": [5, 1, 4]}
    rng = random.Random(0)
    emotions = [rng.choice(answers[text.split()[1]]) for text in MESSAGES]
    files = {
        "": [f"{text} __eou__ {REPLIES[n]} __eou__ Why ? __eou__" for text, n in zip(MESSAGES, emotions, strict=True)],
        "emotion_": [f"0 {emotion} 0 " for emotion in emotions],
        "act_": ["1 1 2 "] * len(MESSAGES),
    }
    for split in ("train", "validation", "test"):
        (folder / split).mkdir(parents=True)
        for part, lines in files.items():
            (folder / split / f"dialogues_{part}{split}.txt").write_text("\n".join(lines) + "\n", encoding="utf-8")
    return folder


def write_gpt(folder):
    """Like the real one's, its vocabulary marks the end of a word."""
    pieces, merges = {"<unk>": None}, {}
    for word in [*WORDS, "anger", "disgust", "fear", "happiness", "sadness", "surprise"]:
        letters = [*word[:-1], f"{word[-1]}</w>"]
        pieces |= dict.fromkeys(letters)
        for length in range(1, len(letters)):
            pieces["".join(letters[: length + 1])] = merges["".join(letters[:length]), letters[length]] = None
    vocabulary = {piece: number for number, piece in enumerate(pieces)}
    bpe = models.BPE(vocabulary, list(merges), unk_token="<unk>", end_of_word_suffix="</w>")
    torch.manual_seed(0)
    config = OpenAIGPTConfig(vocab_size=len(vocabulary), n_embd=48, n_layer=1, n_head=2, initializer_range=0.2)
    OpenAIGPTModel(config).save_pretrained(folder)
    Tokenizer(bpe).save(str(folder / "tokenizer.json"))
    return folder
