"""The text and the links of an HTML part, as an HTML5 parser finds them.

The parser decides what is a comment, an attribute, a style or text. But its time grows with the
square of the depth of the elements, so they are first renamed as one that can hold no others.
"""

import re
from itertools import count
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser

# The words on either side of these tags are apart. Across any other tag they join.
_BREAK = re.compile(
    r"(?ai)<(?=/?(?:p|br|div|t[dhr]|table|h[1-6r]|li|[uod]l|d[dt]|blockquote|pre|title|option|"
    r"center|body|img|section|article|header|footer|caption|button)[\s/>])"
)
_END_OF_NAME = r"(?=[\t\n\f\r />])"
_NAME = rf"[a-z][a-z0-9:-]*+(?<!-){_END_OF_NAME}"
# These hold text and no elements. They keep their names, so that the parser knows where that ends.
_OF_TEXT = rf"(?:script|style|title|textarea|xmp|iframe|noembed|noframes|plaintext){_END_OF_NAME}"
_ANY_NAME = re.compile(rf"(?ai)(</?){_NAME}")
_OTHER_NAME = re.compile(rf"(?ai)(</?)(?!{_OF_TEXT}){_NAME}")
# Within these, even a style may hold elements that are shown.
_FOREIGN = re.compile(rf"(?ai)<(?:svg|math){_END_OF_NAME}")
_ODD_TAG = re.compile(rf"(?ai)<(?=[a-z])(?!wbr{_END_OF_NAME}|{_OF_TEXT})")
_MOST_ODD_TAGS = 50


class Shown(NamedTuple):
    text: str
    links: list[str]


def shown_of(source: str) -> Shown:
    """The text includes the alternative text of pictures."""
    page = LexborHTMLParser(_flattened(source))
    page.strip_tags(["script", "style"])
    attributes = [node.attributes for node in page.css(":is([href], [src], [alt], [action])")]
    links = [own.get(name) for own in attributes for name in ("href", "src", "action")]
    texts = [page.text(), *(own.get("alt") for own in attributes)]
    return Shown(" ".join(filter(None, texts)), list(filter(None, links)))


def _flattened(source: str) -> str:
    """No quote, space or end of a comment is added or taken, so the rest is parsed as it was."""
    names = _ANY_NAME if _FOREIGN.search(source) else _OTHER_NAME
    source = names.sub(lambda tag: f"{tag[1]}wbr", _BREAK.sub("&#32;<", source))
    # A name with odd characters cannot safely be replaced. Past a few, such tags count as text.
    met = count()
    return _ODD_TAG.sub(lambda _: "<" if next(met) < _MOST_ODD_TAGS else "&lt;", source)
