"""The evaluation of predictions, as a summary that merges."""
