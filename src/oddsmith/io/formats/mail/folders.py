"""What the name of a mail folder says of the messages in it."""

import re

_HAM = frozenset(["ham", "inbox", "archive", "good", "mail", "legit", "legitimate", "wanted"])
_UNWANTED = frozenset(["bad", "bulk", "phish", "phishing", "quarantine", "scam", "unwanted"])
_SPAM = re.compile(r"(?<![^\W\d_])(?:spam|junk)(?:s|e?mail|box)?(?![^\W\d_])")
_NEGATED = re.compile(
    r"(?<![^\W\d_])(?:(?:no[nt]?|anti)[\W_]*(?:spam|junk)|ham(?![^\W\d_])|false[\W_]*positive)"
)
# What may stand beside the word in the name of a folder that surely holds spam.
_BESIDE_SPAM = re.compile(
    r"(?:[\W\d_]|e?[\W_]?mail|inbox|gmail|archive|folder|old|new|missed|learn|train|is|cur)*"
)
_TRASH = re.compile(r"(?:.*[./])?(?:trash|bin|deleted(?: items| messages)?|drafts)")


def names_spam(folder: object) -> bool:
    """True of "Junk E-mail" and "INBOX.spam", but not of "not spam" or "spamassassin-users"."""
    name = str(folder).casefold()
    return bool(_SPAM.search(name)) and not _NEGATED.search(name)


def is_doubtful(folder: object) -> bool:
    """True of "Lists.spam-l" and "Spamverdacht", which may hold spam or mail about it."""
    name = str(folder).casefold()
    mentions = ("spam" in name or "junk" in name) and not _NEGATED.search(name)
    return mentions and not _BESIDE_SPAM.fullmatch(_SPAM.sub("", name))


def names_ham(folder: object) -> bool:
    name = str(folder).casefold()
    return name in _HAM or bool(_NEGATED.search(name))


def names_unwanted(folder: object) -> bool:
    """Whether it holds the spam, if the only other folder is named as good mail."""
    return str(folder).casefold() in _UNWANTED


def names_trash(folder: object) -> bool:
    """Whether it holds deleted mail, which may be of either class, or drafts."""
    return bool(_TRASH.fullmatch(str(folder).casefold()))
