"""Files and frames as named columns, read as numbers, dates or labels on request."""
