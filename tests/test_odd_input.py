"""Whatever comes in, a call gives a valid result or a ValueError or TypeError."""

import copy
from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from saved import fitted_estimators
from sklearn.base import clone

import skhmm

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning:sklearn")
fitted = cache(fitted_estimators)
NAMES = list(fitted_estimators(fit=False))

scalars = st.one_of(
    st.integers(0, 3),
    st.sampled_from([None, np.nan, pd.NA, np.inf, -1, 0.5, 2**70, 1e300, 1e-300, True, 1j, b"a"]),
    st.text("ab ", max_size=3),
    st.sampled_from([{}, {1}, range(2), np.datetime64("2020")]),
)
shapes = arrays.array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=3)
blocks = st.one_of(
    arrays.arrays(st.sampled_from(["i1", "u8", "f4", "f8", "?", "U1", "S2", "M8[D]"]), shapes),
    arrays.arrays("f8", shapes, elements=st.sampled_from([0.0, 1.0, 2.0, np.nan])),
)
frames = blocks.filter(lambda block: block.ndim == 2 and block.dtype.kind in "if").map(pd.DataFrame)
anything = st.recursive(
    scalars | blocks | frames,
    lambda inner: st.lists(inner, max_size=3).flatmap(
        lambda items: st.sampled_from([items, tuple(items), np.fromiter(items, dtype=object)])
    ),
    max_leaves=9,
)
TAKING_X = [
    "score_samples",
    "log_likelihood",
    "predict",
    "predict_proba",
    "filter_proba",
    "decode",
    "forecast",
    "aic",
    "bic",
    "forward_backward",
    "sample_paths",
    "class_log_likelihood",
    "transform",
    "inverse_transform",
]


def attempt(call, *args):
    """Return the call's result, or None if it is refused in a permitted way."""
    try:
        return call(*args)
    except (ValueError, TypeError) as error:
        assert str(error) and not isinstance(error, np.linalg.LinAlgError)
        return None


def use(estimator, X, y):
    for name in TAKING_X:
        result = attempt(getattr(estimator, name), X) if hasattr(estimator, name) else None
        if result is not None and name.endswith("proba"):
            for part in result:
                np.testing.assert_allclose(np.sum(part, axis=-1), 1, atol=1e-5)
        elif result is not None and name.endswith(("score_samples", "likelihood")):
            assert not np.isnan(result).any()
    for name in ("score", "n_best", "sample"):
        if hasattr(estimator, name):
            attempt(getattr(estimator, name), *((X, y) if name == "score" else (X, 2)))
    if hasattr(estimator, "stream"):
        attempt(lambda: estimator.stream().update(X))
        attempt(estimator.stationary_distribution)


@pytest.mark.parametrize("name", NAMES)
@settings(max_examples=120)
@given(X=anything, y=st.sampled_from([None, "same", "counted"]) | anything)
def test_odd_data(name, X, y):
    estimator = fitted()[name][0]
    if isinstance(y, str):
        y = X if y == "same" else attempt(lambda: np.arange(len(X)) % 2)
    use(estimator, X, y)
    fresh = clone(estimator)
    if attempt(fresh.fit, X, y) is not None:
        use(fresh, X, y)
    if hasattr(estimator, "partial_fit"):
        attempt(copy.deepcopy(estimator).partial_fit, X, y)


@pytest.mark.parametrize("name", NAMES)
def test_overwritten_attributes(name):
    estimator, X, y = fitted()[name]
    for attribute, value in vars(estimator).items():
        if not attribute.endswith("_") or not isinstance(value, np.ndarray | float | int):
            continue
        value = np.atleast_1d(value)
        spoiled = [
            value[:-1],
            value[..., :1],
            value[None],
            value.T,
            np.tile(value, 2),
            value.tolist(),
        ]
        for wrong in (
            *spoiled,
            np.zeros(0),
            np.full(value.shape, np.nan),
            -np.ones(value.shape),
            3,
        ):
            changed = copy.deepcopy(estimator)
            setattr(changed, attribute, wrong)
            use(changed, X, y)
            if hasattr(changed, "partial_fit"):
                attempt(changed.partial_fit, X, y)


@settings(max_examples=200)
@given(a=anything, b=anything)
def test_functions(a, b):
    attempt(skhmm.split_sequences, a, b)
    attempt(skhmm.find_segments, a)
    attempt(skhmm.kl_divergence, a, b)
    attempt(skhmm.differential_entropy, a)
    attempt(skhmm.hmm_divergence, a, b)
    attempt(skhmm.HMMClassifier.from_estimators, a, b)
    attempt(lambda: skhmm.MarkovChain.from_parameters(startprob=a, transmat=b))
    chain = {"startprob": [1], "transmat": [[1]]}
    attempt(lambda: skhmm.GaussianHMMEstimator.from_parameters(**chain, means=a, covariances=b))
    attempt(lambda: skhmm.PoissonHMMEstimator.from_parameters(**chain, rates=a))
    attempt(
        lambda: skhmm.MultinomialHMMEstimator.from_parameters(**chain, emissionprob=a, symbols=b)
    )
