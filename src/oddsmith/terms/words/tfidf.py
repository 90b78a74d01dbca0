"""Moved."""

# mypy: implicit-reexport

from oddsmith.terms.kinds.tfidf import TfIdf as TfIdf  # noqa: I001  SHIM
from oddsmith.terms.kinds.tfidf import keys_of as keys_of  # SHIM
from oddsmith.terms.kinds.tfidf import idf_of as idf_of  # SHIM
