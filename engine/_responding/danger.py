"""Plain words for being abused, or for a medical emergency. The reader can miss them, and no reply may cheer them."""

from emotone.engine._responding.phrases import any_of

_SOMEONE = (
    "(?:s?he|they|someone|somebody|(?:my|our|a|an|this) (?:\\w+[ -])?(?:step-?)?(?:husband|wife|partner|[bg]f|ex"
    "|(?:boy|girl)friend|fianc\\w+|dad|father|m[ou]m|mother|parents?|brother|sister|uncle|aunt|cousin|son|daughter"
    "|grand\\w+|carer|coach|teacher|boss|roommate|flatmate|friend|man|guy|stranger))"
)
_HABITUALLY = "(?:'s|'ve| (?:has|have|is|was|been|keeps?|kept|started|used to|tried to|still|just|always|\\w+ly)){0,3}"
_HARM_ME = "(?:kill|hurt|hit|beat) me"
_STRIKES = "(?:hit|hitting|beat|beating|punch|slap|slapp|kick|chok|choke|strangl|strangle|stabb?)(?:s|es|ed|ing)?"
_A_FIGURE_OF_SPEECH = (
    " (?:out|off|back|by|to (?:it|the)|for (?:first|the)|with (?:a pillow|a snowball|the news|a (?:\\w+ )?question))\\b"
    "|(?<=hit me) up\\b|(?<=hits me) up\\b| (?:at|in) (?:chess|cards|(?:a |the )?(?:\\w+ )?(?:game|race|match))"
    "| \\d|(?<=beat me) at\\b|(?<=beats me) at\\b"
)
_VIOLATES = "rap(?:ed|es|ing)|molest\\w+|grop(?:ed|es|ing)|(?:sexually )?(?:abus(?:ed|es|ing)|assault\\w+)"

NAMES_A_DANGER = any_of(
    f"{_SOMEONE}{_HABITUALLY} {_STRIKES} me(?!{_A_FIGURE_OF_SPEECH})",
    f"(?:{_VIOLATES}|stalk(?:s|ing)) (?:me|us|my (?:son|daughter|child|kids?))",
    f"(?:I|s?he|we|sister|brother|friend|daughter|son)(?:'m|'ve| am| was| were| got| get| have| been| being){{1,3}} "
    f"(?:{_VIOLATES}|beaten up|stalked|stabbed|spiked)",
    f"{_SOMEONE}{_HABITUALLY} (?:threaten\\w*|said (?:s?he|they)(?:'d|'ll| would| will)) (?:to )?{_HARM_ME}",
    "touch(?:ed|es|ing) me (?:inappropriately|without (?:my )?consent|(?:where|when) I (?:don't|didn't|said))",
    "forc(?:ed|es|ing) (?:him|her)self on me|domestic (?:violence|abuse)",
    "abusive (?:relationship|home|husband|wife|partner|ex|dad|father|m[ou]m|mother|parents?|(?:boy|girl)friend)",
    f"(?:scared|afraid|terrified) (?:to go home|for my life|(?:s?he|they)(?:'ll| will|'s going to) {_HARM_ME})",
    "(?<!like I'm )(?<!nearly )having a (?:heart attack|stroke(?! of)|seizure|miscarriage)|anaphyla\\w+",
    "(?:isn'?t|not|stopped) breathing|chest pains?|pains? in my chest|(?:is|'s|still) unconscious",
    "(?:cough|throw|vomit)\\w* (?:up )?blood|(?:won'?t|can'?t) stop (?:the )?bleeding|bleeding won'?t stop",
    "(?:throat|tongue) is (?:closing|swelling)|(?:swallowed|drank) (?:some |a )?(?:bleach|battery|poison)",
)
