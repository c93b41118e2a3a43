"""Writes the word vectors by which memory matches `beagle` to `dog`.

    python -m emotone.train._reader.lexicon export/weights/graph/words.safetensors

Each is the reader's backbone's encoding of one word. As a table, they need no network at run time and fit any bundle.
"""

import json
import re
import sys
from pathlib import Path

import numpy as np
import torch
from safetensors.numpy import save_file
from transformers import AutoModel, AutoTokenizer

from emotone.engine._memory.terms import LEXICON_FILE, stems
from emotone.engine._model.backbone import fetch_backbone
from emotone.engine._model.knowledge import WordVectors

_BACKBONE = "sentence-transformers/all-MiniLM-L12-v2", "a50ef00143b4d5391434df20ae11632588ac25be"
_WIDTH = 128
_BATCH = 256


def write_lexicon(graph_words: Path) -> None:
    folder = fetch_backbone(*_BACKBONE)
    tokenizer = AutoTokenizer.from_pretrained(folder)  # type: ignore[no-untyped-call]
    encoder = AutoModel.from_pretrained(folder).eval()
    vocabulary = tokenizer.get_vocab()  # Its words are numbered by how common they are.
    listed = [word for word in sorted(vocabulary, key=vocabulary.get) if re.fullmatch("[a-z]{2,}", word)]
    listed += filter(str.isalpha, WordVectors.read(graph_words).rows)  # Adds everyday words that it lacks.
    commonest: dict[str, str] = {}
    for stem, word in zip(stems(listed), listed, strict=True):
        commonest.setdefault(stem, word)
    words, means = list(commonest.values()), []
    with torch.inference_mode():
        for start in range(0, len(words), _BATCH):
            inputs = tokenizer(words[start : start + _BATCH], padding=True, return_tensors="pt")
            means.append((encoder(**inputs).last_hidden_state * inputs["attention_mask"][..., None]).sum(1))
    vectors = torch.nn.functional.normalize(torch.cat(means)).numpy()
    vectors -= vectors.mean(0)
    vectors = vectors @ np.linalg.eigh(vectors.T @ vectors).eigenvectors[:, -_WIDTH:]
    whole = np.round(127 * vectors / np.abs(vectors).max(1, keepdims=True)).astype(np.int8)
    save_file({"vectors": np.ascontiguousarray(whole)}, LEXICON_FILE, {"words": json.dumps(words)})


if __name__ == "__main__":
    write_lexicon(Path(sys.argv[1]))
