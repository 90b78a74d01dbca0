"""Moved."""

from oddsmith.result.single_record import Value as Value  # noqa: I001  SHIM
from oddsmith.result.single_record import _MOST_COEFFICIENTS as _MOST_COEFFICIENTS
from oddsmith.result.single_record import _PLAIN_NUMBERS as _PLAIN_NUMBERS
from oddsmith.result.single_record import _QUICK as _QUICK
from oddsmith.result.single_record import _Unusual as _Unusual
from oddsmith.result.single_record import _defined as _defined
from oddsmith.result.single_record import _spelt as _spelt
from oddsmith.result.single_record import _value as _value
from oddsmith.result.single_record import _Closures as _Closures
from oddsmith.result.single_record import record_scorer as record_scorer
from oddsmith.result.single_record import record_bins as record_bins
