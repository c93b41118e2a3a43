"""The default recipe's prompt, against transformers' rendering of the backbone's own template."""

import re

import pytest
from transformers import PreTrainedTokenizerFast

from emotone.engine._model.prompt import PromptFormat
from emotone.engine._protocol import Request
from emotone.train._corpora.empathetic import as_turns
from tests.engine.model.test_prompt import DEFAULT, published


@pytest.mark.parametrize("persona", ["", "You are Polly, a pirate's parrot."])
def test_smollm3s_format_is_what_its_own_template_renders_without_the_date(persona):
    smollm3 = PromptFormat(published("tokenizer.json"), DEFAULT)
    turns = as_turns(["hi there", "Hello! How was it?", "I got the job!"])
    messages = [{"role": "system", "content": f"{DEFAULT.system_prompt} {persona or DEFAULT.persona}"}]
    messages += [{"role": turn.role.replace("bot", "assistant"), "content": turn.text} for turn in turns]
    tokenizer = PreTrainedTokenizerFast(tokenizer_file=str(published("tokenizer.json")))
    template = published("chat_template.jinja").read_text(encoding="utf-8")
    rendered = tokenizer.apply_chat_template(
        messages, chat_template=template, tokenize=False, add_generation_prompt=True, enable_thinking=False
    )
    ids = smollm3.prompt(Request(turns, persona=persona), 1024).ids
    assert tokenizer.decode(ids, clean_up_tokenization_spaces=False) == re.sub(r"Today Date: .*\n", "", rendered)
