"""Free text as counts of hashed tokens."""
