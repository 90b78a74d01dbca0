"""The command line. `main.py` lists the commands, and each is a function of its own name."""
