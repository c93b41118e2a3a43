"""Untrained backbones and made-up corpora, small enough to train on in seconds."""

import itertools
import json

import torch
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, trainers
from transformers import BertConfig, BertModel, LlamaConfig, LlamaForCausalLM, SmolLM3Config, SmolLM3ForCausalLM

from emotone.engine._emotions import DEFAULT_INTENSITY, Target
from emotone.engine._protocol import Request, Turn

THINGS = ["bike", "kettle", "lamp", "boat", "clock", "kite", "piano", "scarf", "torch", "wagon", "drum", "stove"]
MESSAGES = [
    f"I {verb} {whose} {thing}"
    for verb, whose, thing in itertools.product(["found", "sold", "lost", "fixed"], ["a", "the", "my"], THINGS)
]
REPLIES = {"joyful": "That is great news!", "sad": "Oh no, what a shame.", "angry": "It makes me so mad!"}
LLAMA_SIZES = {
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "tie_word_embeddings": True,
    "initializer_range": 0.15,
}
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


def write_llama(folder, texts=()):
    tokenizer = byte_tokenizer(["<|endoftext|>", "<|im_start|>", "<|im_end|>"], texts)
    return save(LlamaForCausalLM, LlamaConfig(vocab_size=tokenizer.get_vocab_size(), **LLAMA_SIZES), tokenizer, folder)


def write_bert(folder):
    tokenizer = Tokenizer(models.WordPiece(unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.BertNormalizer()
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    trainer = trainers.WordPieceTrainer(special_tokens=["[PAD]", "[UNK]", "[CLS]", "[SEP]"], show_progress=False)
    tokenizer.train_from_iterator([*MESSAGES, *REPLIES.values()], trainer)
    config = BertConfig(
        vocab_size=tokenizer.get_vocab_size(),
        hidden_size=32,
        intermediate_size=32,
        num_hidden_layers=1,
        num_attention_heads=2,
    )
    return save(BertModel, config, tokenizer, folder)


def save(architecture, config, tokenizer, folder, **options):
    torch.manual_seed(0)
    architecture(config).save_pretrained(folder, **options)
    tokenizer.save(str(folder / "tokenizer.json"))
    return folder


def asking(text, emotion, intensity=DEFAULT_INTENSITY, seed=0, **options):
    return Request((Turn("user", text),), Target((emotion,), intensity), seed=seed, **options)


def likeliest(candidates):
    return max(candidates, key=lambda candidate: candidate.log_probability).text


def write_smollm3(folder):
    """With SmolLM3's markers, of which <think> is not marked as special, and its layers that do not rotate."""
    tokenizer = byte_tokenizer(["<|im_start|>", "<|im_end|>", "<|eot_id|>"], ["\n\n"])
    tokenizer.add_tokens(["<think>", "</think>"])
    sizes = LLAMA_SIZES | {"num_hidden_layers": 4, "no_rope_layer_interval": 2, "pad_token_id": None}
    return save(SmolLM3ForCausalLM, SmolLM3Config(vocab_size=tokenizer.get_vocab_size(), **sizes), tokenizer, folder)
