"""A pattern that is made plainer for ASCII matches just what it did."""

import pyarrow as pa
import pyarrow.compute as pc
import pytest
from hypothesis import given, strategies

from oddsmith.io.columns.numerals import NUMERAL
from oddsmith.io.columns.patterns import matches

PATTERNS = [NUMERAL, r"\pL.*\d.*", r"[^\pL]*[1-9].*", r"\[\p{Sc}[\]\p{Zs}]?\p{Ll}*"]


@pytest.mark.parametrize("pattern", PATTERNS)
@given(texts=strategies.lists(strategies.text("01.,$ aZm%/-(][\t", max_size=5), min_size=20))
def test_it_is_as_with_unicodes_classes(pattern, texts):
    values = pa.array([*texts, "$1 m", "12 km/h", "[$ ab", None])
    expected = pc.match_substring_regex(values, f"^({pattern})$").fill_null(False)
    assert matches(values, pattern).tolist() == expected.to_pylist()
