"""The documents are in `oddsmith.report.tables`."""

from oddsmith.report.tables.documents import require_document_name as require_document_name  # noqa: F401, PLC0414, I001  SHIM
from oddsmith.report.tables.documents import write_document as write_document  # noqa: F401, PLC0414, I001  SHIM
