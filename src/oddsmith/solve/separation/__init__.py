"""Whether some columns predict some rows perfectly, so that no estimate exists."""
