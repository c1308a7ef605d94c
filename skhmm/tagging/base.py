"""What the taggers share: reading labelled data, and the methods that answer for each step."""

from abc import ABC, abstractmethod

import numpy as np
from sklearn.utils import ClassifierTags, Tags
from sklearn.utils.validation import check_is_fitted

from .._base import Estimator
from .._checks import check_weights, warn_user
from .._typing import Array, Data
from ..emissions.arithmetic import log_of
from ..inference.queries import check_possible
from ..models.base import drop_weightless
from ..models.hmm import MOST_STATES
from ..models.labels import log_odds, warn_if_marks_unlabelled
from ..sequences.alphabet import find_symbols, sorted_symbols, symbol_array
from ..sequences.batch import UNLABELLED
from ..sequences.packed import Sequences, concatenated_ranges
from ..sequences.reading import Reading, is_sequence, is_two_dimensional, read_sequences
from .labels import Labelled, encode_labels, is_one_series, read_labels

METHODS = ("auto", "viterbi", "posterior")


class Tagger(Estimator, ABC):
    """Gives each step of a sequence one of the labels that it was trained on."""

    method: str
    forbid_unseen_transitions: bool
    method_: str
    classes_: Array
    _rows: Reading
    _is_series = False  # until it is fitted on one

    @abstractmethod
    def _decode(self, X: Data, method: str) -> tuple[Array, Sequences]:
        """Return the best path of labels, or their posteriors, with X as it was read."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.three_d_array = True
        tags.target_tags.required = True
        if self._is_series:
            # Scorers ask this of the fitted tagger. Splitters ask it of the unfitted one, and
            # would stratify a classifier's rows, which cuts a series up and fails on a batch.
            tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        return tags

    def _choose_reading(self, X: Data, y: Data, takes_symbols: bool) -> Reading:
        if is_one_series(X, y):
            return "steps"
        if isinstance(X, list | tuple):  # one sequence with steps shows the channels
            X = next(([x] for x in X if is_sequence(x) and len(x) > 1), X)
        data = read_sequences(X, "sequences", takes_symbols)
        if is_two_dimensional(X) and data.form == "list":
            return "sequences"  # a column whose cells are whole sequences
        return "steps" if data.n_channels > 1 else "symbols"

    def _learn_labels(self, data: Sequences, y: Data, sample_weight: Data) -> Labelled:
        """Set ``classes_``, and return the sequences that count with their numbered labels."""
        given = read_labels(y, data)
        kept, weights, numbers = drop_weightless(data, sample_weight)
        self.classes_ = sorted_symbols(_find_labels(given.take(numbers)))
        self._is_series = data.form == "series"
        steps = concatenated_ranges(data.offsets[numbers], kept.lengths)
        labels = encode_labels(given, self.classes_)[steps]
        warn_if_marks_unlabelled(self.classes_, kept, labels, "use None in its place")
        return Labelled(kept, labels, len(self.classes_), weights, numbers)

    def _possible(self, results: list[Array]) -> Array:
        """Pass on what was decoded, given that each sequence has a possible tagging."""
        if not self.forbid_unseen_transitions:
            return check_possible(results)[1]
        fix = "No tagging of it uses only seen transitions: set forbid_unseen_transitions=False."
        return check_possible(results, fix)[1]

    def _predict_labels(self, X: Data) -> tuple[Array, Sequences]:
        check_is_fitted(self)
        method = self.method_ if self.method == "auto" else self.method
        found, data = self._decode(X, method)
        return found if method == "viterbi" else found.argmax(axis=1), data

    def predict(self, X: Data) -> Array:
        """Label each step.

        Parameters
        ----------
        X : batch of sequences, or one series as a table
            The data.

        Returns
        -------
        ndarray
            Labels: ``(steps,)`` for one series, ``(n, steps)`` for a rectangular array, and
            otherwise a 1-D object array with an array of labels for each sequence.
        """
        labels, data = self._predict_labels(X)
        return data.shape_like_input(np.asarray(self.classes_)[labels])

    def predict_proba(self, X: Data) -> Array:
        """Compute the probability of each label at each step, given the whole sequence.

        Parameters
        ----------
        X : batch of sequences, or one series as a table
            The data.

        Returns
        -------
        ndarray
            Shaped as ``predict`` returns, with a last axis in the order of ``classes_``.
        """
        posteriors, data = self._decode(X, "posterior")
        return data.shape_like_input(posteriors)

    def decision_function(self, X: Data) -> Array:
        """Compute the log odds of each label at each step, given the whole sequence.

        Parameters
        ----------
        X : batch of sequences, or one series as a table
            The data.

        Returns
        -------
        ndarray
            Each label against the rest, shaped as ``predict_proba`` returns. For two labels,
            ``classes_[1]`` against ``classes_[0]``, shaped as ``predict`` returns. Infinite log
            odds are given as 1e6, with their sign.
        """
        posteriors, data = self._decode(X, "posterior")
        return data.shape_like_input(log_odds(log_of(posteriors)))

    def score(self, X: Data, y: Data, sample_weight: Data = None) -> float:
        """Compute the share of labelled steps that are tagged right.

        Parameters
        ----------
        X : batch of sequences, or one series as a table
            The data.
        y : as in ``fit``
            The true labels. Steps marked None are left out.
        sample_weight : array-like of shape (n_samples,), default=None
            How many times each sequence, or each step of one series, counts.

        Returns
        -------
        float
            The accuracy a step.
        """
        predicted, data = self._predict_labels(X)
        labels = encode_labels(read_labels(y, data), symbol_array(self.classes_))
        weights = check_weights(sample_weight, data.n_samples)
        if data.form != "series":
            weights = np.repeat(weights, data.lengths)
        weights = weights * (labels != UNLABELLED)
        if not weights.any():
            raise ValueError("y has no label to score against.")
        if labels.max() < 0:
            message = (
                f"No label in y is among classes_, {np.asarray(self.classes_)[:5].tolist()}..."
            )
            warn_user(message + " Check their type.")
        return float(np.average(predicted == labels, weights=weights))


def _find_labels(labels: Sequences) -> set:
    values = np.asarray(labels.values)
    if values.dtype.kind == "f" and (np.floor(values) < values).any():
        raise ValueError("Unknown label type: y is continuous. Give one discrete label a step.")
    found = find_symbols(labels)
    if not 0 < len(found) <= MOST_STATES:
        raise ValueError(
            f"y must have from 1 to {MOST_STATES:,} distinct labels; got {len(found):,}. To learn "
            "with no labels, use the HMM estimator itself."
        )
    return found
