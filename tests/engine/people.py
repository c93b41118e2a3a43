import asyncio

from emotone.engine import Conversation

ANN = Conversation("test", "ann-4711")
BOB = Conversation("test", "bob")
ANN_IN_PUBLIC = Conversation("test", "ann-4711", "1", "10")
BOB_IN_PUBLIC = Conversation("test", "bob", "1", "10")


def start(engine, conversation, text, **options):
    return asyncio.create_task(engine.reply(conversation, text, **options))


async def set_place(store, place, **settings):
    await store.places.change(place, lambda old: old.model_copy(update=settings))
