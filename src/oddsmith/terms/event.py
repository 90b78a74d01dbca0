"""Which of two classes is the event, when the user has not said."""

import re
from collections.abc import Sequence
from typing import Literal, TypeAlias

from oddsmith.io.columns import Label

Reason: TypeAlias = Literal["familiar", "larger", "declared", "rare", "sorted"]
EXPLANATIONS: dict[Reason, str] = {
    "familiar": "by the usual meaning of the labels",
    "larger": "as the larger number",
    "declared": "as the last in the declared order",
    "rare": "as the rarer class",
    "sorted": "only as the later in sorted order",
}
# Nearer to a half than this, which class is the rarer is an accident of the sample.
RARE = 0.4


def _words(text: str) -> frozenset[str]:
    return frozenset(re.findall(r"[<>≤≥]|[^\W_]+", text))


# Words that mark a label as the event, or as the baseline, whatever the other label is.
_EVENTS = _words("""
    yes true positive pos case cases event present presence abnormal abnorm anomaly anomalous
    dead death deceased died die dies killed fatal malignant cancer tumor tumour disease diseased
    sick ill unhealthy infected affected relapse relapsed recurrence recurred readmitted
    bad default defaulted defaulter delinquent bankrupt insolvent unpaid arrears chargeoff
    fraud fraudulent spam junk phishing scam malicious malware attack intrusion toxic poisonous
    fake counterfeit churn churned churner attrited defect defective faulty
""")
_BASELINES = _words("""
    false negative neg control controls ctrl absent absence normal norm healthy benign placebo
    alive living censored ham legit legitimate genuine
""")
# Words that decide only when the other label has their opposite. The second side is the event.
_OPPOSITES = [
    (_words(others), _words(events))
    for others, events in (
        ("< ≤ under below less fewer", "> ≥ over above more greater"),
        ("lo low lower", "hi high higher"),
        ("down decrease decreased", "up increase increased"),
        ("off", "on"),
        ("nay", "yea aye"),
        ("failure", "success"),
        ("loss lose lost loser", "win won winner"),
        ("incorrect wrong", "correct"),
        ("paid repaid current", "charged written late overdue"),
        ("safe", "risky unsafe dangerous"),
        ("good gut bon bueno", "poor schlecht mauvais malo"),
        ("active retained renewed", "cancelled canceled lapsed exited terminated"),
        ("susceptible sensitive", "resistant"),
        ("nein nee nej nei nie não nao нет 否", "ja oui si sí sì sim tak да 是"),
        ("falsch faux falso", "wahr vrai verdadero vero"),
    )
]
_SIGNS = [("0", "1"), ("-1", "1"), ("n", "y"), ("f", "t"), ("n", "p"), ("b", "m"), ("-", "+")]
_NEGATIONS = _words("no not non none never without didn doesn isn")
_NEGATING_PREFIXES = ("no", "not", "non", "un", "in", "im", "dis")
# Such a word is taken as the event against its own negation, as in "paid" and "not paid". That is
# only a guess, as a lender would mean the negation.
_WELCOME = _BASELINES | _words("good ok paid repaid safe creditworthy survived")


def choose_event(
    classes: Sequence[Label], shares: Sequence[float], ordered: bool
) -> tuple[int, Reason, bool]:
    """The event's position, why it is the event, and whether that is too weak to decide by."""
    numbers = [_number(label) for label in classes]
    texts = [
        str(label).strip().casefold() if number is None else f"{number:g}"
        for label, number in zip(classes, numbers, strict=True)
    ]
    reason: Reason
    if (place := _familiar(*texts)) is not None:
        return place, "familiar", bool(_words(texts[place]) & _WELCOME) and shares[place] >= RARE
    if numbers[0] is not None and numbers[1] is not None and numbers[0] != numbers[1]:
        place, reason = int(numbers[1] > numbers[0]), "larger"
    elif ordered:
        place, reason = 1, "declared"
    elif min(shares) < RARE:
        place, reason = int(shares[1] < shares[0]), "rare"
    else:
        place, reason = int((texts[1], str(classes[1])) > (texts[0], str(classes[0]))), "sorted"
    return place, reason, shares[place] >= RARE


def _number(label: Label) -> float | None:
    if isinstance(label, str) and not re.fullmatch(r"\s*[+-]?(\d+\.?\d*|\.\d+)\s*", label):
        return None
    return float(label)


def _familiar(first: str, second: str) -> int | None:
    # Words that both have say nothing, as in "tested positive" and "tested negative".
    one, two = _words(first) - _words(second), _words(second) - _words(first)
    bare_one, bare_two = (re.sub(r"[\W_]+", "", text) for text in (first, second))
    # Each kind of evidence, strongest first: whether it points to the first, and to the second.
    for evidence in (
        ((second, first) in _SIGNS, (first, second) in _SIGNS),
        (bool(two & _NEGATIONS), bool(one & _NEGATIONS)),
        (bool(one & _EVENTS), bool(two & _EVENTS)),
        (bool(two & _BASELINES), bool(one & _BASELINES)),
        (_opposes(two, one), _opposes(one, two)),
        (_negates(bare_two, bare_one), _negates(bare_one, bare_two)),
    ):
        if evidence[0] != evidence[1]:
            return evidence.index(True)
    return None


def _opposes(other: frozenset[str], event: frozenset[str]) -> bool:
    return any(other & others and event & events for others, events in _OPPOSITES)


def _negates(other: str, event: str) -> bool:
    return any(other == prefix + event for prefix in _NEGATING_PREFIXES)
