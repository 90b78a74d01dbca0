"""Moved."""

# mypy: implicit-reexport

from oddsmith.terms.text.tokens import BITS as BITS  # noqa: I001  SHIM
from oddsmith.terms.text.tokens import BUCKETS as BUCKETS
from oddsmith.terms.text.tokens import buckets_of as buckets_of
from oddsmith.terms.text.tokens import Texts as Texts
