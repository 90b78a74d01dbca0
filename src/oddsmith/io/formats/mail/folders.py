"""What the name of a mail folder says of the messages in it."""

import re

_HAM = frozenset(["ham", "inbox", "archive", "good", "mail"])
_SPAM = re.compile(r"(?<![^\W\d_])(?:spam|junk)(?:s|e?mail|box)?(?![^\W\d_])")
_NEGATED = re.compile(r"(?<![^\W\d_])(?:no[nt]?|anti)[\W_]*(?:spam|junk)")


def names_spam(folder: object) -> bool:
    """True of "Junk E-mail" and "INBOX.spam", but not of "not spam" or "spamassassin-users"."""
    name = str(folder).casefold()
    return bool(_SPAM.search(name)) and not _NEGATED.search(name)


def names_ham(folder: object) -> bool:
    name = str(folder).casefold()
    return name in _HAM or bool(_NEGATED.search(name))
