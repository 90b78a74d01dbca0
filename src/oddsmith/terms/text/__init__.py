"""Splitting free text into tokens and hashing them. The term itself is `kinds/text.py`."""
