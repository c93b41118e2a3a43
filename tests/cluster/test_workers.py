import asyncio
import json
from dataclasses import fields

import aiohttp
import pytest
from cryptography.fernet import Fernet
from nats.aio.msg import Msg

from emotone.bot import _app
from emotone.bot._cli import doctor, terminal
from emotone.bot._config.loading import build_config
from emotone.bot._serve.endpoint import open_endpoint
from emotone.bot._serve.supervisor import supervise
from emotone.bot._serve.worker import open_worker
from emotone.engine._chat import notices
from emotone.engine._emotions import Target
from emotone.engine._errors import ModelError
from emotone.engine._protocol import Request, Response, Turn
from emotone.engine._remote import responder as remote
from emotone.engine._remote import worker as working
from emotone.engine._remote.wire import RemoteJob, RemoteOutcome, Wire
from emotone.export import built_readers
from emotone.train._graph.passages import Passage
from emotone.train._graph.store import open_graph
from tests.bot.test_endpoint import ask, connect, text_of
from tests.engine.chat import test_memory
from tests.engine.people import ANN, BOB, start
from tests.support.responder import CRISIS
from tests.support.waiting import eventually, until, until_called

pytestmark = pytest.mark.usefixtures("nats")

KEY = Fernet.generate_key().decode()
REQUEST = Request(
    (Turn("user", "caf\N{LATIN SMALL LETTER E WITH ACUTE}\0"), Turn("bot", "b"), Turn("user", "\N{DOG FACE}")),
    Target(("proud", "sad"), 5),
    frozenset({"proud", "sad"}),
    gentle=True,
    avoid=("a",),
    seed=2**32,
    persona="You are Mabel, a nurse.",
    notes=("Earlier they said: b",),
    quoted_turns=(("Earlier they said: b", 0),),
)


async def depth_is(desk, depth):
    async def reached():
        return await desk.workers.queue.depth() == depth

    await eventually(reached)


async def test_every_field_crosses_the_wire_and_the_text_is_sealed(onlooker, start_worker, desk, responder):
    overheard = await onlooker.subscribe("_INBOX.>")
    await start_worker()
    response = Response("reply", "my diary", "sad", "proud", "inform", "softened", True, ("diary",))
    responder.script = [response]
    assert await desk.workers.respond(REQUEST) == response
    assert responder.requests == [REQUEST]
    await desk.engine.reply(ANN, "my diary")
    assert responder.requests[-1].cache_key is None
    await onlooker.flush()
    heard = [(await overheard.next_msg()).data for _ in range(overheard.pending_msgs)]
    assert sum(data.startswith(b"gAAAA") for data in heard) >= 2, "it did overhear Fernet tokens"
    assert not any(b"diary" in data for data in heard)


async def test_a_persona_and_lore_reach_a_worker_from_postgres(postgres, start_worker, desk, responder, home):
    await start_worker()
    with open_graph(home / "graph") as graph:
        graph.keep("faq.txt", "", [Passage("", "The quiz is on Friday.")])
    await desk.engine.set_persona(ANN, "You are Mabel, a nurse.")
    await desk.engine.reply(ANN, "when is the quiz?")
    [request] = responder.requests
    assert (request.persona, request.notes) == ("You are Mabel, a nurse.", ("The quiz is on Friday.",))


@pytest.mark.parametrize("erase", ["reset", "forget"])
async def test_what_was_erased_reaches_no_worker_again(postgres, start_worker, make_desk, responder, erase):
    await start_worker()
    here, there = (await make_desk()).engine, (await make_desk()).engine
    await here.set_persona(ANN, "You are Mabel, a nurse.")
    await here.remember(ANN, test_memory.NUTS)
    question = f"{test_memory.WHERE} {test_memory.ALLERGY}"
    for text in (test_memory.SISTER, CRISIS, question):
        await there.reply(ANN, text)
    assert (len(responder.requests[-1].notes), responder.requests[-1].gentle) == (2, True)
    await getattr(here, erase)(ANN)
    await until(lambda: not there._dialogue.recall._indexes)
    await there.reply(ANN, question)
    request, stays = responder.requests[-1], erase == "reset"
    assert (responder.seen, request.notes) == ([question], (test_memory.KEPT,) * stays)
    assert (request.gentle, bool(request.persona)) == (stays, stays)


def test_an_older_or_newer_side_is_understood_and_a_stranger_is_not():
    wire = Wire(KEY)
    written = json.loads(RemoteJob(id="1", request=REQUEST).model_dump_json())
    assert set(written["request"]) == {field.name for field in fields(Request)}
    written["request"] = {"turns": written["request"]["turns"], "not_yet_invented": 1}
    assert wire.open(wire._fernet.encrypt(json.dumps(written).encode()), RemoteJob).request == Request(REQUEST.turns)
    stranger = Wire(Fernet.generate_key().decode())
    assert (stranger.open(wire.seal(RemoteOutcome(id="1")), RemoteOutcome), stranger.stream == wire.stream) == (
        None,
        False,
    )


async def test_the_endpoint_and_a_reading_go_through_a_worker(start_worker, responder, port):
    await start_worker()
    async with open_endpoint(build_config({"serve": {"port": port}}, "the test")) as desk, connect(port) as client:
        answer = await ask(client, {"role": "system", "content": "You are Mira."}, "hi", model="emotone:proud")
        assert (desk.model, text_of(answer), responder.requests[-1].persona) == (None, "proud: hi", "You are Mira.")
        assert (await ask(client, CRISIS)).emotone["kind"] == "crisis"
        assert ((await desk.engine.read("hi")).emotion, responder.requests[-1].read_only) == ("hopeful", True)


async def test_a_bot_loads_no_model_and_a_worker_caches_nothing(start_worker, make_desk, monkeypatch):
    opened, open_model = [], _app.open_model
    monkeypatch.setattr(_app, "open_model", lambda config: opened.append(config) or open_model(config))
    await make_desk()
    assert opened == []
    await start_worker()
    assert opened[0].model.options.prefix_cache_mb == 0


async def test_a_history_beyond_a_nats_message_loses_its_oldest_turns(start_worker, desk, responder):
    await start_worker()
    turns = tuple(Turn("user", f"{number}" + "\N{DOG FACE}" * 5990) for number in range(64))
    await desk.workers.respond(Request(turns))
    assert responder.requests[0].turns == turns[-6:]


async def test_workers_take_only_what_they_have_room_for(start_worker, desk, responder, monkeypatch):
    monkeypatch.setenv("EMOTONE_MODEL__WORKER_REQUESTS", "2")
    workers = [await start_worker(), await start_worker()]
    responder.hold()
    texts = [f"message {number}" for number in range(7)]
    asked = asyncio.gather(*(desk.workers.respond(Request((Turn("user", text),))) for text in texts))
    await responder.asked(4)
    await depth_is(desk, 7)
    await until_called(desk.workers.queue, "has_lost", 2 * len(texts))  # Checking on a job must not double it.
    assert [worker.busy for worker in workers] == [2, 2]
    responder.release()
    assert [response.text for response in await asked] == [f"content: {text}" for text in texts]
    await depth_is(desk, 0)
    assert len(responder.requests) == 7


async def test_unset_a_workers_room_follows_its_models(start_worker, responder, monkeypatch):
    monkeypatch.delenv("EMOTONE_MODEL__WORKER_REQUESTS")
    responder.room = 9
    worker = await start_worker()
    assert worker.room == 9
    responder.room = 3
    assert worker.room == 3


async def test_a_worker_whose_model_is_broken_is_unwell_and_stops(desk, responder, port):
    async with open_worker(build_config({"monitoring": {"port": port}}, "the test")) as worker:
        responder.broken = True
        async with aiohttp.request("GET", f"http://127.0.0.1:{port}/health") as health:
            assert (health.status, (await health.json())["services"]) == (503, {"nats": True, "model": False})
        with pytest.raises(ModelError, match="stopped working"):
            await worker.serve(asyncio.Event())


async def test_a_slow_reply_stays_with_its_worker_even_while_that_stops(start_worker, desk, responder, monkeypatch):
    monkeypatch.setattr(working, "SILENCE_SECONDS", 1)
    first = await start_worker()
    responder.hold()
    reply = start(desk.engine, ANN, "hi")
    await responder.asked(1)
    await start_worker()
    first.stop.set()
    await until_called(Msg, "in_progress", 6)  # Four of these take as long as the silence that NATS allows.
    responder.release()
    assert ((await reply).text, len(responder.requests)) == ("content: hi", 1)


async def test_the_queue_is_in_memory_and_bounded_and_a_crisis_passes_it(onlooker, start_worker, make_desk, responder):
    await make_desk()
    desk = await make_desk(nats={"queued_requests": 1}, limits={"deadline_seconds": 45})
    config = (await onlooker.jetstream().stream_info(desk.workers.name)).config
    assert (config.storage, config.max_age) == ("memory", 45)
    await start_worker()
    responder.hold()
    first = start(desk.engine, ANN, "hi")
    await responder.asked(1)
    assert await desk.engine.reply(BOB, "hi") == notices.queue_full()
    assert (await desk.engine.reply(BOB, CRISIS)).kind == "crisis"
    assert await desk.engine.reply(BOB, "I could just die laughing, kms") == notices.queue_full(), "the model decides"
    responder.release()
    assert (await first).kind == "reply"


async def test_a_bot_admits_by_its_workers_pace(start_worker, make_desk, responder, skip_ahead):
    desk = await make_desk(limits={"deadline_seconds": 50})
    await start_worker()
    responder.hold()
    async with _app.timing_a_reply(desk):
        await responder.asked(1)
        skip_ahead(17)
        responder.release()
        await desk.engine.idle()
    responder.hold()
    first = start(desk.engine, ANN, "hi")
    await responder.asked(2)
    assert (await desk.engine.reply(BOB, "hi")).retry_after >= 17
    responder.release()
    assert (await first).kind == "reply"


async def test_forget_and_the_deadline_empty_the_queue_and_free_the_worker(start_worker, make_desk, responder):
    desk = await make_desk()
    waiting = start(desk.engine, ANN, "no worker has seen this")
    await depth_is(desk, 1)
    await desk.engine.forget(ANN)
    await desk.workers.drain()
    assert (await waiting, await desk.workers.queue.depth()) == (notices.DROPPED, 0)

    worker = await start_worker()
    responder.hold()
    taken = start(desk.engine, ANN, "taken")
    await responder.asked(1)
    await desk.engine.forget(ANN)
    await until(lambda: not worker.busy)
    assert (await taken, responder.seen) == (notices.DROPPED, ["taken"])

    hasty = await make_desk(limits={"deadline_seconds": 0.3})
    assert await hasty.engine.reply(BOB, "hi") == notices.TOO_SLOW
    await depth_is(desk, 0)


async def test_a_failure_on_a_worker_is_an_apology_that_quotes_nothing(start_worker, desk, responder, caplog):
    await start_worker()
    responder.script = [ValueError("my diary")]
    assert await desk.engine.reply(ANN, "my diary") == notices.FAILED
    assert "A worker failed: ValueError" in caplog.text
    assert "my diary" not in caplog.text


async def test_an_unreadable_job_is_dropped(start_worker, desk, caplog):
    await start_worker()
    await desk.workers.queue.offer("1", b"rubbish")
    await depth_is(desk, 0)
    assert "cannot read" in caplog.text
    assert (await desk.engine.reply(ANN, "hi")).kind == "reply"


async def test_with_no_worker_the_gateways_own_readers_choose_the_care(nats, make_desk, tmp_path, monkeypatch):
    def unreachable():
        raise ModelError("There is no network.")

    monkeypatch.setattr(remote, "GRACE_SECONDS", 0.1)
    desk, abuse = await make_desk(), "my dad hits me when he drinks. im 14"
    await asyncio.to_thread(desk.workers.standby.prepare(unreachable).join)
    assert await desk.engine.reply(ANN, abuse) == notices.FAILED
    await asyncio.to_thread(desk.workers.standby.prepare(lambda: built_readers(tmp_path)).join)
    assert (await desk.engine.reply(ANN, abuse)).care == "abuse"
    assert await desk.engine.reply(BOB, "I cut myself shaving") == notices.FAILED


async def test_with_no_worker_there_is_an_apology_and_crisis_help_but_no_health(
    start_worker, make_desk, port, monkeypatch, caplog
):
    async def platform(desk, stop, connected):
        connected(True)
        await stop.wait()

    monkeypatch.setattr(remote, "GRACE_SECONDS", 0.1)
    desk, stop = await make_desk(monitoring={"port": port}), asyncio.Event()
    serving = asyncio.create_task(supervise(desk, {"a": platform}, stop))
    await start_worker(nats={"key": KEY})
    assert "the same nats.key" in caplog.text
    assert await desk.engine.reply(ANN, "hi") == notices.FAILED
    assert "Run `emotone worker`" in caplog.text
    assert "988" in (await desk.engine.reply(ANN, "I want to kill myself")).text
    async with aiohttp.ClientSession(f"http://127.0.0.1:{port}") as session:
        health = await session.get("/health")
        assert (health.status, (await health.json())["services"]) == (503, {"workers": False})
        await start_worker()
        await eventually(desk.workers.has_worker)
        assert (await session.get("/health")).status == 200
        assert "emotone_worker_queue_depth 0.0" in await (await session.get("/metrics")).text()
    assert (await desk.engine.reply(ANN, "hi")).kind == "reply"
    stop.set()
    await serving


async def test_a_request_outlives_a_restart_of_nats(nats, start_worker, desk, responder, port, monkeypatch):
    monkeypatch.setenv("EMOTONE_MODEL__WORKER_REQUESTS", "1")
    await start_worker(monitoring={"port": port})
    responder.hold()
    replies = [start(desk.engine, user, user.user) for user in (ANN, BOB)]
    await responder.asked(1)
    await depth_is(desk, 2)
    nats.kill()
    await until(lambda: not desk.workers._client.is_connected)
    async with aiohttp.ClientSession(f"http://127.0.0.1:{port}") as session:
        assert (await session.get("/health")).status == 503
        assert "emotone_worker_requests 1.0" in await (await session.get("/metrics")).text()
    assert await desk.workers.screen("I want to kill myself")
    await asyncio.to_thread(nats.start)
    responder.release()
    assert [reply.text for reply in await asyncio.gather(*replies)] == [f"content: {ANN.user}", f"content: {BOB.user}"]


async def test_doctor_only_looks_and_chat_only_creates_a_missing_queue(onlooker, start_worker, make_desk, monkeypatch):
    async def sizes():
        return [stream.config.max_msgs for stream in await onlooker.jetstream().streams_info()]

    async def say_hi(session):
        assert (await session.ask("ann", "hi")).text == "content: hi"

    monkeypatch.setattr(terminal, "_serve_person", say_hi)
    visitor = build_config({"nats": {"queued_requests": 7}}, "the test")
    await start_worker()
    await doctor.diagnose(visitor)
    assert await sizes() == []
    await terminal.chat(visitor)
    assert await sizes() == [7]
    await make_desk(nats={"queued_requests": 9})
    assert await doctor.diagnose(visitor)
    await terminal.chat(visitor)
    assert await sizes() == [9]


async def test_one_worker_answers_a_roll_call_and_a_frozen_one_hides_no_other(start_worker, desk, monkeypatch):
    async def say_here(message):
        answered.append(message.subject)
        if not (frozen and message.subject == wire.roll_call):
            await message.respond(b"")

    answered, frozen, wire = [], False, desk.workers._wire
    monkeypatch.setattr(working, "_say_here", say_here)
    workers = [await start_worker(), await start_worker()]
    await asyncio.sleep(0)  # They subscribe.
    await asyncio.gather(*(worker._client.flush() for worker in workers))
    assert await desk.workers.has_worker()
    await asyncio.gather(*(worker._client.flush() for worker in workers))
    assert answered == [wire.roll_call]
    frozen = True
    monkeypatch.setattr(remote, "API_SECONDS", 0.3)
    await eventually(desk.workers.has_worker)


async def test_a_worker_that_is_kept_from_the_queue_says_why_once(onlooker, start_worker, desk, caplog):
    await onlooker.jetstream().add_consumer(desk.workers.name, durable_name="another")
    worker = await start_worker()
    assert [await worker._join_queue() for _ in range(2)] == [False, False]
    assert caplog.text.count("not allowed on workqueue stream") == 1
