"""Two gateways and two workers, as real processes under load, with each part killed in turn."""

import asyncio
from collections import defaultdict

from emotone.engine import Conversation
from tests.cluster.fleet import Fleet
from tests.support.database import open_test_store, query
from tests.support.telegram_server import TelegramServer
from tests.support.waiting import eventually, until

USERS = range(100, 110)


class Crowd:
    """Each user writes USER#0, USER#1 and so on."""

    def __init__(self, telegram, fleet, home):
        self._telegram, self._fleet, self._home = telegram, fleet, home
        self.said = defaultdict(list)

    async def write(self):
        for user in USERS:
            self.said[user].append(text := f"{user}#{len(self.said[user])}")
            update = {"update_id": next(self._telegram.update_ids), "message": self._telegram.message(text, user)}
            for _ in range(1 if user % 4 else 2):  # Telegram redelivers some.
                await self._fleet.post(update)

    async def suffer(self, fault, workers):
        """The fault comes when every worker is busy and every user waits, and they write on through it."""

        async def all_busy():
            return all([await worker.metric("emotone_worker_requests") for worker in workers])

        (self._home / "hold").touch()
        await self.write()
        await eventually(all_busy)
        await asyncio.gather(fault(), self.write())
        (self._home / "hold").unlink()

    async def answered(self):
        def last_words_answered():
            bodies = {post.body.split()[-1] for post in self._telegram.posts}
            return all(said[-1] in bodies for said in self.said.values())

        async def inbox_is_empty():
            return not await asyncio.to_thread(query, self._home, "SELECT 1 FROM inbox WHERE payload IS NOT NULL")

        await until(last_words_answered)
        await eventually(inbox_is_empty)


async def test_every_message_is_answered_and_stored_once_whatever_dies(postgres, nats, home):
    settings = {
        "EMOTONE_STORE__URL": postgres.url,
        "EMOTONE_MODEL__REMOTE": nats.url,
        "EMOTONE_MODEL__WORKER_REQUESTS": "4",
        "EMOTONE_LIMITS__QUEUED_MESSAGES": "500",
        "EMOTONE_LIMITS__DEADLINE_SECONDS": "240",
        "EMOTONE_LOG__LEVEL": "DEBUG",
    }
    async with TelegramServer() as telegram, Fleet(home, **settings) as fleet:
        workers = [await fleet.start("worker") for _ in range(2)]
        gateways = [await fleet.webhook_gateway(telegram) for _ in range(2)]
        await fleet.healthy()
        crowd = Crowd(telegram, fleet, home)

        async def kill_the_busier_gateway():
            loads = {gateway: await gateway.metric("emotone_queued_messages") for gateway in gateways}
            gateways.sort(key=loads.get, reverse=True)
            await gateways[0].kill()

        for server in (nats, postgres):
            await crowd.suffer(lambda server=server: asyncio.to_thread(server.restart), workers)
            await crowd.answered()
            await fleet.healthy()
        await crowd.suffer(workers[0].kill, workers)
        await crowd.suffer(kill_the_busier_gateway, workers[1:])
        await crowd.answered()
        assert [await gateways[1].stop(), await workers[1].stop()] == [0, 0]

    logs = "".join(member.log.read_text() for member in fleet.members)
    assert all(line in logs for line in ("NATS is back", "database again", "A gateway is gone")), logs
    assert not any(secret in logs for secret in ("#", postgres.password, "ERROR")), logs
    async with open_test_store(home) as store:
        for user, said in crowd.said.items():
            replies = [post.body.split() for post in telegram.posts if post.chat == user]
            assert {reply[0] for reply in replies} == {f"{user}:"}, "the model saw this user's words and no others"
            # A gateway that dies in mid-send may repeat a reply.
            assert list(dict.fromkeys(word for reply in replies for word in reply[1:])) == said
            exchanges = (await store.history.load(Conversation("telegram", str(user)))).exchanges
            assert [word for exchange in exchanges for word in exchange.words.message.split()] == said
