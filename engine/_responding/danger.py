"""Plain words for being abused, or for a medical emergency. The reader can miss them, and no reply may cheer them."""

from emotone.engine._responding.phrases import any_of

_SOMEONE = (
    "(?:s?he|they|someone|somebody|(?:my|our) (?:\\w+ )?boss"  # Any other boss is a game's.
    "|(?:my|our|an?|this|that|the|some) (?:\\w+[ -])?(?:step-?)?(?:husband|wife|partner|[bg]f|ex"
    "|(?:boy|girl)friend|fianc\\w+|dad|father|m[ou]m|mother|parents?|brother|sister|uncle|aunt|cousin|son|daughter"
    "|grand\\w+|carer|coach|teacher|roommate|flatmate|friend|man|guy|stranger))"
)
_HABITUALLY = "(?:'s|'ve| (?:has|have|is|was|been|keeps?|kept|started|used to|tried to|still|just|always|\\w+ly)){0,3}"
_HARM_ME = "(?:kill|hurt|hit|beat) me"
_STRIKES = "(?:hitt?|beat|punch|slapp?|kick|choke?|strangle?|stabb?)(?:s|es|d|ed|ing)?"
_WHERE_OR_WHEN = (
    "(?:the |a |my |his |her |our |their )?(?:home|house|place|flat|school|work|party|bar|pub|night|bedtime|dinner"
    "|weekends?|least|times|random|any|every|slightest|\\d)"
)
# Each ending excuses only its own verb: "beat me 3-1" is a score, and "hit me 3 times" is not.
_FIGURES_OF_SPEECH = (
    f"beat\\w* me (?:at (?!{_WHERE_OR_WHEN})|to (?:it|the (?!ground|floor))|for (?:first|the (?:title|job|\\w+ place))"
    "|in (?:chess|cards|(?:a |the )?(?:\\w+ )?(?:game|race|match|final|quiz))"
    "|\\d+(?: ?[-:] ?| to )\\d+\\b(?! times)|by (?:\\d|an? (?:mile|hair|point|second)|one|two|three))",
    "kick\\w* me (?:out|off|from)\\b",
    "hit\\w* me up\\b",
    "\\w+ me with (?:a pillow|a snowball|the news|a (?:\\w+ )?question)",
)
_VIOLATES = "rap(?:ed|es|ing)|molest\\w+|grop(?:ed|es|ing)|(?:sexually )?(?:abus(?:ed|es|ing)|assault\\w+)"

NAMES_A_DANGER = any_of(
    f"{_SOMEONE}{_HABITUALLY} (?!{'|'.join(_FIGURES_OF_SPEECH)}){_STRIKES} me",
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
