"""`python -m tests.support.cli` is the real command line, with the scripted Responder for a model."""

from contextlib import nullcontext

from emotone.bot import _app
from emotone.bot._cli import program
from tests.support.responder import ScriptedResponder

if __name__ == "__main__":
    _app.open_model = lambda config: nullcontext(ScriptedResponder())
    _app.build_finder = lambda config: None
    program.main()
