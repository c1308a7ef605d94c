"""What makes small calls quick changes none of their answers."""

import copy
import gc
import pickle
import subprocess
import sys
import weakref

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import skhmm
from skhmm import (
    GaussianHMMEstimator,
    HMMClassifier,
    HMMEstimator,
    MarkovChain,
    MultinomialHMMEstimator,
    PoissonHMMEstimator,
)
from skhmm.emissions import Categorical, Gaussian
from skhmm.models.ready import ready
from skhmm.models.stepping import stepper
from skhmm.recognition import class_models

CHAIN = {"startprob": [0.6, 0.4], "transmat": [[0.9, 0.1], [0.3, 0.7]]}
TABLE = [[0.8, 0.2], [0.1, 0.9]]


def symbols(alphabet=("a", "b"), **settings):
    return MultinomialHMMEstimator.from_parameters(
        **CHAIN, emissionprob=TABLE, symbols=alphabet, **settings
    )


def normals(**settings):
    return GaussianHMMEstimator.from_parameters(
        **CHAIN | settings, means=[0, 2], covariances=[1, 1]
    )


def mixed():
    return HMMEstimator.from_parameters(
        **CHAIN,
        emissions={"x": Gaussian(), "s": Categorical(symbols="ab")},
        x__means=[0, 2],
        x__covariances=[1, 1],
        s__emissionprob=TABLE,
    )


FRAME = pd.DataFrame({"x": [0.1, 2.0, 1.0], "s": list("abb")})


@pytest.mark.parametrize(
    ("make", "X", "before", "edit"),
    [
        (symbols, ["abb"], "", "m.transmat_[0] = 0.5"),
        (symbols, ["abb"], "", "m.startprob_ = [0.1, 0.9]"),
        (symbols, ["abb"], "", "m.symbols_[:] = ['b', 'a']"),
        (symbols, ["abb"], "m.transmat_ = m.transmat_.tolist()", "m.transmat_[0].reverse()"),
        (symbols, ["abb"], "m.transmat_ = pd.DataFrame(m.transmat_)", "m.transmat_.iloc[0] = 0.5"),
        (symbols, ["abc"], "m.handle_unknown = 'smooth'", "m.unknown_prob_ = 0.1"),
        (symbols, ["abb"], "m.transmat_ /= 2; m.endprob_ = [0.5, 0.5]",
         "m.transmat_ *= 2; del m.endprob_"),
        (normals, [[0.5], [1.0]], "", "m.covariances_ *= 2"),
        (mixed, FRAME, "", "m.emissions_['x'].means_[1] += 1"),
        (mixed, FRAME, "", "m.emissions_['x'].means_ = np.ones((2, 1))"),
        (mixed, FRAME, "", "m.emissions_['x'] = normals().fit(X[['x']]).emissions_"),
    ],
)  # fmt: skip
@pytest.mark.filterwarnings("ignore:The model has|Some variances")
def test_an_edit_takes_effect_after_a_query(make, X, before, edit):
    names = globals() | {"m": (model := make()), "X": X}
    exec(before, names)
    old = model.score(X)
    exec(edit, names)
    assert old != model.score(X) == copy.deepcopy(model).score(X)


def test_a_wrong_edit_is_refused_after_a_query():
    model = normals()
    model.score([[1.0]])
    model.transmat_[0, 0] = 2
    with pytest.raises(ValueError, match="Row 0 of transmat_"):
        model.score([[1.0]])
    model.transmat_[0, 0] = 0.9
    model.set_params(covariance_type="full")
    with pytest.raises(ValueError, match="must have shape"):
        model.score([[1.0]])


def test_tables_are_reused_never_saved_and_go_with_their_model():
    model = symbols()
    saved = pickle.dumps(model)
    model.predict(["abb"])
    tables = weakref.ref(ready(model))
    assert ready(model) is tables()
    assert pickle.dumps(model) == saved
    del model
    gc.collect()
    assert tables() is None


@pytest.mark.parametrize(
    ("model", "steps"),
    [
        (symbols(), ["a", None, "b", ["b"], np.str_("a")]),
        (symbols(["the", "cat"], handle_unknown="smooth"), ["the", "dog", "cat"]),
        (symbols([5, -7], handle_unknown="smooth"), [5, np.int8(-7), 6, np.array([5])]),
        (normals(), [0.5, 2, [1.0], np.array([3.0]), np.array([[0.0]], np.float32)]),
        # The second state's share underflows, and is needed later.
        (normals(transmat=np.eye(2)), [-400.0, -400.0, 900.0]),
        (normals(startprob=[1, 0], transmat=[[1, 1e-300], [0, 1]]), [0.0, 0.0, 400.0]),
        # Both states score this outlier alike, so it leaves the prediction as it is.
        (normals(), [0.0, 1e90, 1.0]),
        (PoissonHMMEstimator.from_parameters(**CHAIN, rates=[1, 9]), [0, 4, 12]),
    ],
)
def test_single_steps_agree_with_the_whole_sequence(model, steps):
    stream = model.stream()
    assert all(stepper(stream.model).filter_plain(step, None) for step in steps)
    found = np.vstack([stream.update(step) for step in steps])
    X = [np.array([np.ravel(step)[0] for step in steps], object)]
    assert_allclose(found, model.filter_proba(X)[0], rtol=1e-9, atol=1e-90)
    assert_allclose(stream.log_likelihood_, model.log_likelihood(X), rtol=1e-12)


@pytest.mark.parametrize("name", ["shorter", "context", "first_child"])
@pytest.mark.parametrize("value", [-5, 10**9])
def test_a_chain_refuses_broken_links_as_it_meets_them(name, value):
    chain = MarkovChain(2).fit(["abcabc"])
    chain.tree_[name][1:] = value
    with pytest.raises(ValueError, match="altered"):
        chain.score(["ccbba"])


@pytest.mark.parametrize("has_end", [False, True])
def test_classes_side_by_side_score_as_each_does_alone(has_end, monkeypatch):
    rng, models = np.random.default_rng(0), []
    for n_states in rng.integers(1, 6, size=19):
        moves = np.triu(rng.random((n_states, n_states)))
        ends = 0.5 * np.eye(n_states)[-1] * has_end
        moves *= ((1 - ends) / moves.sum(axis=1))[:, None]
        models.append(
            GaussianHMMEstimator.from_parameters(
                startprob=np.eye(n_states)[0],
                transmat=moves,
                endprob=ends if has_end else None,
                means=rng.normal(0, 30, n_states),
                covariances=np.ones(n_states),
            )
        )
    X = [np.array([1.0]), np.zeros(0), np.array([50, np.nan, -50, 3]), rng.normal(0, 30, 21)]
    expected = np.column_stack([model.score_samples(X) for model in models])
    assert np.isinf(expected).any() == has_end
    classifier = HMMClassifier.from_estimators(dict(enumerate(models)))
    monkeypatch.delattr(class_models, "_score")
    assert_allclose(classifier.class_log_likelihood(X), expected, rtol=1e-12)
    assert not classifier.class_log_likelihood([np.zeros(0)]).any()


def test_every_public_name_is_listed_and_found():
    assert set(skhmm.__all__) <= set(dir(skhmm))
    assert [getattr(skhmm, name).__name__ for name in skhmm.__all__] == skhmm.__all__
    assert not hasattr(skhmm, "GaussianHMM")


def test_a_subpackage_is_found_without_its_own_import():
    program = "import skhmm; skhmm.selection.kl_divergence; skhmm.emissions.Gaussian"
    subprocess.run([sys.executable, "-c", program], check=True)
