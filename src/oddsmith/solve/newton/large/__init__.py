"""Strategies for problems too large for plain Newton. Only `loop` and `start` choose them."""
