"""The `graph` commands. Only `grow` needs the training extra."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from platformdirs import user_cache_path
from rich.console import Console

from emotone.bot._cli.training import require_training_extra
from emotone.engine import TrainingError
from emotone.export._shipped import RUNS

if TYPE_CHECKING:
    from emotone.bot._config.sections import Config
    from emotone.train._graph.growth import Harvest
    from emotone.train._graph.store import GraphStore

app = typer.Typer(help="Grow and inspect the knowledge graph.", no_args_is_help=True)

_ConfigFile = Annotated[
    Path | None, typer.Option("--config", help="The config file. Unset: ./config.toml, else the one in EMOTONE_HOME.")
]
_Data = Annotated[
    Path | None,
    typer.Option(help="A folder with ConceptNet's train100k.txt, needed once. Without it, it is downloaded."),
]
_LISTED = 10


@app.command()
def grow(
    sources: Annotated[list[str], typer.Argument(help="Text files, folders, and RSS or Atom feeds by URL or path.")],
    data: _Data = None,
    minutes: Annotated[float, typer.Option(help="Stop after this long. The next run goes on from there.", min=0)] = 30,
    config_file: _ConfigFile = None,
) -> None:
    """Add the triples that some texts state, and give their new words a vector."""
    require_training_extra("feedparser", "lxml")
    from emotone.bot._config.loading import load_config
    from emotone.engine import WORDS_FILE, Knowledge
    from emotone.train._graph.documents import Skipped, read_documents
    from emotone.train._graph.growth import Grower
    from emotone.train._graph.new_words import place_words, publish_words
    from emotone.train._graph.store import open_graph

    config, trained_file = load_config(config_file), RUNS["graph"] / WORDS_FILE
    trained, read_any = Knowledge(trained_file), False
    with open_graph(config.graph) as store:
        _start_from_conceptnet(store, data)
        known = place_words(store.grown(), trained)
        grower = Grower(store, trained, RUNS["extractor"], minutes)
        try:
            for document in read_documents(sources, _private_files(config, config_file)):
                if isinstance(document, Skipped):
                    _say(f"Skipped {document.source}: {document.reason}", err=True)
                    continue
                harvest, read_any = grower.grow(document), True
                _report(document.source, harvest)
                if harvest.read and grower.out_of_time:
                    _say(f"Stopped after {minutes:g} minutes. Run the same command again to read the rest.", err=True)
                    break
        finally:
            learnt = [word for word in publish_words(store, trained_file, config.graph) if word not in known]
    if learnt:
        _say(f"New words: {', '.join(learnt[:_LISTED])}{_rest(len(learnt))}")
    if not read_any:
        raise typer.Exit(1)


@app.command()
def show(
    word: Annotated[str, typer.Argument(help="A word, or a phrase in quotes.")],
    data: _Data = None,
    limit: Annotated[int, typer.Option(help="How many triples to show of each relation.", min=1)] = 6,
    config_file: _ConfigFile = None,
) -> None:
    """Draw a word's neighbourhood, with the source of each triple."""
    from emotone.bot._config.loading import load_config
    from emotone.engine import WORDS_FILE
    from emotone.train._graph.neighbourhood import neighbourhood
    from emotone.train._graph.store import open_graph

    folder = load_config(config_file).graph
    with open_graph(folder) as store:
        _start_from_conceptnet(store, data)
        tree = neighbourhood(word, store, RUNS["graph"] / WORDS_FILE, folder / WORDS_FILE, limit)
    if tree is None:
        _say(f'The graph does not know "{word}". `emotone graph grow` learns words from a text.')
        raise typer.Exit(1)
    console = Console()
    # In a pipe, a source's path or address stays on one line.
    Console(width=None if console.is_terminal else 10_000).print(tree)


def _start_from_conceptnet(store: "GraphStore", data: Path | None) -> None:
    from emotone.train._corpora.sources import Corpora
    from emotone.train._graph.conceptnet import read_triples

    problem = "It could not be downloaded earlier today. Name a copy with --data."
    if data or (not store.has_conceptnet() and store.claim_todays_download()):
        try:
            return store.import_conceptnet(read_triples(Corpora(data, user_cache_path("emotone") / "corpora")))
        except (TrainingError, OSError) as error:
            problem = str(error)
    if not store.has_conceptnet():
        _say(f"Going on without ConceptNet's triples, from the shipped vectors and what has grown. {problem}", err=True)
    elif data:
        _say(f"Keeping the ConceptNet that was imported before. {problem}", err=True)
    return None


def _private_files(config: "Config", config_file: Path | None) -> list[Path]:
    from emotone.bot._config.loading import find_config, home_config
    from emotone.engine import DATABASE_NAME

    database = [config.home / f"{DATABASE_NAME}{suffix}" for suffix in ("", "-wal", "-shm", "-journal")]
    return [*database, config.home / config.store.key_file, find_config(config_file) or home_config()]


def _report(source: str, harvest: "Harvest") -> None:
    _say(f"{source}: {_count(len(harvest.new), 'new triple')} from {_count(harvest.read, 'new sentence')}")
    for triple, _, confidence in harvest.new[:_LISTED]:
        _say(f"  {' '.join(triple)} ({confidence:.2f})")
    if rest := _rest(len(harvest.new)):
        _say(f" {rest}")


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def _rest(count: int) -> str:
    return f" and {count - _LISTED} more" if count > _LISTED else ""


def _say(line: str, *, err: bool = False) -> None:
    from emotone.train._graph.neighbourhood import printable

    typer.echo(printable(line), err=err)
