"""Text in LaTeX that needs no package and suits any engine, and about how wide it is.

Libraries of such spellings assume packages such as amssymb and fontenc. Here the accents, Greek
letters and superscripts come from Unicode's own data, and the other signs from LaTeX's own fonts.
"""

import re
import unicodedata
from functools import cache
from typing import NamedTuple

# A letter that those fonts lack is printed if the engine has a font for it, and otherwise its code.
RARE_LETTER = r"""\providecommand{\rareletter}[2]{\ifdefined\Umathcode
  \ifdefined\CJKfamily#1\else\iffontchar\font"#2 #1\else[U+#2]\fi\fi\else[U+#2]\fi}"""


def _commands(form: str, pairs: str) -> dict[str, str]:
    """Each word of `pairs` is a sign followed by the name of its command, which fills `form`."""
    return {pair[0]: form % pair[1:] for pair in pairs.split()}


_SIGNS = {mark: f"\\{mark}" for mark in "&%$#_{}"}
# After the end of a row, LaTeX would take these for its options.
_SIGNS |= {mark: f"{{{mark}}}" for mark in "[]*"}
_SIGNS |= _commands(
    r"\text%s{}",
    """\\backslash ~asciitilde ^asciicircum <less >greater |bar `asciigrave
    \u2013endash \u2014emdash \u2018quoteleft \u2019quoteright “quotedblleft ”quotedblright
    €euro £sterling ¥yen ¢cent ₩won
    ₦naira ₫dong ₱peso ฿baht ¤currency ‰perthousand ™trademark ®registered ©copyright §section
    ¶paragraph †dagger ‡daggerdbl ¡exclamdown ¿questiondown ½onehalf ¼onequarter ¾threequarters
    №numero …ellipsis \u00b4asciiacute ¦brokenbar""",
)
_SIGNS |= _commands(r"\%s{}", "ßss æae ÆAE œoe ŒOE øo ØO łl ŁL \u0131i")
# These are in LaTeX's fonts for Western languages, which a document does not use unless it asks.
_WESTERN = r"{\fontencoding{T1}\selectfont\%s}"
_SIGNS |= _commands(
    _WESTERN,
    """«guillemotleft »guillemotright \u2039guilsinglleft \u203aguilsinglright „quotedblbase
    \u201aquotesinglbase ðdh ÐDH þth ÞTH đdj ĐDJ ŋng ŊNG""",
)
_SIGNS |= _commands(
    r"$\%s$",
    """≥geq ≤leq ⩾geq ⩽leq ≧geq ≦leq ≠neq ≈approx ≃simeq ≅cong ≡equiv \u223csim ≪ll ≫gg ∝propto ±pm
    ∓mp \u00d7times ÷div ·cdot ⋅cdot ∙bullet •bullet \u2217ast ∞infty √surd ∂partial ∇nabla ∆Delta
    ∑Sigma ∏Pi ∫smallint ∈in ∉notin ∩cap \u222acup ⊂subset ⊃supset ⊆subseteq ⊇supseteq ∅emptyset
    ∧wedge \u2228vee ¬neg ∀forall ∃exists ⊥perp ∥parallel →rightarrow ←leftarrow ↑uparrow ↓downarrow
    ↔leftrightarrow ⇒Rightarrow ⇐Leftarrow ⇔Leftrightarrow ↗nearrow ↘searrow ⟨langle ⟩rangle
    \u2113ell △bigtriangleup ▽bigtriangledown ○bigcirc ⋆star ςvarsigma εvarepsilon ϵepsilon
    φvarphi ϕphi ϑvartheta""",
)
_SIGNS |= {
    '"': r"\texttt{\char34}",
    "°": r"$^\circ$",
    "\N{PRIME}": "$'$",
    "\N{MINUS SIGN}": "$-$",
    "\N{HYPHEN}": "{-}",
    "\N{FIGURE DASH}": r"\textendash{}",
    "\N{HORIZONTAL BAR}": r"\textemdash{}",
    "\N{MODIFIER LETTER APOSTROPHE}": r"\textquoteright{}",
    "\N{FRACTION SLASH}": "/",
    "\N{DIVISION SLASH}": "/",
    "\N{NO-BREAK SPACE}": "~",
    "\N{THIN SPACE}": r"\,",
    "\N{HAIR SPACE}": r"\,",
    "\N{NARROW NO-BREAK SPACE}": r"\,",
    "\N{ZERO WIDTH JOINER}": "",
    "\N{ZERO WIDTH NON-JOINER}": "",
}
_ACCENTS = _commands(
    r"\%s",
    """\u0300` \u0301' \u0302^ \u0303~ \u0304= \u0306u \u0307. \u0308" \u030ar \u030bH \u030cv
    \u0323d \u0326textcommabelow \u0327c \u0331b""",
)
_MATH_ACCENTS = {"\u0301": "acute", "\u0302": "hat", "\u0304": "bar", "\u0308": "ddot"}
_BELOW = "\u0323\u0326\u0327\u0328\u0331"
_OGONEK = "\u0328"
# TeX has no command for a Greek letter that looks like a Latin one.
_AS_LATIN = {"Alpha": "A", "Beta": "B", "Epsilon": "E", "Zeta": "Z", "Eta": "H", "Iota": "I"}
_AS_LATIN |= {"Kappa": "K", "Mu": "M", "Nu": "N", "Omicron": "O", "omicron": "o", "Rho": "P"}
_AS_LATIN |= {"Tau": "T", "Chi": "X"}
_GREEK = re.compile(r"[\u0391-\u03a9\u03b1-\u03c9]")
_SCRIPTS = {"<super>": r"\textsuperscript{%s}", "<sub>": r"\textsubscript{%s}"}

# In points, in Computer Modern of 8 points, and rounded up.
_WIDTHS = dict.fromkeys(" .,:;'!il[]|", 2.9) | dict.fromkeys("()-fjrstI", 3.4)
_WIDTHS |= dict.fromkeys("0123456789/acegoz", 4.3) | dict.fromkeys("bdhknpquvxy_", 4.8)
_CAPITAL, _WIDEST = 7.2, 10.0


class Letter(NamedTuple):
    source: str
    width: float
    """In points, in type of 8 points."""
    is_rare: bool = False


def letters_of(text: str) -> list[Letter]:
    """Split a text into letters, each with its accents, as LaTeX spells them."""
    found, text = [], unicodedata.normalize("NFC", text)
    for match in re.finditer(r"(?s).[\u0300-\u036f]*", text):
        letter = _letter(match[0])
        # TeX would join two of these into a dash or a quotation mark.
        if match[0] in "-'," and text.startswith(match[0], match.end()):
            letter = letter._replace(source=letter.source + r"\kern0pt{}")
        found.append(letter)
    return found


@cache
def _letter(letter: str) -> Letter:
    if (source := _spelt(letter)) is not None:
        return Letter(source, sum(map(_width, unicodedata.normalize("NFKD", letter))))
    source = "".join(rf"\protect\rareletter{{{each}}}{{{ord(each):04X}}}" for each in letter)
    return Letter(source, (4 + len(f"{ord(letter[0]):04X}")) * 5.6 * len(letter), is_rare=True)


def _width(letter: str) -> float:
    if unicodedata.combining(letter):
        return 0.0
    return _WIDTHS.get(letter, _CAPITAL if letter.isascii() and letter not in "MW" else _WIDEST)


def _spelt(letter: str) -> str | None:
    """The source for a letter, or `None` if LaTeX's own fonts cannot set it."""
    if letter in _SIGNS or letter.isascii():
        return _SIGNS.get(letter, letter)
    base, *accents = list(unicodedata.normalize("NFD", letter))
    if accents:
        return _accented(base, accents)
    if _GREEK.match(base):
        *_, case, _, name = unicodedata.name(base).replace("LAMDA", "LAMBDA").split()
        name = name.lower() if case == "SMALL" else name.title()
        return _AS_LATIN.get(name, f"$\\{name}$")
    # A superscript, a ligature, a fraction, or a sign that Unicode has twice, such as micro.
    plainer = unicodedata.normalize("NFKC", letter)
    if plainer == letter:
        return None
    parts = [_spelt(each) for each in plainer]
    if None in parts:
        return None
    form = _SCRIPTS.get(unicodedata.decomposition(letter).split()[0], "%s")
    return form % "".join(map(str, parts))


def _accented(base: str, accents: list[str]) -> str | None:
    if (source := _spelt(base)) is None or not base.isalpha():
        return None
    above = [accent for accent in accents if accent not in _BELOW]
    if above[1:] or not set(accents) <= {*_ACCENTS, _OGONEK}:  # TeX cannot stack them.
        return None
    if source.startswith("$"):  # A Greek letter is set as mathematics, which has its own accents.
        name = _MATH_ACCENTS.get(accents[0])
        return rf"$\{name}{{{source.strip('$')}}}$" if name and not accents[1:] else None
    if above and base in "ij":
        source = f"\\{base}"
    for accent in [*above, *(accent for accent in accents if accent in _BELOW)]:
        source = (
            _WESTERN % f"k{{{source}}}" if accent == _OGONEK else f"{_ACCENTS[accent]}{{{source}}}"
        )
    return source
