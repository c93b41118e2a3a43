"""What every family of generators offers: candidates to the Responder, and likelihoods to an evaluation."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol, TypeVar

from emotone.engine._emotions import NEUTRAL, Target
from emotone.engine._model.prompt import Style
from emotone.engine._model.reader import Reading
from emotone.engine._protocol import Request

Result = TypeVar("Result")

_EMOTIONS_SHARE = {1: 0.3, 2: 0.7, 3: 1.0, 4: 1.2, 5: 1.4}
"""The emotion's share of the mix at each intensity. The rest is `neutral`, which is negative for a share over 1."""
_MAY_BE_INVENTED = 0.4
"""Under a half, since a made-up fact is worse than a needless "I don't know"."""


@dataclass(frozen=True)
class Steering:
    """How a reply is to be written."""

    target: Target | None
    unasked: bool = False
    """Nobody chose this emotion. The backbone then makes the most sense with little of the adapter."""
    cues: tuple[str, ...] = ()
    """Words for the slot, after the emotion, such as `in French`."""
    gentle: bool = False
    """It follows a care answer. The adapter then has its whole strength, as only it has learnt what is safe to say."""
    will_do: Callable[["Candidate"], bool] = lambda _: False
    """Once a candidate passes this, the slowest may be left unfinished, and are not returned."""

    def strength(self, style: Style) -> float:
        return 1 if self.gentle else style.strength_for(None if self.unasked else self.target)

    @property
    def mix(self) -> dict[str, float]:
        """The weight of each label in the reply's emotion."""
        if not self.target:
            return {}
        share = _EMOTIONS_SHARE[self.target.intensity]
        mix = dict.fromkeys(self.target.emotions, share / len(self.target.emotions))
        return mix | {NEUTRAL: mix.get(NEUTRAL, 0) + 1 - share}


@dataclass(frozen=True)
class Candidate:
    text: str = field(repr=False)
    log_probability: float
    finished: bool
    """It ended by itself, not at the length limit."""
    verdict: Mapping[str, float] | None = None
    """The odds of each rating, where the generator has a critic."""
    claim: Mapping[str, float] | None = None
    """The odds of each `Claim`, where a probe gives them. They mean something only if a fact was asked for."""

    @property
    def may_be_invented(self) -> bool:
        return self.claim is not None and self.claim["invented"] >= _MAY_BE_INVENTED

    @property
    def gives_a_fact(self) -> bool:
        """One that the prompt holds. Without the probe, that is taken on trust."""
        return self.claim is None or (self.claim["supported"] > self.claim["declined"] and not self.may_be_invented)


class Prefill(NamedTuple):
    """A request that the generator has read."""

    probes: Reading | None
    """What the generator itself makes of the message, if it has probes."""
    write: Callable[[Steering], Awaitable[list[Candidate]]]
    """Call it once at most."""


class Likelihood(NamedTuple):
    log_probability: float
    tokens: int
    """With the end token."""


class Family(Protocol):
    def read(self, request: Request, candidates: int) -> AbstractAsyncContextManager[Prefill]:
        """Leaving the context stops the work. A crowd may get fewer candidates."""

    async def likelihood(self, request: Request, reply: str, draws: int) -> Likelihood:
        """The likelihood of a given reply under the request's target, averaged over that many draws of any latent."""

    async def forget(self, cache_key: str) -> None:
        """Drop whatever is cached of a conversation."""

    async def close(self) -> None: ...


class DecoderThread(ThreadPoolExecutor):
    """The one thread on which a generator runs its network, off the event loop."""

    def __init__(self) -> None:
        super().__init__(1, thread_name_prefix="emotone-decoder")

    async def run(self, work: Callable[[], Result]) -> Result:
        return await asyncio.wrap_future(self.submit(work))

    async def close(self) -> None:
        await asyncio.to_thread(self.shutdown, cancel_futures=True)


async def generate(family: Family, request: Request, candidates: int = 1) -> list[Candidate]:
    """Raw candidates under the request's own target: nothing is screened, planned or ranked."""
    async with family.read(request, candidates) as prefill:
        return await prefill.write(Steering(request.target))
