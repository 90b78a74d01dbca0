"""Plain data that turns a table into a design, and how it is learnt from a formula and rows."""
