"""Corpora, the models and the training loop. Use it through `emotone train`, `eval` and `graph`.

These names are all that `emotone.bot` may use of it. They can change in any release.
"""

from typing import TYPE_CHECKING

from emotone.engine import lazy_names

__all__ = [  # noqa: RUF022
    # emotone train
    "Corpora", "VoiceRecipe", "load_recipe", "train", "read_dialogues", "choose_start", "describe",
    # emotone eval
    "make_report", "make_sheet", "score_sheet",
    # emotone graph
    "GraphStore", "Source", "open_graph", "read_triples", "Skipped", "read_documents", "source_name", "Grower",
    "Harvest", "place_words", "publish_words", "neighbourhood", "printable",
]  # fmt: skip

# Some load PyTorch, which serving never needs, so each is imported on its first use.
if TYPE_CHECKING:
    from emotone.train._corpora.sources import Corpora
    from emotone.train._evaluation.commands import make_report, make_sheet, score_sheet
    from emotone.train._generator.own_dialogues import read_dialogues
    from emotone.train._generator.own_voice import choose_start, describe
    from emotone.train._graph.conceptnet import read_triples
    from emotone.train._graph.documents import Skipped, read_documents, source_name
    from emotone.train._graph.growth import Grower, Harvest
    from emotone.train._graph.neighbourhood import neighbourhood, printable
    from emotone.train._graph.new_words import place_words, publish_words
    from emotone.train._graph.store import GraphStore, Source, open_graph
    from emotone.train._recipe import VoiceRecipe, load_recipe
    from emotone.train._train import train
else:
    __getattr__ = lazy_names(__name__, {
        "_corpora.sources": ["Corpora"],
        "_evaluation.commands": ["make_report", "make_sheet", "score_sheet"],
        "_generator.own_dialogues": ["read_dialogues"],
        "_generator.own_voice": ["choose_start", "describe"],
        "_graph.conceptnet": ["read_triples"],
        "_graph.documents": ["Skipped", "read_documents", "source_name"],
        "_graph.growth": ["Grower", "Harvest"],
        "_graph.neighbourhood": ["neighbourhood", "printable"],
        "_graph.new_words": ["place_words", "publish_words"],
        "_graph.store": ["GraphStore", "Source", "open_graph"],
        "_recipe": ["VoiceRecipe", "load_recipe"],
        "_train": ["train"],
    })  # fmt: skip
