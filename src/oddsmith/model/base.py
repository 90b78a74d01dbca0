"""A model's attributes, and how its methods open the rows that they are given."""

from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar, cast

from oddsmith.data import Data
from oddsmith.errors import OddsmithError
from oddsmith.io.columns import Label
from oddsmith.io.reading import MAY_NAME_FILES
from oddsmith.io.streams.sources import DataSource
from oddsmith.linalg.arrays import Floats, is_dask
from oddsmith.result.groups import GroupEffects, Sets
from oddsmith.result.record import Scale, Tuning
from oddsmith.result.result import Result, ResultHolder
from oddsmith.solve.estimate import Convergence, Method

if TYPE_CHECKING:
    from oddsmith.fitting.frame import ModelFrame

Memory: TypeAlias = str | int | None
Scoring = TypeVar("Scoring", bound=Callable[..., Any])


class ModelAttributes(ResultHolder):
    """What a user may read off a model."""

    @property
    def family(self) -> str:
        """The name that `family=` takes, such as "logistic"."""
        return self._result.family

    @property
    def link(self) -> str:
        """The name that `link=` takes, such as "logit"."""
        return self._result.distribution.link.name

    @property
    def method(self) -> Method:
        """How the coefficients were estimated, such as "ml" for maximum likelihood."""
        return self._result.method

    @property
    def classes(self) -> list[Label]:
        """The labels of the target, or none for a model of numbers."""
        return self._result.classes

    @property
    def event(self) -> Label | None:
        """Of two classes, the one whose probability is modelled."""
        return self._result.event

    @property
    def threshold(self) -> float:
        """The event is predicted when its probability is at least this."""
        return self._result.threshold

    @property
    def names(self) -> list[str]:
        """The name of each coefficient."""
        return self._result.names

    @property
    def estimates(self) -> Floats:
        """In the order of `names`, and 0 if aliased. A multinomial model has a row per class."""
        return self._result.estimates

    @property
    def covariance(self) -> Floats | None:
        """The covariance of the flattened estimates, if the method gives standard errors."""
        return self._result.covariance

    @property
    def aliased(self) -> list[str]:
        """The coefficients that were left out because earlier columns determine theirs."""
        return self._result.aliased

    @property
    def separated_by(self) -> list[str]:
        """The coefficients whose columns decide the outcome of some rows perfectly."""
        return self._result.separated_by

    @property
    def rows(self) -> int:
        """How many rows were used, each counted once whatever its weight."""
        return self._result.rows

    @property
    def log_likelihood(self) -> float:
        """The log-likelihood at the model's coefficients, without any penalty."""
        return self._result.log_likelihood

    @property
    def aic(self) -> float | None:
        """Akaike's information criterion, if the coefficients maximise a likelihood."""
        from oddsmith.report.facts import aic_of

        return aic_of(self._result)

    @property
    def has_likelihood(self) -> bool:
        """Whether tests may rest on the likelihood. With robust errors or pooling they may not."""
        return self._result.has_likelihood

    @property
    def test_df(self) -> float:
        """The degrees of freedom of t in tests and intervals. It is infinite where they use z."""
        return self._result.test_df

    @property
    def l2(self) -> float:
        """The strength of the L2 penalty, whether it was given or chosen."""
        return self._result.l2

    @property
    def l1(self) -> float:
        """The strength of the L1 penalty, whether it was given or chosen."""
        return self._result.l1

    @property
    def tuning(self) -> Tuning | None:
        """Which strengths cross-validation chose, and in how many folds, if it chose any."""
        return self._result.tuning

    @property
    def convergence(self) -> Convergence:
        """How many `steps` the solver took, and why it stopped."""
        return self._result.convergence

    @property
    def loss_history(self) -> list[float]:
        """Gradient descent's objective at the start and after each step."""
        return self._result.loss_history

    @property
    def validation_history(self) -> list[float]:
        """Gradient descent's loss on the validation rows, at the same steps."""
        return self._result.validation_history

    @property
    def sets(self) -> Sets | None:
        """How many matched sets or groups there were, for a model that has them."""
        return self._result.sets

    @property
    def random_intercept(self) -> GroupEffects | None:
        """The groups' standard deviation `sd` and their `effects`, for a model that has them."""
        return self._result.random_intercept

    @property
    def correlation(self) -> float | None:
        """The estimate of the working correlation, for a model that has one."""
        own = self._result.correlation
        return own.estimate if own else None

    @property
    def scale(self) -> Scale | None:
        """A scorecard's `base_score`, `base_odds` and `points_to_double`."""
        return self._result.scale

    @property
    def notes(self) -> tuple[str, ...]:
        """What was decided or noticed during the fit, as the summary prints it."""
        return tuple(map(str, self._result.notes))


def source_for(result: Result, data: Any, memory: Memory) -> Any:
    """The user's rows as a source of tables, in which a header is found by the model's columns."""
    return data if isinstance(data, Data) else DataSource.of(data, result.dialect_for(data), memory)


def frame_for(result: Result, data: Any, memory: Memory, **options: Any) -> "ModelFrame":
    """Any rows, as the model sees them."""
    from oddsmith.fitting.frame import ModelFrame

    return ModelFrame(result, source_for(result, data, memory), **options)


def training_frame_for(result: Result, data: Any, memory: Memory, **options: Any) -> "ModelFrame":
    """The same for rows that must be those on which the model was fitted."""
    from oddsmith.fitting.frame import ModelFrame

    if data is None:
        raise OddsmithError(
            "A model keeps no rows, so give those that it was fitted on. Without them, "
            "coefficients() has each estimate and ratio, with its interval."
        )
    return ModelFrame.of_training_rows(result, source_for(result, data, memory), **options)


def part_by_part(method: Scoring) -> Scoring:
    """Let a method that scores rows stream large files, and be lazy on a Dask frame."""

    @wraps(method)
    def run(self: ModelAttributes, data: Any, *others: Any, **named: Any) -> Any:
        if isinstance(data, MAY_NAME_FILES) or is_dask(data):
            source = source_for(self._result, data, None)
            if not source.is_small:
                from oddsmith.analysis.predictions import predicted

                return predicted(
                    self._result, source, lambda part: method(self, part, *others, **named)
                )
        return method(self, data, *others, **named)

    return cast(Scoring, run)
