"""Emotone beside llama.cpp and transformers on the CPU, taking turns. Run it on an idle machine.

pip install gguf llama-cpp-python   # compiled for this machine
python benchmarks/peers.py WORK default --prepare-only   # WORK keeps llama.cpp's weights, 5 GB for `default`
python benchmarks/peers.py WORK default [--also OLDER_BUNDLE] [--without transformers]

Every runtime has the persona and the history cached, and reads only the newest turn, with its notes. Emotone's reply is
whole, as served. A peer runs the plain backbone, and writes the likeliest token for as long as that reply.
"""

import asyncio
import sys
import time
import timeit
from collections import defaultdict
from contextlib import AsyncExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
import typer
from harness import open_as_served
from runtimes import ROWS, Emotone, LlamaCpp, Transformers, quantise

from emotone.bot._config.loading import load_config
from emotone.engine._model.backbone import fetch_backbone
from emotone.engine._model.bundle import TOKENIZER, Bundle
from emotone.engine._model.options import InferenceOptions
from emotone.engine._model.prompt import PromptFormat
from emotone.engine._model.provenance import Provenance
from emotone.engine._model.runtime import usable_cores
from emotone.engine._model.sampling import log_softmax
from emotone.engine._protocol import Request, Responder, Turn
from emotone.export._shipped import RUNS, bundle_folder
from emotone.train._evaluation.held_out import held_out_exchanges

Peer = LlamaCpp | Transformers

QUANTISED = ("Q8_0", "Q4_K_M")
PERSONA = "You are Marlow, a retired ship's cook, dry and kind."
NOTES = ("I work nights at a bakery.", "They are called Sam.")
EXCHANGES_BEFORE, STEPS_OF_FEW_ROWS = 2, 3
REPLIES = "One user | Its seconds a reply | Emotone's | Emotone's speed | Its tokens a reply | Emotone's"
CROWD = "Many at once | Users | Its replies a second | Emotone's | Emotone's speed"
STEPS = f"Bare steps | ms at 1 row | 4 rows | {ROWS} rows | Memory's limit, ms | Perplexity"


class Comparison:
    def __init__(self, emotone: Responder, bundle: Bundle, messages: int, steps: int) -> None:
        self._emotone, self._messages, self._format = emotone, messages, prompt_format(bundle)
        news = [said for said in held_out_exchanges() if said.news in ("good", "bad")]
        before, news = news[:EXCHANGES_BEFORE], news[EXCHANGES_BEFORE:]
        turns = [turn for said in before for turn in (Turn("user", said.user), Turn("bot", said.continuation))]
        # All users share one history and its key, so that it is read once.
        self._greeting = Request((*turns, Turn("user", "Hi!")), seed=0, cache_key="peers", persona=PERSONA)
        self._requests = [replace(self._greeting, turns=(*turns, Turn("user", one.user)), notes=NOTES) for one in news]
        ids, newest_turn = self._format.prompt(self._greeting, InferenceOptions.context_tokens)
        self.history = ids[: ids.index(self._format.gap, newest_turn)]  # With the next header, for the texts to follow.
        texts = [[self._format.gap, *self._format.encode(f"{said.user}\n{said.continuation}")] for said in news]
        self._text = np.array([text[: steps + 1] for text in texts if len(text) > steps][:ROWS]).T[..., None]
        memory = torch.ones(2**28)
        self.bandwidth = memory.nbytes / min(timeit.repeat(memory.sum, number=1, repeat=5))
        self.tables = defaultdict(list)

    async def time_replies(self, peers: list[Peer], older: Path | None = None) -> None:
        ours, theirs = [], defaultdict(list)
        async with AsyncExitStack() as stack:
            other = older and await stack.enter_async_context(open_as_served(str(older)))
            for request in self._requests[: self._messages]:
                seconds, lengths = await self._served(self._emotone, self._format, [request])
                ours.append((seconds, *lengths))
                for peer in peers:
                    theirs[peer.name].append((self._sampled(peer, [request], lengths), *lengths))
                if other:
                    seconds, lengths = await self._served(other, prompt_format(Bundle.open(older)), [request])
                    theirs[f"{older.name}, as served"].append((seconds, *lengths))
        for name, replies in theirs.items():
            (its, its_tokens), (own, tokens) = np.mean(replies, 0), np.mean(ours, 0)
            self._add(REPLIES, f"{name} | {its:.2f} | {own:.2f} | {its / own:.2f}x | {its_tokens:.0f} | {tokens:.0f}")

    async def time_crowd(self, peer: LlamaCpp, users: int) -> None:
        own, lengths = await self._served(self._emotone, self._format, self._requests[:users])
        its = self._sampled(peer, self._requests[:users], lengths)
        self._add(CROWD, f"{peer.name} | {users} | {users / its:.2f} | {users / own:.2f} | {its / own:.2f}x")

    def time_steps(self, runtimes: list[Emotone | Peer]) -> None:
        """The rows are fed held-out texts, and the full batch's logits give the perplexity."""
        cells, scores = defaultdict(list), {}
        for text in (self._text[: STEPS_OF_FEW_ROWS + 1, :1], self._text[: STEPS_OF_FEW_ROWS + 1, :4], self._text):
            for runtime in runtimes:
                runtime.rewind(text.shape[1])
                logits, times = [], [time.perf_counter()]
                for tokens in text[:-1]:
                    logits.append(runtime.feed(tokens.tolist()))
                    times.append(time.perf_counter())
                cells[runtime.name].append(f"{1000 * np.median(np.diff(times)):.0f}")
                scores[runtime.name] = np.take_along_axis(log_softmax(np.stack(logits)), text[1:], -1).mean()
        for runtime in runtimes:
            name, limit = runtime.name, 1000 * runtime.bytes_a_step / self.bandwidth
            self._add(STEPS, f"{name} | {' | '.join(cells[name])} | {limit:.0f} | {np.exp(-scores[name]):.2f}")

    async def _served(self, model: Responder, prompts: PromptFormat, requests: list[Request]) -> tuple[float, list]:
        """The seconds for them all, and each reply's tokens, with the one that ends it."""
        await model.respond(replace(self._greeting, read_only=True))  # Caches the history.
        started = time.perf_counter()
        responses = await asyncio.gather(*map(model.respond, requests))
        return time.perf_counter() - started, [len(prompts.encode(response.text)) + 1 for response in responses]

    def _sampled(self, peer: Peer, requests: list[Request], lengths: list[int]) -> float:
        """The seconds for them all. The longest come first, so that a row that has ended leaves the batch."""
        prompts = [self._format.prompt(request, InferenceOptions.context_tokens).ids for request in requests]
        rows = [prompts[row][len(self.history) :] for row in np.argsort(lengths)[::-1]]
        peer.rewind(len(rows))
        started = time.perf_counter()
        for written in range(max(lengths)):
            rows = peer.feed(rows[: sum(length > written for length in lengths)]).argmax(-1)[:, None].tolist()
        return time.perf_counter() - started

    def _add(self, heading: str, row: str) -> None:
        self.tables[heading].append(row)
        print(time.strftime("%X"), row, file=sys.stderr, flush=True)


def prompt_format(bundle: Bundle) -> PromptFormat:
    return PromptFormat(bundle.file(TOKENIZER), bundle.style)


def main(
    work: Path,
    model: str,
    also: Path | None = None,
    without: list[str] = typer.Option([], help="Q8_0, Q4_K_M or transformers."),  # noqa: B008
    messages: int = typer.Option(3, min=1),
    users: int = typer.Option(ROWS, min=0, max=ROWS),
    steps: int = typer.Option(12, min=1, max=24, help=f"Of {ROWS} rows. The perplexity is over their tokens."),
    prepare_only: bool = False,
) -> None:
    if unknown := set(without) - {*QUANTISED, "transformers"}:
        raise typer.BadParameter(f"There is no runtime {unknown.pop()}. See --help.")
    torch.set_num_threads(usable_cores())
    run, kinds = Provenance.read(RUNS[model]), [kind for kind in QUANTISED if kind not in without]
    backbone, folder = fetch_backbone(run.backbone, run.revision), work / run.backbone_sha256[:10]
    if missing := [kind for kind in kinds if not (folder / f"{kind}.gguf").exists()]:
        quantise(backbone, folder, missing)

    async def compare() -> None:
        async with open_as_served(model) as emotone:
            bundle = Bundle.open(bundle_folder(model, "int8", load_config(None).bundles))
            comparison = Comparison(emotone, bundle, messages, steps)
            peers = {kind: LlamaCpp(folder / f"{kind}.gguf", comparison.history) for kind in kinds}
            comparison.time_steps([Emotone(bundle, comparison.history), *peers.values()])
            await comparison.time_replies([*peers.values()], also)
            if users and "Q4_K_M" in peers:
                await comparison.time_crowd(peers["Q4_K_M"], users)
            peers.clear()  # transformers may need their memory.
            if "transformers" not in without:
                comparison.time_steps([transformers := Transformers(backbone, comparison.history)])
                await comparison.time_replies([transformers])
        print(
            f"`{model}` on {usable_cores()} cores that read {comparison.bandwidth / 1e9:.0f} GB a second, with "
            f"{len(comparison.history)} tokens cached. Means of {messages} replies, and {steps * ROWS} tokens scored."
        )
        for heading, rows in comparison.tables.items():
            print(
                f"\n| {heading} |", "|---" * (heading.count("|") + 1) + "|", *(f"| {row} |" for row in rows), sep="\n"
            )

    if not prepare_only:
        asyncio.run(compare())


if __name__ == "__main__":
    typer.run(main)
