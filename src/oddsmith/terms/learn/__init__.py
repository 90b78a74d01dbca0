"""Learning from the training rows: the schema, its numbers, and the guesses for their gaps."""
