"""Untrained backbones, small enough to train in seconds."""

import torch
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, trainers
from transformers import BertConfig, BertModel, LlamaConfig, LlamaForCausalLM, SmolLM3Config, SmolLM3ForCausalLM

from tests.support.tiny import MESSAGES, REPLIES, byte_tokenizer

LLAMA_SIZES = {
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "tie_word_embeddings": True,
    "initializer_range": 0.15,
}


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


def write_smollm3(folder):
    """With SmolLM3's markers, of which <think> is not marked as special, and its layers that do not rotate."""
    tokenizer = byte_tokenizer(["<|im_start|>", "<|im_end|>", "<|eot_id|>"], ["\n\n"])
    tokenizer.add_tokens(["<think>", "</think>"])
    sizes = LLAMA_SIZES | {"num_hidden_layers": 4, "no_rope_layer_interval": 2, "pad_token_id": None}
    return save(SmolLM3ForCausalLM, SmolLM3Config(vocab_size=tokenizer.get_vocab_size(), **sizes), tokenizer, folder)
