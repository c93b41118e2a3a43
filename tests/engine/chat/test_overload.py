"""Admission by the measured pace: crowds on a simulated clock, then single messages through the Engine."""

import asyncio
import random
import selectors
from collections import Counter
from contextlib import closing
from dataclasses import dataclass

import pytest

from emotone.engine import Conversation, Reply
from emotone.engine._chat import notices
from emotone.engine._chat.policy import Limits
from emotone.engine._chat.queue import Queue, Ticket
from emotone.engine._protocol import Alarm
from tests.engine.people import ANN, BOB, start
from tests.support.responder import CRISIS

DEADLINE = Limits().deadline_seconds
ROOMY = Limits(queued_messages=1000)


class Hurried(selectors.SelectSelector):
    """Moves the clock on in place of waiting."""

    now = 0.0

    def select(self, timeout):
        self.now += timeout
        return []


def simulate(scenario):
    with closing(asyncio.SelectorEventLoop(selector := Hurried())) as loop:
        loop.time = lambda: selector.now
        return loop.run_until_complete(scenario())


@dataclass
class Model:
    """Reads one message at a time, and writes `room` replies at once. Each takes half to 1.5 times its mean."""

    rng: random.Random
    seconds: float
    room: int = 1
    reading_share: float = 0

    def __post_init__(self):
        self._rows, self._reading = asyncio.Semaphore(self.room), asyncio.Lock()

    @property
    def rate(self):
        return 1 / self.seconds / max(self.reading_share, 1 / self.room)

    async def reply(self):
        seconds = self.seconds * self.rng.uniform(0.5, 1.5)
        async with self._rows:
            async with self._reading:
                await asyncio.sleep(seconds * self.reading_share)
            await asyncio.sleep(seconds * (1 - self.reading_share))
        return Reply("reply", "ok")


async def send(queue, model, user, **options):
    deadline = asyncio.get_running_loop().time() + DEADLINE
    ticket = Ticket(Conversation("test", str(user)), "hi", None, deadline, **options)

    async def work():
        async with asyncio.timeout_at(deadline):
            return await model.reply()

    if refusal := queue.refusal(ticket):
        assert 0 < refusal.retry_after <= DEADLINE
        return "refused"
    try:
        await queue.run(ticket, work)
    except TimeoutError:
        return "late"
    return "answered"


async def crowd(queue, model, size):
    return Counter(await asyncio.gather(*(send(queue, model, user) for user in range(size))))


async def stream(queues, model, load, seconds):
    """Messages arrive at random, `load` times as fast as the model answers."""
    rng, rate, sent = model.rng, load * model.rate, []
    for _ in range(int(rate * seconds)):
        await asyncio.sleep(rng.expovariate(rate))
        options = {"merge": rng.random() < 0.5} if rng.random() < 0.7 else {"stateless": True}
        sent.append(asyncio.create_task(send(rng.choice(queues), model, rng.randrange(100), **options)))
    return Counter(await asyncio.gather(*sent))


def some_model(seed):
    rng = random.Random(seed)
    return Model(rng, rng.uniform(3, 20), rng.choice([1, 2, 4, 8]), rng.choice([0, 0.3]))


async def measured(model):
    queue = Queue(ROOMY)
    for _ in range(3):
        await send(queue, model, "first")
    return queue


@pytest.mark.parametrize("bots", [1, 3])
@pytest.mark.parametrize("seed", range(8))
def test_under_overload_those_admitted_are_answered_and_the_model_stays_busy(seed, bots):
    """Bots that share workers each measure their own part of the pace."""

    async def scenario():
        model = some_model(seed)
        queues = [await measured(model) for _ in range(bots)]
        ends = await stream(queues, model, model.rng.uniform(1.5, 3), 200 / model.rate + 2 * DEADLINE)
        assert ends["late"] <= 0.05 * (ends["late"] + ends["answered"]), ends
        assert ends["answered"] >= 200 * 0.85 + DEADLINE * model.rate, ends

    simulate(scenario)


def test_of_a_sudden_crowd_after_a_long_idle_those_admitted_are_answered():
    async def scenario():
        total = Counter()
        for model in map(some_model, range(30)):
            queue = await measured(model)
            await asyncio.sleep(86_400)
            total += (ends := await crowd(queue, model, 60))
            assert ends["answered"] >= DEADLINE / 4 / model.seconds, ends
        assert total["late"] <= 0.05 * (total["late"] + total["answered"]), total

    simulate(scenario)


@pytest.mark.parametrize("seed", range(8))
def test_a_load_that_the_model_can_carry_is_hardly_ever_refused(seed):
    async def scenario():
        model = some_model(seed)
        ends = await stream([await measured(model)], model, 0.4, 500 / model.rate)
        assert ends["answered"] >= 0.95 * ends.total(), ends

    simulate(scenario)


def test_it_follows_a_model_that_slows_down_and_recovers():
    async def scenario():
        model = Model(random.Random(0), 1)
        queue = await measured(model)
        for model.seconds in (15, 1):
            await stream([queue], model, 3, 2 * DEADLINE)
            ends = await stream([queue], model, 3, 600)
            assert ends["late"] <= 0.05 * ends["answered"], ends
            assert ends["answered"] >= 0.85 * model.rate * 600, ends

    simulate(scenario)


@pytest.mark.parametrize("outlier", [70, 1000])
def test_one_slow_reply_locks_nobody_out_while_it_lasts_or_afterwards(outlier):
    async def scenario():
        fast, slow = Model(random.Random(0), 1), Model(random.Random(0), outlier)
        queue = await measured(fast)
        await send(queue, slow, "slow")
        assert await crowd(queue, fast, 20) == {"answered": 20}
        queue = await measured(fast)
        stuck = asyncio.create_task(send(queue, slow, "slow"))
        await asyncio.sleep(65)
        assert await crowd(queue, fast, 20) == {"answered": 20}
        await stuck

    simulate(scenario)


def test_neither_the_first_messages_nor_a_lone_user_are_refused():
    async def scenario():
        queue, hopeless = Queue(ROOMY), Model(random.Random(0), 1000)
        assert await crowd(queue, hopeless, 10) == {"late": 10}
        assert await asyncio.gather(*(send(queue, hopeless, "ann") for _ in range(3))) == ["late"] * 3
        assert await crowd(queue, hopeless, 10) == {"late": 1, "refused": 9}

    simulate(scenario)


async def test_a_refusal_says_when_to_come_back_and_care_gets_past_it(engine, responder, skip_ahead):
    responder.hold()
    slow = start(engine, ANN, "hi")
    await responder.asked(1)
    skip_ahead(72)  # A slow machine reads a whole chat twice, as it does for grave news under a persona.
    responder.release()
    assert (await slow).kind == "reply"

    responder.hold()
    ahead = start(engine, ANN, "hi again")
    await responder.asked(2)
    refusal = await engine.reply(BOB, "hi")
    assert (refusal, refusal.retry_after >= 72) == (notices.queue_full(refusal.retry_after), True)
    responder.alarms["kms"] = Alarm("doubtful", sure=False)
    assert [(await engine.reply(BOB, text)).kind for text in ("kms", CRISIS)] == ["crisis", "crisis"]
    responder.release()
    assert [(await ahead).kind, (await engine.reply(BOB, "hi")).kind] == ["reply", "reply"]


@pytest.mark.parametrize(("others", "kind"), [([], "reply"), ([BOB], "crisis")])
async def test_a_doubt_waits_for_a_slow_model_but_not_for_a_queue(engine, responder, skip_ahead, others, kind):
    responder.alarms["kms"] = Alarm("doubtful", sure=False)
    responder.hold()
    ahead = [start(engine, other, "hi") for other in others]
    await responder.asked(len(ahead))
    doubtful = start(engine, ANN, "kms")
    await responder.asked(len(ahead) + 1)
    skip_ahead(46)
    responder.release()
    assert (await doubtful).kind == kind
    await asyncio.gather(*ahead)
