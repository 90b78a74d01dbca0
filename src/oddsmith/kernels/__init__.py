"""The inner loops, which Numba compiles ahead of any fit. `oddsmith.native` runs them.

A kernel writes its results into arrays that it is given, and may return one number. Its code must
run without Numba's runtime, so it cannot make a NumPy array: `scratch.py` gives it memory.
"""
