"""What a person reads of a model: its summary, tables, plots and the report."""
