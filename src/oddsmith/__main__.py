"""`python -m oddsmith`."""

from oddsmith.cli.main import main

main()
