"""The tests of the store, and of the conversations on top of it, again on PostgreSQL."""

import pytest

from tests.engine.chat import test_conversations, test_memory
from tests.engine.chat.test_memory import notes_for  # noqa: F401
from tests.engine.store import test_store

pytestmark = pytest.mark.usefixtures("postgres")

for module in (test_store, test_conversations, test_memory):
    tests = {name: test for name, test in vars(module).items() if name.startswith("test_")}
    globals().update({name: test for name, test in tests.items() if not name.startswith("test_sqlite")})


async def test_they_do_run_there(store, home):
    assert await store.named_values._database.transact(lambda connection: connection.dialect.name) == "postgresql"
    assert not list(home.glob("*.db"))
