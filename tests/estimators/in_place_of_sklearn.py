"""A pytest plugin, by which scikit-learn's own tests import our estimators for theirs."""

from sklearn import linear_model

import oddsmith.sklearn

for name in oddsmith.sklearn.__all__:
    setattr(linear_model, name, getattr(oddsmith.sklearn, name))
