"""The generator's prompt."""

from itertools import pairwise

import pytest

from emotone.engine._inference.prompt import PromptFormat, Style
from emotone.engine._protocol import Request
from emotone.train._evaluation.corpus import as_turns
from tests.models import tiny


@pytest.fixture(scope="module")
def prompts(tmp_path_factory):
    return PromptFormat(tiny.write_llama(tmp_path_factory.mktemp("llama")) / "tokenizer.json", Style(**tiny.DIAL))


def test_a_long_chat_seldom_loses_its_prefix(prompts):
    turns = as_turns(tiny.MESSAGES[:81])
    series = [prompts.prompt(Request(turns[:end]), 384).ids for end in range(1, 82, 2)]
    misses = sum(after[: len(before)] != before for before, after in pairwise(series))
    assert 0 < misses <= 6
