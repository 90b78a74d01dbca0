"""Moved."""

from oddsmith.result.bad_rows import OnError as OnError  # noqa: I001  SHIM
from oddsmith.result.bad_rows import Found as Found
from oddsmith.result.bad_rows import Sifted as Sifted
from oddsmith.result.bad_rows import spread as spread
