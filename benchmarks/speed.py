"""One user's wait and the process's memory, through the whole engine. Run it on an idle machine.

python benchmarks/speed.py small [MESSAGES]
"""

import asyncio
import json
import os
import resource
import statistics
import sys
import tempfile
import time
from pathlib import Path

TURNS_PER_CHAT = 5


async def measure(model: str, messages: int = 30) -> None:
    started = time.perf_counter()
    from emotone.bot import open_engine
    from emotone.bot._config_loading import load_config
    from emotone.engine import Conversation

    lines = (Path(__file__).parent.parent / "train/data/voice/test.jsonl").read_bytes().splitlines()
    texts = [json.loads(line)["exchanges"][0]["user"] for line in lines[:messages]]
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(EMOTONE_CACHE=str(load_config(None).bundles), EMOTONE_HOME=home, EMOTONE_MODEL__NAME=model)
        async with open_engine() as engine:
            print(f"ready in {time.perf_counter() - started:.1f} s")
            for emotion in (None, "surprised"):
                waits = []
                for number, text in enumerate(texts):
                    started = time.perf_counter()
                    await engine.reply(
                        Conversation("bench", f"{emotion}{number // TURNS_PER_CHAT}"), text, emotion=emotion
                    )
                    waits.append(time.perf_counter() - started)
                print(f"target {emotion}: median {statistics.median(waits):.2f} s, slowest {max(waits):.2f} s")
    print(f"peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9:.2f} GB")


if __name__ == "__main__":
    asyncio.run(measure(sys.argv[1], *map(int, sys.argv[2:])))
