"""Unicode's normal forms, in time that grows only with the length of the text."""

import re
import unicodedata
from typing import Literal

# Normalising sorts each run of combining marks, which takes minutes for a very long one. No
# language needs so many on one letter, so a longer run of marks and symbols is taken in pieces.
_LONGEST_RUN = 32
_RUN = re.compile(rf"((?:[^\w\x00-\u02ff]|[\uff9e\uff9f]){{{_LONGEST_RUN}}})")


def normalized(form: Literal["NFC", "NFKC"], text: str) -> str:
    if len(text) < 2 * _LONGEST_RUN or text.isascii():
        return unicodedata.normalize(form, text)
    return "".join(unicodedata.normalize(form, piece) for piece in _RUN.split(text))
