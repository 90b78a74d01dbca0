"""The design matrix, known by its products, and the compiled kernels behind them."""
