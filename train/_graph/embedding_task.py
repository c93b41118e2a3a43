"""Trains a vector for each word of the graph, by telling its triples from corrupted ones."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import torch
from safetensors import safe_open
from tokenizers import Tokenizer
from torch import Tensor, nn
from torch.nn.functional import normalize, softplus

from emotone.engine._errors import TrainingError
from emotone.engine._model.knowledge import WORD, WORDS_FILE, WordVectors
from emotone.train._graph.conceptnet import Triple, read_judged, read_triples
from emotone.train._graph.scorer import TripleScorer, best_threshold, mean_vectors, phrase_rows
from emotone.train._loop import fit
from emotone.train._materials import Materials
from emotone.train._recipe import GraphRecipe
from emotone.train._run import Run, RunState

# Adam moves every parameter at one pace. These slow the words, so that a rare one keeps the backbone's meaning.
_PROJECTION_PACE = 0.2
_OFFSET_PACE = 0.1


class GraphEmbeddings(nn.Module):
    """A word is a projection of the backbone's embedding of it, plus an offset of its own."""

    pretrained: Tensor
    axes: Tensor

    def __init__(self, pretrained: Tensor, width: int, relations: int) -> None:
        super().__init__()
        if width > pretrained.shape[1]:
            raise TrainingError(f"The width can be at most the backbone's, {pretrained.shape[1]}. Lower it.")
        pretrained = normalize(pretrained - pretrained.mean(0))
        self.register_buffer("pretrained", pretrained)
        self.register_buffer("axes", torch.linalg.eigh(pretrained.T @ pretrained).eigenvectors[:, -width:])
        self.projection = nn.Parameter(torch.zeros(pretrained.shape[1], width))
        self.offsets = nn.Parameter(torch.zeros(len(pretrained), width))
        self.scorer = TripleScorer(width, relations)

    def words(self, rows: Tensor) -> Tensor:
        projected = self.pretrained[rows] @ (self.axes + _PROJECTION_PACE * self.projection)
        return normalize(projected + _OFFSET_PACE * nn.functional.embedding(rows, self.offsets))

    def phrases(self, rows: Tensor) -> Tensor:
        used, places = torch.unique(rows.clamp(min=0), return_inverse=True)
        return mean_vectors(places, self.words(used), rows >= 0)


class EmbeddingTask:
    def __init__(self, recipe: GraphRecipe, materials: Materials) -> None:
        self._recipe, self._device = recipe, materials.device
        triples = list(read_triples(materials.corpora))
        counts = Counter(word for head, _, tail in triples for word in WORD.findall(f"{head} {tail}"))
        self.rows = {word: row for row, (word, _) in enumerate(counts.most_common())}
        self._relations = sorted({triple.relation for triple in triples})
        self._train = self._encode(triples)
        judged = [pair for pair in read_judged(materials.corpora, "valid") if pair[0].relation in self._relations]
        self._valid = self._encode([triple for triple, _ in judged])
        self._truths = torch.tensor([truth for _, truth in judged], device=self._device)
        pretrained = _backbone_embeddings(materials.backbone, list(self.rows))
        self.model = GraphEmbeddings(pretrained, recipe.width, len(self._relations)).to(self._device)

    def batches(self) -> list[Tensor]:
        chance = torch.Generator().manual_seed(self._recipe.seed)
        orders = (torch.randperm(len(self._train[0]), generator=chance) for _ in range(self._recipe.epochs))
        return [batch for order in orders for batch in torch.split(order, self._recipe.batch_size)]

    def loss(self, batch: Tensor, progress: float) -> Tensor:
        head_rows, relation_rows, tail_rows = (part[batch] for part in self._train)
        scorer, count = self.model.scorer, self._recipe.negatives
        heads, tails = scorer.ends(*self.model.phrases(torch.cat([head_rows, tail_rows])).chunk(2))
        relations = nn.functional.embedding(relation_rows, scorer.relations)
        # The batch is shuffled, so its first few triples lend the others a random head, relation and tail.
        corrupted = [
            (relations * tails) @ heads[:count].T,
            (heads * tails) @ relations[:count].T,
            (heads * relations) @ tails[:count].T,
        ]
        false = softplus(torch.stack(corrupted))
        differs = relation_rows[:, None] != relation_rows[:count]
        true = softplus(-(heads * relations * tails).sum(-1))
        return true.mean() + (false[0] + false[1] * differs + false[2]).mean()

    def validate(self) -> dict[str, float]:
        heads, relations, tails = self._valid
        scores = self.model.scorer(self.model.phrases(heads), relations, self.model.phrases(tails)).float()
        right = (scores >= best_threshold(scores, self._truths)) == self._truths
        loss = nn.functional.binary_cross_entropy_with_logits(scores, self._truths.float())
        return {"loss": loss.item(), "accuracy": right.float().mean().item()}

    def _encode(self, triples: Sequence[Triple]) -> tuple[Tensor, ...]:
        heads, relations, tails = zip(*triples, strict=True)
        relation_rows = torch.tensor([self._relations.index(relation) for relation in relations])
        parts = phrase_rows(heads, self.rows), relation_rows, phrase_rows(tails, self.rows)
        return tuple(part.to(self._device) for part in parts)


def train_embeddings(recipe: GraphRecipe, materials: Materials, run: Run, out: Path) -> RunState:
    """The result is the last step's words file. The run's weights are then the scorer alone, as all else is in it."""
    task = EmbeddingTask(recipe, materials)
    state = fit(task, recipe, run, materials.device)
    with torch.no_grad():
        state.best = task.validate()
        vectors = task.model.words(torch.arange(len(task.rows), device=materials.device))
    WordVectors(dict(zip(task.rows, vectors.half().cpu().numpy(), strict=True))).write(out / WORDS_FILE)
    run.keep(dict(task.model.scorer.named_parameters()), state)
    return state


def _backbone_embeddings(backbone: Path, words: list[str]) -> Tensor:
    """The mean of each word's pieces."""
    tokenizer = Tokenizer.from_file(str(backbone / "tokenizer.json"))
    tokenizer.no_padding()
    with safe_open(backbone / "model.safetensors", "pt") as file:
        names = file.keys()
        table = file.get_tensor(next(name for name in names if name.endswith("word_embeddings.weight"))).float()
    pieces = [encoding.ids for encoding in tokenizer.encode_batch(words, add_special_tokens=False)]
    starts = torch.tensor([0, *map(len, pieces[:-1])]).cumsum(0)
    return nn.functional.embedding_bag(torch.tensor([piece for word in pieces for piece in word]), table, starts)
