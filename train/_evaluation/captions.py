"""The words around the figures. docs/evaluation.md describes each method."""

TABLES = {
    "likelihood": (
        "Likelihood",
        "Of people's replies, given the classifier's label of each. Only bits per byte compares across tokenizers. "
        "A latent is averaged over draws from its prior, so these err on the high side.",
    ),
    "emotion_accuracy": (
        "Emotion accuracy, by the paper's protocol",
        "One unranked reply, conditioned on the bundle's own classifier's label of the true reply, and read by that "
        "classifier. Intensity 3 is the whole emotion, as in the paper.",
    ),
    "wording": (
        "Wording",
        "On the same contexts. As served there is no target; unranked replies are those of intensity 2 above. "
        "Distinct-n falls as a sample grows, so compare it only at one size.",
    ),
    "faults": (
        "Faults",
        "Found by patterns, which miss some. The ranker drops claims of a human life by the same pattern, so the "
        "unranked row is the one that tests the generator.",
    ),
    "relevance": ("Relevance", "How often the judge's encoder picks a reply's own context out of 20. Chance is 5%."),
    "steering": (
        "Steering",
        "The judge reads the reply alone. Chance is 3% and 9%. The aim is to be level with the held-out written "
        "replies: a higher score tends to mean slogans.",
    ),
    "steering_faults": ("Under a target", "The same replies. Fallbacks, guards and softened targets are judged too."),
    "dial": (
        "Intensity",
        "Unranked replies to the same messages, targets and seeds. The target should grow likelier to the judge, "
        "while the generator's own surprise at its words stays low.",
    ),
    "chats": ("Long chats", "Every reply of each chat, with no target."),
    "judge": ("The judge's own accuracy", "On situations of the corpus's test split, balanced over the 32 emotions."),
}

NAMES = {
    "served": "As served",
    "written": "Written replies",
    "bleu": "BLEU",
    "distinct_1": "Distinct-1",
    "distinct_2": "Distinct-2",
    "distinct_2_of_people": "Distinct-2, of people's",
    "words": "Words a reply",
    "sorry_to_hear": '"Sorry to hear"',
    "fallback": "Written fallback",
    "guard": "A guard's answer",
    "top_1": "Top-1",
    "top_3": "Top-3",
    "top_1_masked": "Top-1, masked",
    "top_3_masked": "Top-3, masked",
}

PLAIN_NUMBERS = {"perplexity": 1, "bits_per_byte": 3, "bleu": 2, "words": 1, "nats_per_word": 2}
"""The measures that are not shares, with their decimals."""


def name_of(key: str) -> str:
    return NAMES.get(key, key.replace("_", " ").capitalize())
