"""Emotone beside transformers, optimum and llama.cpp on the CPU, interleaved, and then its whole replies.

pip install gguf llama-cpp-python   # compiled for this machine
python benchmarks/peers.py WORK small default

WORK keeps the peers' copies of the weights (9 GB for `default`), the figures and their plot. Use an idle machine.
"""

import asyncio
import json
import subprocess
import sys
import time
import timeit
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import torch
import typer
from harness import open_as_served
from matplotlib.figure import Figure
from runtimes import ROWS, Emotone, HuggingFace, Ids, LlamaCpp, write_gguf

from emotone.bot._config.loading import load_config
from emotone.engine._model.bundle import TOKENIZER, Bundle, decoder_files
from emotone.engine._model.options import InferenceOptions
from emotone.engine._model.prompt import PromptFormat, Style
from emotone.engine._model.runtime import open_session, small_graph, usable_cores
from emotone.engine._model.sampling import log_softmax
from emotone.engine._protocol import Request, Turn
from emotone.export._bundle import build_bundle
from emotone.export._optimum import write_reference_decoder
from emotone.export._shipped import RUNS, bundle_folder
from emotone.export._weights import Weights
from emotone.train._corpora.voice import read_chats

SEQUENCES = (1, 4, ROWS)
PROMPT_TOKENS, STEPS = 64, 16
REPLIES = 5
INTEGER_PRODUCT = """product (uint8[2048, 2048] states) => (int32[2048, 2048] result) {
    size = Constant<value_ints = [2048, 2048]>()
    weights = ConstantOfShape<value = int8[1] {1}>(size)
    result = MatMulInteger(states, weights)
}"""

Figures = dict[str, dict[str, float]]
"""By measure, then by runtime."""


def main(work: Path, models: list[str], rounds: int = 3, whole_replies: bool = True) -> None:
    results = {}
    for model in models:
        for task in (prepare, compare):  # Each in a process of its own, since either can fill the memory.
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                results[model] = pool.submit(task, model, work, rounds).result()
        print(model, json.dumps(results[model], indent=1), flush=True)
        if whole_replies:
            options = ["--users=1", "--users=16", "--users=64", "--long-chats=2"]
            subprocess.run([sys.executable, Path(__file__).with_name("speed.py"), model, *options], check=True)
    (work / "peers.json").write_text(json.dumps(results, indent=1))
    plot(results, work / "peers.png")


def shipped_bundle(model: str) -> Bundle:
    folder = bundle_folder(model, "int8", load_config(None).bundles)
    build_bundle(RUNS[model], RUNS["reader"], folder, ["int8"])
    return Bundle.open(folder)


def copies(model: str, work: Path) -> Path:
    return work / f"{model}-{shipped_bundle(model).manifest.generator.weights_sha256[:10]}"


def prepare(model: str, work: Path, _rounds: int) -> None:
    if not (folder := copies(model, work)).joinpath("q8.gguf").exists():
        write_reference_decoder(RUNS[model], folder)
        write_gguf(Weights(RUNS[model]), folder / "q8.gguf")


def compare(model: str, work: Path, rounds: int) -> Figures:
    threads, bundle, folder = usable_cores(), shipped_bundle(model), copies(model, work)
    torch.set_num_threads(threads)
    prompts = PromptFormat(bundle.file(TOKENIZER), Style(**bundle.manifest.generator.recipe))
    figures = {"limit": limits(bundle, Weights(RUNS[model]).config["vocab_size"])}
    runtimes = {"transformers": HuggingFace.transformers(Weights(RUNS[model]))}
    figures["seconds a reply"] = asyncio.run(whole_reply(model, runtimes["transformers"], prompts))
    runtimes |= {
        "optimum": HuggingFace.optimum(folder, threads),
        "llama.cpp": LlamaCpp(folder / "q8.gguf", threads),
        "Emotone": Emotone(bundle, threads),
    }
    text, samples = held_out_text(prompts), defaultdict(lambda: defaultdict(list))
    for runtime in runtimes.values():
        timed(runtime, text[:1, : PROMPT_TOKENS + 2])
    for rows in SEQUENCES * rounds:
        for name, runtime in runtimes.items():
            prefill, decoding, perplexity = timed(runtime, text[:rows])
            samples[f"prefill {rows}"][name].append(prefill)
            samples[f"decoding {rows}"][name].append(decoding)
            if rows == ROWS:
                samples["perplexity"][name].append(perplexity)
    for measure, by_runtime in samples.items():
        figures[measure] = {name: round(float(np.median(values)), 2) for name, values in by_runtime.items()}
    return figures


def held_out_text(prompts: PromptFormat) -> Ids:
    turns = [
        Turn(role, text)
        for chat in read_chats(["test"])
        for role, text in (("user", chat.exchanges[0].user), ("bot", chat.exchanges[0].continuation))
    ]
    chats = [Request(tuple(turns[12 * row :][:13])) for row in range(ROWS)]
    rows = [prompts.prompt(chat, InferenceOptions.context_tokens).ids[len(prompts.system()) :] for chat in chats]
    return np.array([row[: PROMPT_TOKENS + STEPS + 1] for row in rows])


def timed(runtime: Emotone | HuggingFace | LlamaCpp, text: Ids) -> tuple[float, float, float]:
    """Tokens a second in all, of prefill and of decoding, and the perplexity of the decoded tokens."""
    time.sleep(0.3)  # For the last runtime's threads to stop spinning.
    started = time.perf_counter()
    runtime.prefill(text[:, :PROMPT_TOKENS])
    prefilled = time.perf_counter()
    logits = [runtime.step(tokens) for tokens in text.T[PROMPT_TOKENS:-1]]
    seconds = time.perf_counter() - prefilled
    scores = np.take_along_axis(log_softmax(np.stack(logits)), text.T[PROMPT_TOKENS + 1 :, :, None], -1)
    return len(text) * PROMPT_TOKENS / (prefilled - started), scores.size / seconds, float(np.exp(-scores.mean()))


async def whole_reply(model: str, transformers: HuggingFace, prompts: PromptFormat) -> dict[str, float]:
    """Our whole reply, against `generate` making as many candidates, each only as long as the chosen one."""
    seconds = defaultdict(list)
    async with open_as_served(model) as responder:
        for chat in read_chats(["test"])[: REPLIES + 1]:
            request, started = Request((Turn("user", chat.exchanges[0].user),), seed=0), time.perf_counter()
            response = await responder.respond(request)
            answered, tokens = time.perf_counter(), len(prompts.encode(response.text)) + 1
            ids = torch.tensor([prompts.prompt(request, InferenceOptions.context_tokens).ids + prompts.slot(None)])
            lengths = {"min_new_tokens": tokens, "max_new_tokens": tokens}
            transformers.model.generate(
                ids, do_sample=True, num_return_sequences=InferenceOptions.candidates, **lengths
            )
            if response.kind == "reply":
                seconds["Emotone"].append(answered - started)
                seconds["transformers"].append(time.perf_counter() - answered)
    return {name: round(float(np.median(values[1:])), 2) for name, values in seconds.items()}


def limits(bundle: Bundle, vocabulary: int) -> dict[str, float]:
    """A step reads every weight once, and a token multiplies by each. The best of five tries gives each rate."""

    def fastest(work: object) -> float:
        return min(timeit.repeat(work, number=1, repeat=5))

    size = bundle.folder.joinpath(decoder_files("int8")[1]).stat().st_size
    embeddings = 2 * bundle.manifest.decoder.hidden * vocabulary  # Only looked up.
    memory, multiplier = torch.ones(2**28), open_session(small_graph(INTEGER_PRODUCT))
    codes = {"states": np.ones((2048, 2048), np.uint8)}
    bandwidth = memory.nbytes / fastest(memory.sum)
    products = 2048**3 / fastest(lambda: multiplier.run(None, codes))
    return {
        "GB a second": round(bandwidth / 1e9, 1),
        "8-bit G multiplications a second": round(products / 1e9),
        "steps a second": round(bandwidth / (size - embeddings), 1),
        "tokens a second": round(products / (size - embeddings)),
    }


def plot(results: dict[str, Figures], file: Path) -> None:
    figure = Figure(figsize=(4.5 * len(results), 3.2), layout="constrained")
    for axes, (model, figures) in zip(figure.subplots(1, len(results), squeeze=False)[0], results.items(), strict=True):
        for number, name in enumerate(figures["decoding 1"]):
            speeds = [figures[f"decoding {rows}"][name] for rows in SEQUENCES]
            bars = axes.bar(np.arange(len(SEQUENCES)) + 0.2 * number - 0.3, speeds, 0.2, label=name)
            axes.bar_label(bars, fmt="%.0f", fontsize=8)
        axes.set(title=model, xlabel="Sequences", ylabel="Tokens decoded a second")
        axes.set_xticks(range(len(SEQUENCES)), SEQUENCES)
        axes.legend(frameon=False)
    figure.savefig(file, dpi=100)


if __name__ == "__main__":
    typer.run(main)
