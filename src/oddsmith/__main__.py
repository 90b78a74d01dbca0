"""`python -m oddsmith`."""

from oddsmith.cli.main import console

console()
