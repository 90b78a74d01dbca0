"""The command line. `main.py` lists the commands, each under the file that holds it."""
