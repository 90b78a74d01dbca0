"""Moved."""

# mypy: implicit-reexport

from oddsmith.terms.text.tokens import BITS as BITS  # noqa: I001  SHIM
from oddsmith.terms.text.tokens import BUCKETS as BUCKETS  # SHIM
from oddsmith.terms.text.tokens import buckets_of as buckets_of  # SHIM
from oddsmith.terms.text.tokens import Texts as Texts  # SHIM
