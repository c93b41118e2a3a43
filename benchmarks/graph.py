"""The shipped word vectors and relation extractor on their test sets. DATA is as in docs/training.md.

python benchmarks/graph.py DATA
"""

import sys
from pathlib import Path

import numpy as np
import torch

from emotone.engine._model.knowledge import WORDS_FILE, WordVectors
from emotone.export._shipped import RUNS
from emotone.train._corpora.sources import Corpora
from emotone.train._graph import conceptnet, semeval
from emotone.train._graph.extractor import Extractor
from emotone.train._graph.relations import LABELS, from_semeval, official_f1
from emotone.train._graph.scorer import TripleScorer, best_threshold, mean_vectors, phrase_rows
from emotone.train._run import load_weights


@torch.no_grad()
def report_embeddings(corpora: Corpora) -> None:
    words = WordVectors.read(RUNS["graph"] / WORDS_FILE).rows
    rows, vectors = {word: row for row, word in enumerate(words)}, torch.tensor(np.array([*words.values()])).float()
    graph = conceptnet.read_triples(corpora)
    relations = sorted({triple.relation for triple in graph})
    scorer = TripleScorer(vectors.shape[1], len(relations))
    load_weights(scorer, RUNS["graph"])

    def phrases(texts: list[str]) -> torch.Tensor:
        places = phrase_rows(texts, rows)
        return mean_vectors(places.clamp(min=0), vectors, places >= 0)

    def scored(judged: list[tuple[conceptnet.Triple, bool]]) -> tuple[torch.Tensor, torch.Tensor]:
        heads, names, tails = map(list, zip(*(triple for triple, _ in judged), strict=True))
        scores = scorer(phrases(heads), torch.tensor([relations.index(name) for name in names]), phrases(tails))
        return scores, torch.tensor([truth for _, truth in judged])

    threshold = best_threshold(*scored(conceptnet.read_judged(corpora, "valid")))
    test = conceptnet.read_judged(corpora, "test")
    for name, judged in (("test triples", test), ("those not in train", [one for one in test if one[0] not in graph])):
        scores, truths = scored(judged)
        print(f"{name}: {((scores >= threshold) == truths).float().mean():.1%} of {len(judged)} judged rightly")


def report_extractor(corpora: Corpora) -> None:
    mentions, truths = zip(*from_semeval(semeval.read_sentences(corpora, "test")), strict=True)
    answers = [LABELS[row] for row in Extractor.restore(RUNS["extractor"]).probabilities(mentions).argmax(-1)]
    print(f"SemEval-2010 task 8: macro-F1 {100 * official_f1(truths, answers):.1f} on {len(truths)} sentences")


if __name__ == "__main__":
    data = Path(sys.argv[1])
    report_embeddings(Corpora(data, data))
    report_extractor(Corpora(data, data))
