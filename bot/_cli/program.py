"""The command line. Each command imports what it needs, so that all of them start quickly."""

import asyncio
import io
import sys
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import Console

from emotone.bot._cli import evaluation, graph, training
from emotone.engine import EmotoneError, describe

if TYPE_CHECKING:
    from emotone.bot._config.sections import Config

app = typer.Typer(
    help="A bot that reads how you feel, and answers in a fitting emotion or the one you choose.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

ConfigFile = Annotated[
    Path | None, typer.Option("--config", help="The config file. Unset: ./config.toml, else the one in EMOTONE_HOME.")
]


def _show_version(asked: bool) -> None:
    if asked:
        print(f"emotone {metadata.version('emotone')}")
        raise typer.Exit


@app.callback()
def options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Those that come before a command."""


@app.command()
def run(config_file: ConfigFile = None) -> None:
    """Serve each platform that has a token. With none, open the terminal chat."""
    from emotone.bot._serve import supervisor

    config = _start(config_file)
    if supervisor.configured_platforms(config):
        return asyncio.run(supervisor.run(config))
    from emotone.bot import _accounts
    from emotone.bot._cli import terminal

    steps = "".join(f"\n  {platform.title()}: {step}" for platform, step in _accounts.TOKEN_HELP.items())
    print(f"No token is set, so this is the terminal chat. Get one, then run `emotone init`.{steps}", file=sys.stderr)
    return asyncio.run(terminal.chat(config))


@app.command()
def chat(
    model: Annotated[str | None, typer.Option(help="A shipped model, such as default or small, or a bundle.")] = None,
    emotion: Annotated[str | None, typer.Option(help="The emotion to answer in, for this run.")] = None,
    seed: Annotated[int | None, typer.Option(min=0, max=2**32, help="Makes the replies repeatable.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Read and write one JSON object a line.")] = False,
    config_file: ConfigFile = None,
) -> None:
    """Talk in the terminal, with the same engine and commands."""
    from emotone.bot._cli import terminal
    from emotone.engine import parse_choice

    choice = None if emotion is None else parse_choice(emotion)
    config = _start(config_file)
    if model:
        local = config.model.model_copy(update={"name": model, "remote": None})
        config = config.model_copy(update={"model": local})
    asyncio.run(terminal.chat(config, choice, seed, as_json))


@app.command()
def serve(
    host: Annotated[str | None, typer.Option(help="Unset: serve.host, which is loopback. Others need a key.")] = None,
    port: Annotated[int | None, typer.Option(min=1, max=65535, help="Unset: serve.port, which is 8484.")] = None,
    config_file: ConfigFile = None,
) -> None:
    """Serve an OpenAI-compatible endpoint, for any chat front end."""
    from emotone.bot._serve import endpoint

    config = _start(config_file)
    address = config.serve.model_copy(update={"host": host or config.serve.host, "port": port or config.serve.port})
    asyncio.run(endpoint.serve(config.model_copy(update={"serve": address})))


@app.command()
def worker(config_file: ConfigFile = None) -> None:
    """Run the model for bots elsewhere. Both sides name a NATS server in model.remote."""
    from emotone.bot._serve.worker import work

    asyncio.run(work(_start(config_file)))


@app.command()
def init(config_file: ConfigFile = None) -> None:
    """Write a config, and print the invite links."""
    from emotone.bot._cli.setup import initialise

    initialise(config_file)


@app.command()
def doctor(
    speed: Annotated[bool, typer.Option("--speed", help="Also load the model, check its scores and time it.")] = False,
    config_file: ConfigFile = None,
) -> None:
    """Check the config, the store, the model, the device and the tokens."""
    from emotone.bot._cli.doctor import diagnose
    from emotone.bot._config.loading import find_config

    config = _start(config_file)
    print(f"ok    config: {find_config(config_file) or 'No file, so the defaults and the environment apply.'}")
    if not asyncio.run(diagnose(config, speed=speed)):
        raise typer.Exit(1)


@app.command("copy-store")
def copy_store(config_file: ConfigFile = None) -> None:
    """Copy the home's SQLite store into the empty PostgreSQL database in store.url, and verify the copy."""
    from emotone.bot._cli import setup

    print(asyncio.run(setup.copy_store(_start(config_file))))


@app.command()
def referrals(
    year: Annotated[int, typer.Argument(help="A calendar year, by UTC.")], config_file: ConfigFile = None
) -> None:
    """Print how many times users were referred to help in a year. The count is tied to nobody."""
    from emotone.bot._app import open_configured_store
    from emotone.engine import count_referrals

    async def count() -> int:
        async with open_configured_store(_start(config_file)) as store:
            return await count_referrals(store, year)

    print(asyncio.run(count()))


app.command()(training.train)
app.command()(training.export)
app.command("eval")(evaluation.evaluate)
app.add_typer(graph.app, name="graph")


def _start(config_file: Path | None) -> "Config":
    from emotone.bot._cli.logs import configure_logging
    from emotone.bot._config.loading import load_config

    config = load_config(config_file)
    configure_logging(config.log.level, config.secrets)
    # Python's own traceback would print an exception's message, which could quote a user or a token.
    sys.excepthook = lambda _, error, __: print(f"Emotone crashed: {describe(error)}", file=sys.stderr)
    return config


def main() -> None:
    # A console or a pipe in a legacy encoding must not crash on an emoji.
    for stream in (sys.stdin, sys.stdout):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    try:
        app(prog_name="emotone")
    except EmotoneError as error:
        sys.exit(f"Error: {error}")
    finally:
        Console(stderr=True).show_cursor()  # Ctrl-C leaves the build's progress bar running, with the cursor hidden.
