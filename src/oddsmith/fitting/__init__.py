"""From a table to a model: choosing the rows, running the engine, and saying what was done."""
