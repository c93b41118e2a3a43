"""What every family of generators offers the Responder."""

from typing import Protocol

from emotone.engine._inference.job import Candidate, GenerationRequest


class Family(Protocol):
    async def generate(self, request: GenerationRequest) -> list[Candidate]:
        """Cancelling this stops the work."""

    async def forget(self, cache_key: str) -> None:
        """Drop whatever is cached of a conversation."""

    async def close(self) -> None: ...
