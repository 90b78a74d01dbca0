"""Finding the strengths of penalty blocks by the marginal likelihood, which needs no folds.

Each block's coefficients are taken to be drawn from a normal distribution, whose variance is to be
found. One pass gives a quadratic that stands in for the loss, and all else is small matrices.
"""
