"""What to say when a call has a keyword that is not ours, such as one of scikit-learn's."""

from collections.abc import Collection, Iterable

from oddsmith.util.wording import suggestion

_SAME_PARAMETERS = (
    "For scikit-learn's own parameters, on numbers alone, import it from oddsmith.sklearn."
)
_PENALTY = f"Give l2= or l1=, where l2 is 1 / (2 * C * rows), or l2='cv'. {_SAME_PARAMETERS}"
_REMEDIES = {
    **dict.fromkeys(["C", "Cs", "alpha", "penalty", "l1_ratio"], _PENALTY),
    "class_weight": f"For 'balanced', give the event rate as threshold=. {_SAME_PARAMETERS}",
    "fit_intercept": f"For none, end a formula of oddsmith.fit with '+ 0'. {_SAME_PARAMETERS}",
    "y": "Name the target column, or use oddsmith.LogisticRegression().fit(X, y).",
    "random_state": "Give seed=.",
    "n_jobs": "Give threads=.",
    "verbose": "Give progress=.",
    "sample_weight": "Give it to an estimator's fit, or name a column in oddsmith.fit's weights=.",
    **dict.fromkeys(["multi_class", "dual", "warm_start", "intercept_scaling"], _SAME_PARAMETERS),
}
_LOGISTIC = "fit", "LogisticRegression"
_NOT_LOGISTIC = {
    **dict.fromkeys(["C", "Cs", "alpha", "penalty", "l1_ratio"], "Give l2= or l1=, or l2='cv'."),
    "class_weight": "Give sample_weight to fit.",
    "fit_intercept": "For none, end a formula of oddsmith.fit with '+ 0'.",
}


def require_known(caller: str, given: Iterable[str], known: Collection[str]) -> None:
    for name in given:
        if name not in known:
            own = _REMEDIES if caller in _LOGISTIC else _REMEDIES | _NOT_LOGISTIC
            remedy = own.get(name) or suggestion(name, list(known), "options")
            raise TypeError(f"{caller}() got an unexpected keyword argument {name!r}. {remedy}")
