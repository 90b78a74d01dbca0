"""The evaluation of predictions, as a summary that merges."""

from oddsmith.families import LINEAR, LOGISTIC, MULTINOMIAL, Family
from oddsmith.metrics.classes import Binary, Multiclass
from oddsmith.metrics.evaluation import Evaluation, Regression

__all__ = ["EVALUATIONS", "Binary", "Evaluation", "Multiclass", "Regression"]

EVALUATIONS: dict[Family, type[Evaluation]] = {
    LOGISTIC: Binary,
    MULTINOMIAL: Multiclass,
    LINEAR: Regression,
}
