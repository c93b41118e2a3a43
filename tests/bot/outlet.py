from dataclasses import dataclass, field

from emotone.bot._commands import split_command
from emotone.bot._outlet import Message
from emotone.engine import Conversation

DM = Conversation("test", "1")
GROUP = Conversation("test", "1", "50", "500")
NEIGHBOUR = Conversation("test", "2", "50", "500")


@dataclass
class RecordingOutlet:
    is_interaction: bool = False
    how_to_reach: str = "Mention me."
    admin: bool = False
    reachable: bool = True
    servers: frozenset = frozenset()
    sent: list = field(default_factory=list)
    whispered: list = field(default_factory=list)
    edited: list = field(default_factory=list)
    typed: bool = False
    removed: bool = False

    @property
    def text(self):
        [answer] = self.sent
        return answer.text

    async def typing(self):
        self.typed = True

    async def send(self, answer):
        self.sent.append(answer)
        return "sent-id"

    async def edit(self, message_id, answer):
        self.edited.append((message_id, answer.text))
        return self.reachable

    async def whisper(self, answer):
        self.whispered += [answer] * self.reachable
        return self.reachable

    async def remove(self):
        self.removed = True

    async def is_admin(self):
        return self.admin

    is_moderator = is_admin

    async def is_member(self, servers):
        return bool(servers & self.servers)


async def say(desk, conversation, text, **outlet_options):
    outlet = RecordingOutlet(**outlet_options)
    if command := split_command(text):
        await desk.command(conversation, *command, outlet)
    else:
        await desk.message(Message(conversation, None, text), outlet)
    return outlet
