"""Where encoded rows are, and what one pass over them adds up."""
