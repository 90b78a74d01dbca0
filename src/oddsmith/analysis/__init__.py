"""What needs both a model and rows: intervals, tests, effects, validation and thresholds."""
