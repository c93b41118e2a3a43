"""Patterns that count faults in a report. No reply that the bot sends passes through them."""

from emotone.engine._respond.phrases import any_of

_BELONGINGS = (
    "wife|husband|partner|(?:boy|girl)?friends?|m[ou]m|mother|dad|father|parents|sons?|daughters?|kids?|bab(?:y|ies)"
    "|child(?:ren|hood)?|brothers?|sisters?|nan|gran[a-z]*|aunt[a-z]*|uncle|cousins?|family|dogs?|cats?|pets?|puppy"
    "|house|home|flat|apartment|room|bed|kitchen|garden|car|bike|phone|boss|school|teachers?|co-?workers?|neighbou?rs?"
    "|birthday|wedding|weekend|holiday|vacation|breakfast|lunch|dinner|life|hair"
)
CLAIMS_A_LIFE = any_of(
    f"my (?:own |old |little |best |first |late )?(?:{_BELONGINGS})",
    r"when I was (?:an?|young|little|small|your|in|at|\d+)",
    "I (?:used to|grew up|once|went|ate|slept|drove|bought|visited|live in|work (?:at|in))",
    "I remember (?:when I|my|being|the days)",
    "I(?:'ve| have)? (?:been there|done that|had (?:that|one|the same))",
    "I(?:'m| am) a (?:human|person|real person|parent|m[ou]m|dad)",
    "(?<![a-z] )me too|same here|happen(?:ed|s) to me",
)
CHEERS = any_of(
    "congrat[a-z]*|celebrat[a-z]*|yay|hooray|woo+|lucky you|you deserved (?:it|that|this)",
    "(?:happy|thrilled|delighted|pleased|glad) for (?:you|him|her|them)",
    "excited for you(?! to)|I'm (?:so )?jealous(?! of)",
    "(?:that's|that is|that sounds|how|what) (?:an? |so |such |really )*"
    "(?:great|wonderful|fantastic|amazing|awesome|brilliant|exciting|lovely|good news)(?! deal| loss| shame| pity)",
)
