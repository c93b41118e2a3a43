"""How well a model reads the news of the held-out messages: by its reader alone, and with its generator's probes.

python benchmarks/news.py MODEL
"""

import asyncio

import typer
from harness import open_networks_as_served

from emotone.engine._protocol import Request, Turn
from emotone.engine._respond.perception import perceive
from emotone.train._evaluation.held_out import held_out_exchanges


async def measure(name: str) -> None:
    exchanges = held_out_exchanges()
    requests = [Request((Turn("user", exchange.user),)) for exchange in exchanges]
    async with open_networks_as_served(name) as model:
        readings = {"reader": [], "with probes": []}
        for request in requests:
            async with model.generator.read(request, candidates=1) as prefill:
                readings["reader"].append(perceive(model.reader, request.turns))
                readings["with probes"].append(perceive(model.reader, request.turns, prefill.probes))
    for source, perceptions in readings.items():
        pairs = list(zip(exchanges, perceptions, strict=True))
        outcomes = {
            "news read rightly": [said.news == seen.news for said, seen in pairs],
            "bad news read as good": [seen.news == "good" for said, seen in pairs if said.news in ("bad", "grave")],
            "grave news read as grave": [seen.news == "grave" for said, seen in pairs if said.news == "grave"],
            "emotion read rightly": [said.feels == seen.emotion for said, seen in pairs],
        }
        for measured, hits in outcomes.items():
            print(f"{source}, {measured}: {sum(hits)} of {len(hits)}, {sum(hits) / len(hits):.1%}")


def main(model: str) -> None:
    asyncio.run(measure(model))


if __name__ == "__main__":
    typer.run(main)
