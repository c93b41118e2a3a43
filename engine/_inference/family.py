"""What every family of generators offers: candidates to the Responder, and likelihoods to an evaluation."""

from typing import NamedTuple, Protocol

from emotone.engine._inference.job import Candidate, GenerationRequest


class Likelihood(NamedTuple):
    log_probability: float
    tokens: int
    """With the end token."""


class Family(Protocol):
    async def generate(self, request: GenerationRequest) -> list[Candidate]:
        """Cancelling this stops the work."""

    async def likelihood(self, request: GenerationRequest, reply: str) -> Likelihood:
        """Of a given reply, without guidance. A latent is averaged over as many draws as the request has candidates."""

    async def forget(self, cache_key: str) -> None:
        """Drop whatever is cached of a conversation."""

    async def close(self) -> None: ...
