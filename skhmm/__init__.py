"""Fast, exact hidden Markov models that are scikit-learn estimators."""

__version__ = "0.1.0"
