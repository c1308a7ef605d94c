"""What the clusterer and the outlier detector share: a model for sequences without labels."""

import copy
import zlib
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.utils import Tags

from .._base import Estimator, forget_fit
from .._checks import make_generator
from .._typing import Array, Data, Seed
from ..models.base import SequenceModel, check_model, drop_weightless
from ..models.choice import default_model
from ..models.diagnostics import Finding, kinds_for_labelled, outliers
from ..models.hmm import HMMEstimator
from ..models.presets import GaussianHMMEstimator
from ..sequences.batch import Batch
from ..sequences.features import read_input
from ..sequences.packed import Sequences
from ..training.corpus import Corpus


class Training(NamedTuple):
    """A model of all the training sequences, and those that have weight, as it reads them."""

    model: SequenceModel
    data: Sequences
    batch: Batch
    ranks: Array
    """A number for each distinct sequence, which neither their order nor repeats change."""
    findings: list[Finding]


class UnsupervisedMixin(Estimator):
    """Reads sequences, and fits one model to them all."""

    estimator: SequenceModel | None
    random_state: Seed

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.three_d_array = True
        if isinstance(self.estimator, SequenceModel):
            inner = self.estimator.__sklearn_tags__().input_tags
            tags.input_tags.categorical = inner.categorical
            tags.input_tags.positive_only = inner.positive_only
        return tags

    def _read(self, X: Data, model: SequenceModel | None, reset: bool) -> Sequences:
        return read_input(
            self,
            X,
            "sequences",
            reset=reset,
            tuples_are_symbols=model is not None and model._is_symbolic,
            columns=model._columns() if model else None,
            covariates=model._covariates() if model else (),
            check=True,
        )

    def _read_training(self, X: Data) -> Sequences:
        if self.estimator is not None:
            check_model("estimator", self.estimator)._check_params()
        forget_fit(self)
        return self._read(X, self.estimator, reset=True)

    def _fit_pooled(self, model: SequenceModel, data: Sequences, sample_weight: Data) -> Training:
        """Fit a copy of the model to all the sequences."""
        model = clone(model)
        if self.random_state is not None:
            model.random_state = int(make_generator(self.random_state).integers(2**31))
        data, weights, numbers = drop_weightless(data, sample_weight)
        model._fit_encoder([model._summarise(data, weights)], continuing=False)
        batch = model._encode_training(data, weights, numbers)
        findings = model._train(Corpus(batch), continuing=False)
        # The advice in a finding is about settings, which the user can't reach in a default model.
        kinds = kinds_for_labelled(model._is_symbolic) if self.estimator else set()
        findings = outliers(batch) + [finding for finding in findings if finding.kind in kinds]
        return Training(model, data, batch, _rank(model, batch), findings)


def suitable_hmm(data: Sequences, reg_covar: float) -> HMMEstimator:
    """Return a quick HMM with emissions that suit the data, and that floor if they are Gaussian."""
    model = default_model(data, np.zeros(len(data), dtype=int)).set_params(n_init=4, tol=1e-4)
    return model.set_params(reg_covar=reg_covar) if type(model) is GaussianHMMEstimator else model


def _rank(model: SequenceModel, batch: Batch) -> Array:
    """Order the sequences by likelihood, and tell equally likely ones apart by their content."""
    scores = np.round(model._log_likelihoods(batch) / batch.lengths.clip(1), 6)
    checksums = [
        zlib.crc32(b"".join(part[np.arange(start, stop)].tobytes() for part in batch.values))
        for start, stop in pairwise(batch.offsets.tolist())
    ]
    return np.unique(np.column_stack([scores, checksums]), axis=0, return_inverse=True)[1].ravel()


def retrained(
    model: SequenceModel, batch: Batch, shares: Array, n_passes: int, afresh: bool = False
) -> SequenceModel:
    """Train a copy of a fitted model on a share of each sequence's weight, if that leaves data."""
    kept = np.flatnonzero(shares)
    part = batch.take(kept)
    part.given_weights = batch.weights[kept] * shares[kept]
    if not part.count_observed(enough=1):
        return model
    model = copy.copy(model)
    brief = {"max_iter": n_passes, "n_init": 1} if hasattr(model, "n_init") else {}
    settings = {name: getattr(model, name) for name in brief}
    vars(model).update(brief)
    model._train(Corpus(part), continuing=not afresh)
    vars(model).update(settings)
    return model
