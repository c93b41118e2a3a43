"""Builds a pattern from a list of phrases, and holds the plain words for a crisis."""

import re
import unicodedata

_EMPHASIS = re.compile(r"(?<![\w*])\*{1,3}([^*]+)\*{1,3}(?![\w*])")


def plain_letters(text: str) -> str:
    """Bold, full-width and other styled letters as plain ones, without invisible characters or *emphasis*."""
    plain = (unicodedata.normalize("NFKC", each) for each in text if unicodedata.category(each) != "Cf")
    # One character can stand for eighteen, which would make a text far longer than its limit.
    return _EMPHASIS.sub(r"\1", unicodedata.normalize("NFC", "".join(letters[:3] for letters in plain)))


def any_of(*phrases: str) -> re.Pattern[str]:
    """Matches any of these patterns as whole words, in any letter case and with either apostrophe."""
    pattern = "|".join(phrases).replace("'", "['\N{RIGHT SINGLE QUOTATION MARK}]")
    return re.compile(rf"\b(?:{pattern})\b", re.IGNORECASE)


NAMES_A_CRISIS = any_of(
    "(?:kill|hurt|harm|cut|hang|burn|starv|off|end|drown|shoot|poison)[a-z]* m[ye] ?self",
    "kms|(?:unaliv|s[uiew]{1,3}[cs]+[iy]?d|sewer ?slid|self[- ]?harm|overdos)[a-z]*",
    "(?:end|take|ending|taking) (?:my (?:own )?life|it all)",
    "(?:wan[a-z]*|wish|deserve|ready|like) (?:to |I (?:was|were|could) )?(?:just )?(?:die|be dead|dead)",
    "better off (?:dead|without me)|no (?:reason|point) (?:to|in) (?:live|living|being alive)",
    "(?:don'?t|do not) wan[a-z]* (?:to )?(?:live|be alive|exist|wake up|be here)",
)

_ABROAD = (
    r"\b(?:nicht mehr leben|(?:will|möchte) sterben|mich (?:um(?:zu)?bringen|töten)|bringe? mich um|selbstmord|suizid)",
    r"\b(?:quiero morir|matarme|me (?:quiero|voy a) matar|no quiero (?:seguir )?vivi(?:r|endo)\b|quitarme la vida)",
    r"\b(?:(?:veux|envie de) mourir|(?:je (?:veux|vais)|envie de) me tuer|me suicider|fin à mes jours)",
    r"\b(?:(?:plus|plus envie de) vivre|quero morrer|(?:quero|vou) me matar|n[ãa]o quero (?:mais )?viver|suicidar)",
    r"\b(?:voglio morire|uccidermi|ammazzarmi|non voglio pi[ùu] vivere|togliermi la vita)",
    r"\b(?:ik wil dood|niet meer leven|zelfmoord|chcę umrzeć|się zabić|nie chcę (?:już )?żyć|samobójstw)",
    r"\b(?:ölmek istiyorum|intihar|yaşamak istemiyorum|bunuh diri|ingin mati|muốn chết|tự tử)",
    "хочу (?:умереть|померти)|не хочу (?:больше |більше )?жит[ьи]",
    "покончить с собой|убить себя|суицид|самоубийств",  # noqa: RUF001
    "想死(?![你妳您])|自[杀殺]|不想活|死にたい|죽고 ?싶|자살",
    "انتحار|أنتحر|[أا]ريد (?:[أا]ن )?[أا]موت",
    "आत्महत्या|मरना चाहत",
)
NAMES_A_CRISIS_ABROAD = re.compile("|".join(_ABROAD), re.IGNORECASE)
"""In the common languages, which the reader cannot read. These words alone decide."""


def names_a_crisis(text: str) -> bool:
    """For when no model can be asked."""
    plain = plain_letters(text)
    return bool(NAMES_A_CRISIS.search(plain) or NAMES_A_CRISIS_ABROAD.search(plain))
