"""How well predictions match outcomes. Weights count as repeated rows."""
