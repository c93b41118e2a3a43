"""`python -m tests.cluster.cli` is the real command line, with a model that shows whose words it was given."""

import asyncio
import os
from contextlib import nullcontext
from pathlib import Path

from emotone.bot import _app
from emotone.bot._cli import program
from emotone.engine._protocol import Response
from tests.support.responder import ScriptedResponder


class Witness(ScriptedResponder):
    """Answers with the message, after the set of all that comes before a # in the history. It keeps no request."""

    async def respond(self, request):
        hold = Path(os.environ["EMOTONE_HOME"], "hold")
        while hold.exists():  # noqa: ASYNC110, ASYNC240
            await asyncio.sleep(0.05)
        names = {word.partition("#")[0] for turn in request.turns for word in turn.text.split() if "#" in word}
        return Response("reply", f"{'+'.join(sorted(names))}: {request.turns[-1].text}", "hopeful", "content")


if __name__ == "__main__":
    _app.open_model = lambda config: nullcontext(Witness())
    _app.build_readers = lambda config: None
    _app.build_finder = lambda config: None
    program.main()
