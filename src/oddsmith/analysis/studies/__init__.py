"""Studies that go beyond one model: of a treatment, of a test, or of several centres."""
