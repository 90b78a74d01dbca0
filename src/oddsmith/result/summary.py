"""The summary is in `oddsmith.report.summary`."""

from oddsmith.report.summary import as_data as as_data  # noqa: I001  SHIM
from oddsmith.report.summary import as_html as as_html
from oddsmith.report.summary import as_text as as_text
from oddsmith.report.summary import finite_or_none as finite_or_none
from oddsmith.report.summary import risk_title as risk_title
from oddsmith.report.summary import title as title
from oddsmith.report.facts import facts_of as facts_of
