"""Whatever comes in, a call gives a valid result or refuses on purpose."""

import copy
import dis
import inspect
from collections.abc import Sized
from functools import cache, partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from saved import fitted_estimators
from sklearn.base import clone
from sklearn.metrics import accuracy_score
from sklearn.preprocessing import StandardScaler
from sklearn.utils import check_array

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
    "decision_function",
    "filter_proba",
    "decode",
    "forecast",
    "aic",
    "bic",
    "residuals",
    "class_log_likelihood",
    "transform",
    "log_odds",
]
# These parts of scikit-learn are handed the user's values, and let NumPy say what is wrong.
CHECKS_BY_NUMPY = {
    inspect.unwrap(function).__code__
    for function in (check_array, accuracy_score, StandardScaler.inverse_transform)
}


def is_deliberate(error):
    """Tell whether an error comes from a ``raise`` in skhmm, or from scikit-learn's validation.

    An error that is raised again keeps its first place, at the end of its traceback.
    """
    places = [error.__traceback__]
    while places[-1].tb_next:
        places.append(places[-1].tb_next)
    if any(place.tb_frame.f_code in CHECKS_BY_NUMPY for place in places):
        return True
    frame = places[-1].tb_frame
    is_raise = dis.opname[frame.f_code.co_code[places[-1].tb_lasti]] == "RAISE_VARARGS"
    return is_raise and frame.f_globals["__name__"].startswith(("skhmm.", "sklearn."))


def attempt(call, *args):
    """Return the call's result, or None if it is refused on purpose."""
    try:
        return call(*args)
    except (ValueError, TypeError) as error:
        if not (str(error) and is_deliberate(error)):
            raise
        return None


def insist(call, *args):
    result = call(*args)
    assert result is not None
    return result


def has_length(X):
    return isinstance(X, Sized) and getattr(X, "ndim", 1) > 0


def method(estimator, name):
    """Return a method, with values for the covariates if it needs any."""
    parts = getattr(estimator, "emissions", None)
    families = parts.values() if isinstance(parts, dict) else ()
    columns = [column for family in families for column in family.covariates or ()]
    columns += getattr(estimator, "transition_covariates", None) or ()
    if columns and name in ("forecast", "sample"):
        return partial(getattr(estimator, name), covariates=dict.fromkeys(columns, 1))
    return getattr(estimator, name)


def use(estimator, X, y, run=attempt):
    for name in TAKING_X:
        result = run(method(estimator, name), X) if hasattr(estimator, name) else None
        if result is not None and name.endswith("proba"):
            for part in result:
                np.testing.assert_allclose(np.sum(part, axis=-1), 1, atol=1e-5)
        elif result is not None and name.endswith(("score_samples", "likelihood")):
            assert not np.isnan(result).any()
    if hasattr(estimator, "score"):
        run(estimator.score, X, y)


def use_on_one(estimator, sequence, run=attempt):
    """Call the methods of an HMM that take one sequence."""
    if hasattr(estimator, "stream"):
        run(estimator.forward_backward, sequence)
        run(estimator.sample_paths, sequence)
        run(estimator.n_best, sequence, 2)
        run(lambda: estimator.stream().update(sequence))


def use_in_every_way(estimator, X, y, sequence):
    use(estimator, X, y)
    use_on_one(estimator, sequence)
    if hasattr(estimator, "inverse_transform"):
        attempt(estimator.inverse_transform, X)
    if hasattr(estimator, "sample"):
        attempt(estimator.sample, X, 2)
        attempt(method(estimator, "sample"), 2, 2)
    if hasattr(estimator, "stationary_distribution"):
        attempt(estimator.stationary_distribution)
    if hasattr(estimator, "partial_fit"):
        attempt(copy.deepcopy(estimator).partial_fit, X, y)


@pytest.mark.parametrize("name", NAMES)
def test_valid_data_is_accepted(name):
    estimator, X, y = fitted()[name]
    fresh = insist(clone(estimator).fit, X, y)
    use(fresh, X, y, insist)
    use_on_one(fresh, X[0], insist)
    if hasattr(fresh, "inverse_transform"):
        insist(fresh.inverse_transform, fresh.transform(X[0]))
    if hasattr(fresh, "sample"):
        insist(method(fresh, "sample"), 2, 2)
    if hasattr(fresh, "partial_fit"):
        insist(fresh.partial_fit, X, y)


@pytest.mark.parametrize("crash", ["np.ones(2) + np.ones(3)", "np.stack([])", "len(None)"])
def test_an_error_that_leaks_is_no_refusal(crash):
    with pytest.raises((ValueError, TypeError)):
        attempt(eval, crash, {"np": np, "__name__": "skhmm.models"})


@pytest.mark.parametrize("name", NAMES)
@settings(max_examples=120)
@given(X=anything, y=st.sampled_from([None, "same", "counted"]) | anything)
def test_odd_data(name, X, y):
    estimator = fitted()[name][0]
    if isinstance(y, str):
        y = X if y == "same" else np.arange(len(X)) % 2 if has_length(X) else None
    use_in_every_way(estimator, X, y, X)
    fresh = clone(estimator)
    if attempt(fresh.fit, X, y) is not None:
        use_in_every_way(fresh, X, y, X)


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
            use_in_every_way(changed, X, y, X[0])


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
