"""How code below the public `Model` gets at the `Result` inside one."""

from dataclasses import FrozenInstanceError
from typing import Any, NoReturn

from oddsmith.errors import OddsmithError
from oddsmith.result.result import Result


class ResultHolder:
    """The base of `oddsmith.Model`, by which lower layers name a user's model. It is immutable."""

    _result: Result

    def __init__(self, result: Result) -> None:
        vars(self)["_result"] = result

    def __setattr__(self, name: str, value: Any) -> NoReturn:
        raise FrozenInstanceError(f"A model is immutable, so its {name} cannot be set.")

    def __delattr__(self, name: str) -> NoReturn:
        raise FrozenInstanceError(f"A model is immutable, so its {name} cannot be deleted.")

    def __reduce__(self) -> tuple[Any, ...]:
        # Whatever else the instance holds is a cache, which a copy makes again for itself.
        return type(self), (self._result,)


def result_of(model: ResultHolder | Result) -> Result:
    """The `Result` of a model that a user has passed. A `Result` is returned as it is."""
    if isinstance(model, ResultHolder):
        return model._result
    if isinstance(model, Result):
        return model
    raise OddsmithError(
        f"A model is needed, not a {type(model).__name__}. Give what oddsmith.fit or oddsmith.load "
        "returns, or an estimator's model_."
    )
