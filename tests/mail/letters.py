"""Made-up mail."""

from datetime import UTC, datetime, timedelta
from email.message import EmailMessage

import numpy as np

WORDS = {
    "spam": ["win", "prize", "cash", "free", "offer", "click"],
    "ham": ["lunch", "meeting", "minutes", "patch", "garden", "sister"],
}
NEUTRAL = ["the", "you", "now", "to", "and", "for", "with", "this"]


def letter(kind, number=0):
    random, message = np.random.default_rng([number, len(kind)]), EmailMessage()
    message["From"] = f"Sender <someone@{kind}{number % 7}.example>"
    message["Date"] = datetime(2024, 1, 1, tzinfo=UTC) + timedelta(days=number)
    message["Subject"] = " ".join(random.choice(WORDS[kind] + NEUTRAL, 4))
    message.set_content(" ".join(random.choice(WORDS[kind] + NEUTRAL, 60)))
    return message


def write_folders(top, count=40):
    for kind in WORDS:
        (top / kind).mkdir(parents=True)
        for number in range(count):
            (top / kind / f"{number:03}.eml").write_bytes(letter(kind, number).as_bytes())
    return top
