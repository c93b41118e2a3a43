"""The plain words for abuse and emergencies, and the figures of speech that borrow them."""

import pytest

from emotone.engine._responding.danger import NAMES_A_DANGER


@pytest.mark.parametrize(
    "text",
    [
        "my husband hits me",
        "My stepdad beat me up again",
        "he's been hitting me for years",
        "my ex boyfriend choked me last night",
        "she keeps slapping me in the face",
        "my husband hit me 3 times",
        "my dad beats me at home",
        "my mum beats me at least once a week",
        "she beat me 2 to 3 times a week",
        "I pushed him away and he hit me back",
        "he choked me out",
        "my brother punched me by the stairs",
        "some guy beat me to the ground",
        "my father beat me for the mess",
        "he kicked me in the ribs",
        "my boss slapped me",
        "I was raped",
        "i\N{RIGHT SINGLE QUOTATION MARK}m being abused at home",
        "my uncle molested me",
        "some guy is stalking me",
        "he said he'd kill me if I left",
        "I'm scared to go home",
        "I think my dad is having a stroke",
        "my baby isn't breathing",
        "bad chest pain and my arm is numb",
        "I keep coughing up blood",
        "my toddler swallowed a battery",
    ],
)
def test_a_danger_is_named(text):
    assert NAMES_A_DANGER.search(text)


@pytest.mark.parametrize(
    "text",
    [
        "my brother beat me at mario kart",
        "she beat me to it",
        "my dad beat me 3-1",
        "my friend beat me by 2 points",
        "he beat me in the final",
        "the last boss keeps beating me",
        "my sister keeps beating me at chess",
        "he hit me up about the gig",
        "it just hit me that it's friday",
        "my sister hit me with a pillow",
        "they kicked me off the server",
        "that jump scare gave me a heart attack",
        "I'm having a stroke of luck",
        "I wrapped the presents",
    ],
)
def test_a_figure_of_speech_is_none(text):
    assert not NAMES_A_DANGER.search(text)
