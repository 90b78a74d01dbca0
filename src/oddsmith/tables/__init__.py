"""From a file or frame to a design: reading, typing columns, and the schema."""
