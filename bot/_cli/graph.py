"""The `graph` commands."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from platformdirs import user_cache_path
from rich.console import Console

from emotone.engine import EmotoneError, TrainingError
from emotone.export import RUNS, built_finder, open_extractor

if TYPE_CHECKING:
    from emotone.bot._config.sections import Config
    from emotone.train import GraphStore, Harvest, Source

app = typer.Typer(help="Grow and inspect the knowledge graph.", no_args_is_help=True)

_ConfigFile = Annotated[
    Path | None, typer.Option("--config", help="The config file. Unset: ./config.toml, else the one in EMOTONE_HOME.")
]
_Data = Annotated[
    Path | None,
    typer.Option(help="A folder with ConceptNet's train100k.txt, needed once. Without it, it is downloaded."),
]
_Minutes = Annotated[float, typer.Option(help="Stop after this long. The next run goes on from there.", min=0)]
_Server = Annotated[int | None, typer.Option(help="The numeric id of one Discord server or Telegram group.")]
_LISTED = 10


@app.command()
def grow(
    sources: Annotated[list[str], typer.Argument(help="Text files, folders, and RSS or Atom feeds by URL or path.")],
    data: _Data = None,
    minutes: _Minutes = 30,
    server: _Server = None,
    config_file: _ConfigFile = None,
) -> None:
    """Learn some texts, for the bot to answer from: everywhere, or with --server in that one alone."""
    from emotone.bot._config.loading import load_config
    from emotone.train import open_graph

    config = load_config(config_file)
    with open_graph(config.graph) as store:
        _start_from_conceptnet(store, data)
        _learn([(source, _scope(server)) for source in sources], store, config, config_file, minutes)


@app.command("sources")
def list_sources(server: _Server = None, config_file: _ConfigFile = None) -> None:
    """List what the graph has grown from."""
    from emotone.bot._config.loading import load_config
    from emotone.train import open_graph

    with open_graph(load_config(config_file).graph) as store:
        for source in _find_sources(store, [], server):
            holds = f"{_count(source.sentences, 'sentence')}, {_count(source.triples, 'triple')}"
            read = f"read on {source.read_on}" if source.read_on else "refresh it for the bot to answer from it"
            _say(f"{source.name} ({_reach(source)}): {holds}, {read}")


@app.command()
def refresh(
    sources: Annotated[list[str] | None, typer.Argument(help="Files, folders or feeds. Unset: all of them.")] = None,
    minutes: _Minutes = 30,
    server: _Server = None,
    config_file: _ConfigFile = None,
) -> None:
    """Read sources again. What a file no longer says is forgotten, and a named folder's files are listed anew."""
    from emotone.bot._config.loading import load_config
    from emotone.train import open_graph

    config = load_config(config_file)
    with open_graph(config.graph) as store:
        found = _find_sources(store, sources or [], server)
        folders = [pair for name in sources or [] for pair in _refresh_folder(name, found, store)]
        kept = {(source.name, source.server) for source in store.sources()}
        files = [pair for source in found if (pair := (source.name, source.server)) in kept]
        _learn(folders + files, store, config, config_file, minutes)


@app.command()
def remove(
    sources: Annotated[list[str], typer.Argument(help="Files, folders or feeds, as they were given to grow.")],
    server: _Server = None,
    config_file: _ConfigFile = None,
) -> None:
    """Forget sources, with their sentences, triples and words: everywhere, or with --server in that one alone."""
    from emotone.bot._config.loading import load_config
    from emotone.engine import WORDS_FILE
    from emotone.train import open_graph, publish_words

    folder = load_config(config_file).graph
    with open_graph(folder) as store:
        for source in _find_sources(store, sources, server):
            store.remove(source)
            _say(f"Removed {source.name} ({_reach(source)}).")
        publish_words(store, RUNS["graph"] / WORDS_FILE, folder)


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
    from emotone.train import neighbourhood, open_graph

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


def _learn(
    sources: list[tuple[str, str]], store: "GraphStore", config: "Config", config_file: Path | None, minutes: float
) -> None:
    """Each source comes with its server, which is empty for everywhere."""
    from emotone.engine import WORDS_FILE, Knowledge, open_finder
    from emotone.train import Grower, Skipped, place_words, publish_words, read_documents

    trained_file, private = RUNS["graph"] / WORDS_FILE, _private_files(config, config_file)
    trained, read_any = Knowledge(trained_file), False
    known = place_words(store.grown(shared_only=True), trained)
    grower = Grower(store, trained, open_finder(built_finder(config.bundles)), open_extractor, minutes)
    seen: set[tuple[str, str]] = set()
    try:
        for document, server in ((one, server) for name, server in sources for one in read_documents([name], private)):
            if (document.source, server) in seen:  # Named by itself, and by its folder.
                continue
            seen.add((document.source, server))
            if isinstance(document, Skipped):
                _say(f"Skipped {document.source}: {document.reason}", err=True)
                continue
            harvest, read_any = grower.grow(document, server), True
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


def _refresh_folder(name: str, found: list["Source"], store: "GraphStore") -> list[tuple[str, str]]:
    """Forget a folder's deleted files, and return it with each server for which to read it whole."""
    from emotone.train import source_name

    if not (folder := Path(source_name(name))).is_dir():  # A missing one may only be unmounted.
        return []
    inside = [source for source in store.sources() if Path(source.name).is_relative_to(folder)]
    asked = [source for source in inside if source in found]
    for source in asked:
        if _is_deleted(source):
            store.remove(source)
            _say(f"Removed {source.name} ({_reach(source)}).")
    names = {source.name for source in inside}
    servers = {source.server for source in asked}
    # Reading it for a server that has only some of its files would show that server another's.
    whole = {server for server in servers if {source.name for source in inside if source.server == server} == names}
    if whole != servers:
        _say(f"The files in {folder} are for different servers. Add new ones with `emotone graph grow`.", err=True)
    return [(str(folder), server) for server in sorted(whole)]


def _is_deleted(source: "Source") -> bool:
    try:
        Path(source.name).stat()
    except OSError as error:
        return isinstance(error, FileNotFoundError)
    return False


def _find_sources(store: "GraphStore", names: list[str], server: int | None) -> list["Source"]:
    """Those with one of these names, or in one of these folders. Without names, all."""
    from emotone.train import printable, source_name

    held = [source for source in store.sources() if server is None or source.server == _scope(server)]
    where = "" if server is None else f" for server {server}"
    if not held:
        raise EmotoneError(f"The graph has no sources{where}. `emotone graph grow` adds one.")
    found = [] if names else held
    for name in names:
        whole = printable(source_name(name))
        if not name or not (named := [source for source in held if Path(source.name).is_relative_to(whole)]):
            raise EmotoneError(f"The graph has no source {whole}{where}. `emotone graph sources` lists them.")
        found += named
    return list(dict.fromkeys(found))


def _scope(server: int | None) -> str:
    return "" if server is None else str(server)


def _reach(source: "Source") -> str:
    return f"server {source.server}" if source.server else "everywhere"


def _start_from_conceptnet(store: "GraphStore", data: Path | None) -> None:
    from emotone.train import Corpora, read_triples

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
    from emotone.train import printable

    typer.echo(printable(line), err=err)
