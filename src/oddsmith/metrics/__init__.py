"""How well predictions match outcomes."""
