"""scikit-learn estimators: the door for arrays."""
