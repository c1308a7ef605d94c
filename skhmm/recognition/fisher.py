"""Fisher scores: a row of numbers for each sequence."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin, clone
from sklearn.utils.validation import check_is_fitted

from .._base import Estimator, all_or_nothing, forget_fit, saveable
from .._checks import (
    ParameterError,
    check_flag,
    check_floats,
    check_integer,
    check_running_options,
    check_size,
    make_generator,
)
from .._typing import Array, Data, Seed
from ..emissions.categorical import Categorical
from ..models.base import check_model, drop_weightless
from ..models.choice import OptionalEstimatorMixin, default_model
from ..models.diagnostics import kinds_for_labelled, outliers, warn_of
from ..models.hmm import HMMEstimator
from ..models.presets import ArcEmissionHMMEstimator
from ..sequences.batch import Batch
from ..sequences.distinct import find_distinct
from ..sequences.features import check_channel_count, read_input
from ..sequences.numbers import NOTHING_MESSAGE, as_floats, to_numbers
from ..sequences.packed import Sequences
from ..training.corpus import Corpus
from . import patterns, views
from .gradients import model_scores, normalised

_MOST_SCORES, _FEWEST_SCORES = 2**15, 2**12  # a sequence, from the default numeric models
_TRAINING_SCORES = 2**26  # in all, where those limits allow: 256 MB
_MOST_DENSE_PATTERNS = 2**12
_FEWEST_CHANGES = 100
_VALUES_AT_ONCE, _SCORES_AT_ONCE, _SEQUENCES_AT_ONCE = 2**20, 2**23, 2**10


def read_batch(owner: Any, X: Data, model: HMMEstimator | None, reset: bool) -> Sequences:
    """Read X for the estimator that the user called, in the way that its model needs."""
    return read_input(
        owner,
        X,
        "sequences",
        reset=reset,
        tuples_are_symbols=model is not None and model._is_symbolic,
        columns=model._columns() if model else None,
        covariates=model._covariates() if model else (),
        check=True,
    )


@saveable
class FisherScores(
    OptionalEstimatorMixin, ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator
):
    """Describes each sequence by the gradient of its log-likelihood, as one row of a table.

    The gradient says how a model of all the training sequences would have to change to suit this
    one. It has the same size at every length, so any scikit-learn estimator can take it. See
    :doc:`/recognition` for what the columns are.

    Parameters
    ----------
    estimator : skhmm HMM, default=None
        The model, which is trained on all the sequences together. None takes, for numbers, a few
        dozen small Gaussian HMMs at several scales; and for symbols, Markov chains on several
        kinds of context.
    normalize : bool, default=True
        Whether to take signed square roots, and then give each model's scores unit length.
    n_jobs : int, default=None
        The number of threads; -1 means all cores. Results don't depend on it.
    random_state : int, RandomState or Generator, default=None
        When set, seeds the models in place of their own ``random_state``.

    Attributes
    ----------
    estimator_ : HMM or None
        The fitted ``estimator``, if one was given. The attributes below are for the default.
    members_ : list of dict
        Each Gaussian HMM: its ``scale``, its ``view`` of the channels, and its parameters.
    numeric_channels_ : list of int
        The positions of the channels that those models take.
    centres_, factors_ : ndarray of shape (n_numeric_channels,)
        What each of them has taken off, and is then multiplied by; 0 ignores a constant one.
    alphabets_ : dict
        For the position of each channel of symbols, a ``Categorical`` with its ``symbols_``.
    patterns_ : dict
        For each of those channels, hashes of the patterns that are counted.
    n_channels_ : int
        The number of channels.

    Examples
    --------
    >>> import numpy as np
    >>> from skhmm import FisherScores, GaussianHMMEstimator
    >>> X = [np.sin(np.arange(length) / 3) for length in (40, 55, 70)]
    >>> FisherScores(GaussianHMMEstimator(2), random_state=0).fit_transform(X).shape
    (3, 10)
    """

    estimator: HMMEstimator | None
    estimator_: HMMEstimator | None

    def __init__(
        self,
        estimator: HMMEstimator | None = None,
        *,
        normalize: bool = True,
        n_jobs: int | None = None,
        random_state: Seed = None,
    ) -> None:
        self.estimator = estimator
        self.normalize = normalize
        self.n_jobs = n_jobs
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        model = self.estimator if isinstance(self.estimator, HMMEstimator) else HMMEstimator()
        tags.input_tags = model.__sklearn_tags__().input_tags
        return tags

    def _check_params(self) -> None:
        check_flag("normalize", self.normalize)
        check_running_options(self.n_jobs, 0)
        if self.estimator is not None:
            model = check_model("estimator", self.estimator)
            if not isinstance(model, HMMEstimator) or isinstance(model, ArcEmissionHMMEstimator):
                raise ParameterError(
                    f"estimator must be an HMM whose states emit; got {model!r:.60}. For the "
                    "scores of Markov chains, leave it as None."
                )
            model._check_params()

    @all_or_nothing
    def fit(self, X: Data, y: Data = None, sample_weight: Data = None) -> Self:
        """Train the models.

        Parameters
        ----------
        X : batch of sequences
            The training data. Each row of 2-D input is a sequence.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_sequences,), default=None
            How many times each sequence counts for ``estimator``. The default models take each
            distinct sequence once, unless its weight is 0.

        Returns
        -------
        self
            The fitted transformer.
        """
        self._check_params()
        forget_fit(self)
        data, weights, _ = drop_weightless(read_batch(self, X, self.estimator, True), sample_weight)
        self._learn(data, np.full(len(data), -1), weights)
        return self

    def _learn(self, data: Sequences, targets: Array, weights: Array) -> tuple[Array, Array]:
        """Fit; return the position and total weight of each distinct labelled sequence."""
        if not len(data.values):
            raise ValueError(NOTHING_MESSAGE)
        rng, self.n_channels_ = make_generator(self.random_state), data.n_channels
        self.estimator_ = model = None if self.estimator is None else clone(self.estimator)
        self.alphabets_: dict[int, Categorical] = {}
        self.patterns_: dict[int, list[Array]] = {}
        if model is None:
            self.numeric_channels_, symbolic = _sort_channels(data, targets)
            self.alphabets_ = {c: _fit_alphabet(data.select([c])) for c in symbolic}
            batch = self._encode(data)
            if not batch.count_observed(enough=1):
                raise ValueError(NOTHING_MESSAGE)
        else:
            model._fit_encoder([model._summarise(data, weights)], continuing=False)
            batch = model._encode_training(data, weights, np.arange(len(data)))
        chosen, totals = find_distinct(batch, targets, weights)
        if model is None:
            self._fit_defaults(batch.take(chosen), rng)
        else:
            if self.random_state is not None:
                model.random_state = int(rng.integers(2**31))
            distinct = batch.take(chosen)
            distinct.given_weights = totals
            findings, kinds = model._train(Corpus(distinct), False), kinds_for_labelled(True)
            warn_of(outliers(batch) + [found for found in findings if found.kind in kinds])
        self._n_features_out = self._count_scores(data)
        return chosen, totals

    def _fit_defaults(self, batch: Batch, rng: np.random.Generator) -> None:
        parts = [Sequences(values, batch.offsets) for values in batch.values]
        self.patterns_ = dict(
            zip(self.alphabets_, map(patterns.find_patterns, parts), strict=False)
        )
        self.members_: list[views.Member] = []
        if self.numeric_channels_:
            self.centres_, self.factors_ = views.measure_channels(np.asarray(parts[-1].values))
            most = int(np.clip(_TRAINING_SCORES // len(batch), _FEWEST_SCORES, _MOST_SCORES))
            self.members_ = views.fit_members(parts[-1], self.centres_, self.factors_, most, rng)

    def _count_scores(self, data: Sequences) -> int:
        if self.estimator_ is not None:
            shortest = np.where(data.lengths > 0, data.lengths, np.inf).argmin(0, keepdims=True)
            return next(self._blocks(data.take(shortest))).shape[1]
        return self._n_patterns + sum(m["shares"].size + 2 * m["means"].size for m in self.members_)

    @property
    def _n_patterns(self) -> int:
        return sum(len(hashes) for known in self.patterns_.values() for hashes in known)

    def _encode(self, data: Sequences, warn: bool = True) -> Batch:
        """Return the codes of each channel of symbols, and then all the numeric channels."""
        check_channel_count(data, check_integer("n_channels_", self.n_channels_), "the model")
        values = [
            family._encode(data.select([c]), warn)[0] for c, family in self.alphabets_.items()
        ]
        if self.numeric_channels_:
            values.append(to_numbers(data.select(self.numeric_channels_)).values)
        return Batch(tuple(values), data.offsets)

    def _blocks(self, data: Sequences) -> Iterator[Any]:
        """Yield the scores of each model."""
        if (model := self.estimator_) is not None:
            yield model_scores(model, data, model._encode(data), self.n_jobs)
            return
        parts = [Sequences(values, data.offsets) for values in self._encode(data).values]
        for known, part in zip(self.patterns_.values(), parts, strict=False):
            yield from patterns.pattern_scores(known, part)
        if self.members_:
            shape = (len(self.numeric_channels_),)
            units = [check_floats(n, getattr(self, n), shape) for n in ("centres_", "factors_")]
            yield from views.member_scores(
                self.members_, parts[-1], units[0], units[1], self.n_jobs
            )

    def _tables(self, data: Sequences, dtype: type) -> Iterator[tuple[slice, Any]]:
        """Yield the scores of a few sequences at a time, which bounds the working memory."""
        is_sparse = self._n_patterns > _MOST_DENSE_PATTERNS
        size = _VALUES_AT_ONCE * len(data) // max(len(data.values) * data.n_channels, 1)
        size = size if is_sparse else min(size, _SCORES_AT_ONCE // self._n_features_out)
        size = int(np.clip(size, 16, _SEQUENCES_AT_ONCE))
        for first in range(0, len(data), size):
            rows = slice(first, first + size)
            some = data.take(np.arange(len(data))[rows])
            if not len(some.values):  # empty sequences show no channels
                table = sparse.csr_array((len(some), self._n_features_out), dtype=dtype)
                yield rows, table if is_sparse else table.toarray()
                continue
            blocks = self._blocks(some)
            if self.normalize:
                blocks = (b.sqrt() if sparse.issparse(b) else normalised(b) for b in blocks)
            if is_sparse:
                yield rows, sparse.hstack(list(map(sparse.csr_array, blocks)), "csr", dtype)
            else:
                dense = [b.toarray() if sparse.issparse(b) else b for b in blocks]
                yield rows, np.hstack(dense, dtype=dtype)

    def _table(self, data: Sequences, dtype: type) -> Any:
        if self._n_patterns > _MOST_DENSE_PATTERNS:
            return sparse.vstack([table for _, table in self._tables(data, dtype)], "csr")
        fix = "Pass fewer sequences, or an estimator with fewer states or symbols."
        check_size(
            "The Fisher scores",
            len(data) * self._n_features_out * np.dtype(dtype).itemsize // 8,
            fix,
        )
        table: Array = np.empty((len(data), self._n_features_out), dtype)
        for rows, scores in self._tables(data, dtype):
            table[rows] = scores
        return table

    def transform(self, X: Data) -> Any:
        """Compute each sequence's scores.

        Parameters
        ----------
        X : batch of sequences
            The data.

        Returns
        -------
        ndarray or sparse array of shape (n_sequences, n_scores)
            It is sparse where the default counts over 4,096 patterns of symbols. An empty
            sequence has a row of zeros.
        """
        check_is_fitted(self)
        return self._table(read_batch(self, X, self.estimator_, reset=False), np.float64)


def _sort_channels(data: Sequences, targets: Array) -> tuple[list[int], list[int]]:
    """Return the positions of the numeric channels, and of those that hold symbols.

    Whole numbers that look like codes but move like measurements, as counts do, are both.
    """
    if data.n_channels > 1:
        is_symbolic = np.array(data.kinds) == "category"
        return np.flatnonzero(~is_symbolic).tolist(), np.flatnonzero(is_symbolic).tolist()
    if data.kinds == ("category",) or default_model(data, targets)._is_symbolic:
        return [0] if data.kinds == ("number",) and _moves_gradually(data) else [], [0]
    return [0], []


def _moves_gradually(data: Sequences) -> bool:
    """Tell whether a value that changes tends to change to a nearby one."""
    values = as_floats(np.asarray(data.values))[:, 0]
    before, after = values[:-1], values[1:]
    is_change = abs(after - before) > 0
    if is_change.sum() < _FEWEST_CHANGES:
        return False
    return bool(np.mean((after - before)[is_change] ** 2) < 1.5 * before[is_change].var())


def _fit_alphabet(data: Sequences) -> Categorical:
    family = Categorical()
    return family._fit_encoder([family._summarise(data, np.ones(len(data)))], None, {})
