"""What to say when a model is asked for a name that other libraries' models have."""

_OURS = {
    "print(model)": ("summary", "summary2"),
    "model.coefficients()": (
        *("params", "bse", "pvalues", "tvalues", "conf_int", "coef", "coef_", "intercept_"),
    ),
    "model.covariance": ("cov_params",),
    "model.log_likelihood": ("llf",),
    "model.term_tests(data)": ("anova", "drop1", "wald_test_terms"),
    "model.rows": ("nobs",),
    "model.classes": ("classes_",),
    "model.marginal_effects(data)": ("get_margeff",),
    "model.importance()": ("feature_importances_",),
    "model.evaluate(data)": ("score",),
    "the model as it is, as oddsmith.fit has fitted it": ("fit",),
}
REMEDIES = {theirs: f"Use {ours}." for ours, names in _OURS.items() for theirs in names}
