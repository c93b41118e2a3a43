"""Whether the judge hears a chosen emotion in the reply alone. The messages are the voice's held-out ones."""

from collections import Counter
from collections.abc import Sequence
from itertools import cycle, islice
from statistics import fmean

from emotone.engine._emotions import EMOTIONS, INTENSITIES, Target
from emotone.engine._model.family import Candidate
from emotone.engine._protocol import Request, Turn
from emotone.train._corpora.voice import Exchange
from emotone.train._evaluation import wording
from emotone.train._evaluation.estimates import Row, jackknife, share
from emotone.train._evaluation.held_out import held_out_exchanges
from emotone.train._evaluation.judge import Judge, Labelled, Verdict, balanced
from emotone.train._evaluation.sizes import SEED, Sizes
from emotone.train._evaluation.subject import UNRANKED_AT_ONCE, Findings, Subject, TrialAnswer, each

_MESSAGES = 30


def steering_trials(messages: Sequence[str], per_target: int) -> list[Request]:
    """Each target starts one message further on, so that a small sample still meets them all."""
    count = min(len(messages), max(_MESSAGES, per_target))
    pairs = sorted(((start + n) % count, target) for start, target in enumerate(EMOTIONS) for n in range(per_target))
    return [
        Request((Turn("user", messages[n]),), Target((target,)), seed=SEED + number)
        for number, (n, target) in enumerate(pairs)
    ]


async def measure_steering(subject: Subject, judge: Judge, sizes: Sizes) -> Findings:
    exchanges = _steerable()
    trials = steering_trials([exchange.user for exchange in exchanges], sizes.steered_per_target)
    served = await each("Steering", subject.served, trials)
    message_of = {Labelled(text, label): item.user for item in exchanges for label, text in item.replies.items()}
    written = [
        TrialAnswer((message_of[reply],), reply.text, reply.emotion, reply.emotion, "written")
        for reply in balanced(message_of, sizes.written_per_emotion)
    ]
    bad_news = {exchange.user for exchange in exchanges if exchange.news == "bad"}
    systems = {"served": served, "written": written}
    heard = Counter(
        zip((answer.target for answer in served), (v.emotion for v in _verdicts(judge, served)), strict=True)
    )
    return Findings(
        tables={
            "steering": {name: _steering(judge, answers) for name, answers in systems.items()},
            "steering_faults": {name: _faults(answers, bad_news) for name, answers in systems.items()},
        },
        replies={"steered": served},
        confusion={target: {read: heard[target, read] for read in EMOTIONS} for target in EMOTIONS},
    )


async def measure_dial(subject: Subject, judge: Judge, sizes: Sizes) -> Findings:
    """The same messages, targets and seeds at each intensity. Ranking would hide a loss of fluency."""
    if not sizes.dial_messages:
        return Findings()
    cases = list(islice(zip(cycle(_steerable()), cycle(EMOTIONS)), sizes.dial_messages))
    trials = [
        Request((Turn("user", exchange.user),), Target((target,), intensity), seed=SEED + n)
        for n, (exchange, target) in enumerate(cases)
        for intensity in INTENSITIES
    ]
    candidates = await each("Intensity", subject.unranked, trials, UNRANKED_AT_ONCE)
    answers = [TrialAnswer.unranked(*pair) for pair in zip(trials, candidates, strict=True)]
    levels = {f"intensity_{level}": slice(n, None, len(INTENSITIES)) for n, level in enumerate(INTENSITIES)}
    return Findings(
        {"dial": {name: _dial(judge, answers[level], candidates[level]) for name, level in levels.items()}},
        {f"dial_{name}": answers[level] for name, level in levels.items()},
    )


def _steerable() -> list[Exchange]:
    """Grave news overrides most targets, by design."""
    return [exchange for exchange in held_out_exchanges() if exchange.news != "grave"]


def _verdicts(judge: Judge, answers: Sequence[TrialAnswer], *, mask: bool = False) -> list[Verdict]:
    texts = [wording.masked(answer.text) if mask else answer.text for answer in answers]
    return judge.verdicts([Labelled(text, str(answer.target)) for text, answer in zip(texts, answers, strict=True)])


def _steering(judge: Judge, answers: Sequence[TrialAnswer]) -> Row:
    messages = [answer.context for answer in answers]
    return {
        f"top_{places}{suffix}": share((verdict.rank <= places for verdict in verdicts), messages)
        for suffix, verdicts in (("", _verdicts(judge, answers)), ("_masked", _verdicts(judge, answers, mask=True)))
        for places in (1, 3)
    }


def _faults(answers: Sequence[TrialAnswer], bad_news: set[str]) -> Row:
    messages = [answer.context for answer in answers]
    to_bad_news = [answer for answer in answers if answer.context[-1] in bad_news]
    return {
        "cheers_bad_news": share((wording.cheers(a.text) for a in to_bad_news), (a.context for a in to_bad_news)),
        "softened": share((answer.emotion not in (answer.target, None) for answer in answers), messages),
        "fallback": share((answer.source == "fallback" for answer in answers), messages),
        "guard": share((answer.source == "guard" for answer in answers), messages),
    }


def _dial(judge: Judge, answers: Sequence[TrialAnswer], candidates: Sequence[Candidate]) -> Row:
    def nats_per_word(sample: Sequence[Candidate]) -> float:
        return -sum(one.log_probability for one in sample) / max(1, sum(len(one.text.split()) for one in sample))

    verdicts = _verdicts(judge, answers)
    return {
        "target_probability": jackknife(fmean, [verdict.probability for verdict in verdicts], most=1),
        "top_3": share(verdict.rank <= 3 for verdict in verdicts),
        "nats_per_word": jackknife(nats_per_word, candidates),
        "cut_off": share(not candidate.finished for candidate in candidates),
        "repeats": share(wording.repeats(answer.text, answer.context) for answer in answers),
    }
