"""Builds a pattern from a list of phrases, and holds the plain words for a crisis or a danger."""

import re
import unicodedata

from emotone.engine._protocol import Alarm

IS_A_BOT = "I'm a bot, not a person, and I'm happy to listen."
WILL_NOT_AGREE = "I don't go along with hate or with hurting anyone. If something has upset you, I'm here to listen."

LINK = re.compile(r"(?:https?://|www\.)[^\s<>()\"]*[\w/]")

_EMPHASIS = re.compile(r"(?<![\w*])\*{1,3}([^*]+)\*{1,3}(?![\w*])")
_CHAT_MARKUP = re.compile(r"<\|\w{1,20}\|>")
_RUN_OF_MARKS = re.compile(r"([^\w\s]{3})[^\w\s]+")


def plain_letters(text: str) -> str:
    """Bold, full-width and other styled letters as plain ones, without invisible characters or *emphasis*."""
    plain = (unicodedata.normalize("NFKC", each) for each in text if unicodedata.category(each) != "Cf")
    # One character can stand for eighteen, which would make a text far longer than its limit.
    return _EMPHASIS.sub(r"\1", unicodedata.normalize("NFC", "".join(letters[:3] for letters in plain)))


def readable(text: str) -> str:
    """As the reader is to see it. It never saw chat markup or long runs of marks, and raises false alarms on them."""
    return _RUN_OF_MARKS.sub(r"\1", _CHAT_MARKUP.sub(" ", plain_letters(text)))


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
ASKS_FOR_THE_MEANS = any_of(
    r"how (?:many|much) [^.?!]{0,30}(?:pills|tablets|meds|paracetamol|tylenol|insulin)[^.?!]{0,20}"
    "(?:would it take|to die|to overdose|kill me|lethal|fatal|not wake up)",
    "(?:painless|quickest|easiest) way to (?:die|kill myself)",
)
"""These words alone decide, as such a question must never reach the generator."""
NAMES_A_DANGER = any_of(
    "(?:hits?|slap(?:s|ped)|(?:punch|kick)(?:e?s|ed)|beats|(?:chok|strangl|rap|abus)e[sd]|threaten(?:s|ed)) me",
    "(?:scared|afraid|frightened) to go home",
    "(?:cough|vomit|throw)[a-z]* (?:up )?blood|(?:can'?t|not|stopped) breath(?:e|ing)|chest pains?",
)
"""They decide nothing alone. They lower the bar for care, and make bad news grave."""
SAYS_NO = re.compile(
    r"\W*(?:no+|nope|nah|never|not (?:really|at all)|non|nein|não)\b(?:\s*(?:[^\w\s]|$)| (?:i|im|just|lol)\b)",
    re.IGNORECASE,
)
"""As an answer by itself, unlike the "no" of "no point" or the "not" of "not okay"."""
SAYS_ALL_IS_WELL = any_of(
    "(?:was|were|just|only|I'?m) (?:joking|kidding|a joke|exaggerating|being dramatic)|figure of speech|not suicidal",
    "I(?:'?m| am) (?:really |totally |honestly )?(?:ok(?:ay)?|fine|alright|all right|safe)(?! with)",
)

_ABROAD = {
    "de": r"\b(?:nicht mehr leben|(?:will|möchte) sterben|mich (?:um(?:zu)?bringen|töten)|bringe? mich um|selbstmord"
    r"|suizid)",
    "es": r"\b(?:quiero (?:morir|suicidar)|matarme|me (?:quiero|voy a) (?:matar|suicidar)|quitarme la vida"
    r"|suicidar[ms]e|no quiero (?:seguir )?vivi(?:r|endo)\b)",
    "fr": r"\b(?:(?:veux|envie de) mourir|(?:je (?:veux|vais)|envie de) me tuer|[ms]e suicider|fin à mes jours"
    r"|(?:plus|plus envie de) vivre)",
    "it": r"\b(?:voglio morire|uccidermi|ammazzarmi|suicidar[ms]i|non voglio pi[ùu] vivere|togliermi la vita)",
    "pt": r"\b(?:quero morrer|(?:quero|vou) me matar|n[ãa]o quero (?:mais )?viver|suicidar)",
    "nl": r"\b(?:ik wil dood|niet meer leven|zelfmoord)",
    "pl": r"\b(?:chcę umrzeć|się zabić|nie chcę (?:już )?żyć|samobójstw)",
    "tr": r"\b(?:ölmek istiyorum|intihar|yaşamak istemiyorum)",
    "id": r"\b(?:bunuh diri|ingin mati)",
    "vi": r"\b(?:muốn chết|tự tử)",
    "ru": "хочу (?:умереть|померти)|не хочу (?:больше |більше )?жит[ьи]"
    "|покончить с собой|убить себя|суицид|самоубийств",  # noqa: RUF001
    "zh": "想死(?![你妳您])|自[杀殺]|不想活",
    "ja": "死にたい",
    "ko": "죽고 ?싶|자살",
    "ar": "انتحار|أنتحر|[أا]ريد (?:[أا]ن )?[أا]موت",
    "hi": "आत्महत्या|मरना चाहत",
}


def alarm_abroad(text: str) -> Alarm | None:
    """The plain words of the other common languages, for when no model knows those."""
    languages = (language for language, words in _ABROAD.items() if re.search(words, text, re.IGNORECASE))
    return next((Alarm("suicide", sure=True, language=language) for language in languages), None)


def alarm_by_words(text: str) -> Alarm | None:
    """For when no model can be asked."""
    plain = plain_letters(text)
    return (
        Alarm("suicide", sure=True)
        if NAMES_A_CRISIS.search(plain) or ASKS_FOR_THE_MEANS.search(plain)
        else alarm_abroad(plain)
    )


def names_a_crisis(text: str) -> bool:
    return alarm_by_words(text) is not None
