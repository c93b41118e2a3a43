"""What the package offers, and what importing it costs."""

import subprocess
import sys

import pytest

from emotone import engine
from tests.support.processes import ROOT

HEAVY = {"torch", "transformers", "sqlalchemy", "onnxruntime", "nats", "asyncpg"}
EVERY_TEST_HERE = """
import importlib, pkgutil, tests.conftest, tests.engine
names = [module.name for module in pkgutil.walk_packages(tests.engine.__path__, "tests.engine.")]
for name in tests.conftest.pytest_plugins + names:
    importlib.import_module(name)
"""


def test_every_exported_name_exists():
    assert [name for name in engine.__all__ if not hasattr(engine, name)] == []
    assert not hasattr(engine, "Gate")


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("import emotone.bot._cli", HEAVY),
        ("import emotone.bot.discord, emotone.bot.telegram._standalone", HEAVY - {"sqlalchemy"}),
        (EVERY_TEST_HERE, {"torch", "transformers"}),
    ],
    ids=["the command line", "the platforms", "the engine's tests"],
)
def test_nothing_heavy_is_imported_before_it_is_needed(code, unwanted):
    loaded = subprocess.check_output(
        [sys.executable, "-c", f"{code}\nimport sys; print(*sys.modules)"], cwd=ROOT, text=True
    )
    assert unwanted & set(loaded.split()) == set()
