"""The report: one page that needs no network, or its tables as a workbook.

Each section is built by a file of its own, as `blocks`. `page.html` and `sheets` lay those out.
"""

from oddsmith.report.page.writing import require_report_name, write_report

__all__ = ["require_report_name", "write_report"]
