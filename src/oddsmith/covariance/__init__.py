"""How uncertain the coefficients are. Each kind is a file, and sums over rows wherever they are."""
