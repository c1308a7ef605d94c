"""The classifier's own choice of model, its Pipelines, temperatures and explanations."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from scipy.stats import norm
from sklearn.base import clone
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from skhmm import (
    Deltas,
    GaussianHMMEstimator,
    HMMClassifier,
    HMMEstimator,
    MarkovChain,
    MultinomialHMMEstimator,
    PerStep,
    VectorQuantizer,
)
from skhmm.emissions import Gaussian
from skhmm.recognition import search

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def bumps(rng, c):
    """A tall and a low bump, in either order, at any pace."""
    t = np.linspace(0, 1, rng.integers(60, 120)) ** rng.uniform(0.7, 1.4)
    return rng.normal((1 + c + (1 - 2 * c) * (t > 0.5)) * np.sin(2 * np.pi * t) ** 2, 0.2)


def texture(rng, c):
    """Noise of one variance, whose neighbouring steps agree or disagree."""
    noise = rng.normal(size=401)
    return noise[1:] + (0.6 * c - 0.3) * noise[:-1]


def coupling(rng, c):
    x, noise = rng.normal(size=(2, 40))
    return np.column_stack([x, (2 * c - 1) * x + noise])


def motif(rng, c):
    letters = rng.choice(list("ACGT"), 30)
    letters[10:16] = list(("GATTAC", "CATTAG")[c])
    return "".join(letters)


def parity(rng, c):
    """Only runs of four symbols tell the classes apart."""
    bits = rng.integers(2, size=3).tolist()
    for _ in range(rng.integers(30, 50)):
        bits.append((sum(bits[-3:]) + c + (rng.random() < 0.1)) % 2)
    return bits


def gappy(rng, c):
    return np.where(rng.random(len(x := bumps(rng, c))) < 0.3, np.nan, x)


def mixed(rng, c):
    is_late = np.arange(20) >= 10
    gear = np.where(is_late == c, "high", "low")
    return pd.DataFrame({"gear": gear, "speed": rng.normal(3 * is_late)})


def make(kind, rng, y):
    return [kind(rng, c) for c in y], np.asarray(y)


@pytest.mark.parametrize("kind", [bumps, texture, coupling, motif, parity, gappy, mixed])
def test_the_default_finds_what_tells_the_classes_apart(rng, kind):
    (X, y), (X_test, y_test) = (make(kind, rng, [0, 1] * 30) for _ in range(2))
    fitted = HMMClassifier(random_state=0).fit(X, y)
    assert fitted.score(X_test, y_test) >= 0.95
    scores = fitted.class_log_likelihood(X_test)
    assert_allclose([part.sum(axis=0) for part in fitted.explain(X_test)], scores)
    assert_allclose(np.transpose([m.score_samples(X_test) for m in fitted.estimators_]), scores)
    again = HMMClassifier(fitted.estimator_, temperature=fitted.temperature_, random_state=0)
    assert_array_equal(again.fit(X, y).predict_proba(X_test), fitted.predict_proba(X_test))


@pytest.mark.parametrize("counts", [(1, 1), (2, 2), (1, 30), (3, 90)])
def test_few_and_uneven_examples(rng, counts):
    fitted = HMMClassifier(random_state=0).fit(*make(bumps, rng, np.repeat([0, 1], counts)))
    assert fitted.score(*make(bumps, rng, [0, 1] * 20)) >= 0.9


def test_declared_categories_are_no_measurements(rng):
    X, y = make(mixed, rng, [0, 1] * 4)
    coded = [x.assign(gear=pd.Categorical(np.where(x["gear"] == "low", 7, 9))) for x in X]
    fitted = HMMClassifier(random_state=0).fit(coded, y)
    assert fitted.estimators_[0].emissions_["gear"].symbols_.tolist() == [7, 9]


def test_one_step_and_empty_sequences(rng):
    y = np.arange(40) % 2
    X = rng.normal(5 * y[:, None, None], 1, (40, 1, 2))
    with pytest.warns(UserWarning, match="one step"):
        assert HMMClassifier(random_state=0).fit(X, y).score(X, y) == 1
    ragged = [rng.normal(5 * c, 1, (n % 5, 2)) for n, c in enumerate(y)]
    fitted = HMMClassifier(random_state=0).fit(ragged, y)
    assert fitted.score([np.vstack([x, x]) for x in X], y) == 1
    assert [len(part) for part in fitted.explain(ragged[:3])] == [0, 1, 2]


@pytest.mark.parametrize("kind", [bumps, parity])
def test_partial_fit_keeps_the_first_choice_and_learns_on(rng, kind):
    fitted = HMMClassifier(random_state=0).partial_fit(*make(kind, rng, [0, 1] * 15), [0, 1, 2])
    chosen, temperature = repr(fitted.estimator_), fitted.temperature_
    constant = [np.ones(50, int)] * 4
    fitted.partial_fit(constant, [2] * 4)
    assert (repr(fitted.estimator_), fitted.temperature_) == (chosen, temperature)
    assert fitted.predict(constant[:1]) == 2 and fitted.score(*make(kind, rng, [0, 1] * 20)) > 0.9


def test_weightless_sequences_have_no_say_in_the_choice(rng):
    (X, y), (junk, _) = make(bumps, rng, [0, 1] * 8), make(texture, rng, [0] * 20)
    alone = HMMClassifier(random_state=0).fit(X, y)
    both = clone(alone).fit(junk + X, [1] * 20 + list(y), sample_weight=[0] * 20 + [1] * 16)
    assert_array_equal(both.predict_proba(X), alone.predict_proba(X))


def test_a_wild_reading_is_left_out_before_it_is_smoothed(rng):
    X, y = make(bumps, rng, [0, 1] * 10)
    X[3][17] = np.nan
    expected = HMMClassifier(random_state=0).fit(X, y).predict_proba(X[4:])
    X[3][17] = -9999
    with pytest.warns(UserWarning, match="-9999 in column 0, row 17 of sequence 3"):
        assert_array_equal(HMMClassifier(random_state=0).fit(X, y).predict_proba(X[4:]), expected)


def test_the_search_sees_a_bounded_sample_with_every_class(rng, monkeypatch):
    seen, calibrate = [], search.calibrate
    monkeypatch.setattr(search, "calibrate", lambda *args: seen.append(args[1]) or calibrate(*args))
    y = np.arange(12_000) % 1000 == 0
    HMMClassifier(random_state=0).fit(rng.normal(y[:, None], 1, (len(y), 4)), y)
    assert np.bincount(seen[-1]).tolist() == [2988, 12]


def test_templates_apply_to_the_chosen_model(rng):
    X, y = make(parity, rng, [0, 1] * 6)
    fitted = HMMClassifier(n_templates=2, random_state=0).fit(X, y)
    chosen, trained = (
        m[-1] if isinstance(m, Pipeline) else m for m in (fitted.estimator_, fitted.estimators_[0])
    )
    assert trained.n_states == 2 * chosen.n_states


def test_a_pipeline_inside_is_as_one_outside(rng):
    X, y = make(bumps, rng, [0, 1] * 10)
    steps = [
        FunctionTransformer(lambda X: [x[::2] for x in X]),
        PerStep(StandardScaler()),
        Deltas(1),
        VectorQuantizer(6, random_state=0),
    ]
    model = MultinomialHMMEstimator(topology="left-right", n_init=1, tol=0.01)
    inside = HMMClassifier(make_pipeline(*steps, model)).fit(X, y)
    assert not hasattr(steps[1], "transformer_") and not hasattr(
        inside.estimator_[1], "transformer_"
    )
    outside = make_pipeline(*steps, HMMClassifier(model)).fit(X, y)
    assert_allclose(inside.predict_log_proba(X), outside.predict_log_proba(X))
    assert len(inside.explain(X)[0]) == len(X[0][::2])
    grid = {"estimator__multinomialhmmestimator__n_states": [1, 6]}
    assert GridSearchCV(inside, grid, cv=2).fit(X, y).best_index_ == 1


def test_the_rows_of_a_table_stay_sequences_in_a_pipeline(rng):
    X, y = rng.normal(size=(8, 30)), [0, 1] * 4
    pipeline = make_pipeline(PerStep(StandardScaler()), Deltas(), GaussianHMMEstimator(1))
    flat, cube = (HMMClassifier(pipeline).fit(x, y).explain(x) for x in (X, X[..., None]))
    assert flat.shape == (8, 30, 2)
    assert_array_equal(flat, cube)


def test_a_pipeline_may_end_in_a_model_of_some_columns(rng):
    X, y = make(mixed, rng, [0, 1] * 4)
    model = HMMEstimator(1, emissions={"double": Gaussian()})
    double = FunctionTransformer(lambda X: [x.assign(double=2 * x["speed"]) for x in X])
    fitted = HMMClassifier(make_pipeline(double, model)).fit(X, y)
    expected = 2 * np.mean([x["speed"] for x in X[::2]])
    assert_allclose(fitted.estimators_[0][-1].emissions_["double"].means_, expected)


def test_pipelines_that_cannot_serve():
    for steps, cause in (
        ([Deltas(), StandardScaler()], "Pipeline that ends in one"),
        ([FunctionTransformer(lambda X: X[1:]), MarkovChain()], "3 sequences into 2"),
    ):
        with pytest.raises(ValueError, match=cause):
            HMMClassifier(make_pipeline(*steps)).fit(["ab", "ba", "a"], [0, 1, 1])


def test_the_temperature_divides_the_likelihoods_and_not_the_priors(rng):
    X, y = make(texture, rng, [0, 0, 0, 1])
    plain = HMMClassifier(GaussianHMMEstimator(1), class_prior=[0.6, 0.4]).fit(X, y)
    hot = clone(plain).set_params(temperature=50).fit(X, y)
    expected = softmax(plain.class_log_likelihood(X) / 50 + np.log([0.6, 0.4]), axis=1)
    assert plain.temperature_ == 1 and plain.predict(X)[3] == 1
    assert_allclose(hot.predict_proba(X), expected)
    assert_allclose(hot.decision_function(X), np.log(expected[:, 1] / expected[:, 0]))
    assert hot.predict(X).tolist() == [0] * 4


@pytest.mark.parametrize("cv", [3, KFold(4)], ids=repr)
@pytest.mark.parametrize("n_copies", [1, 12])
def test_the_learned_temperature_undoes_repeated_steps(rng, n_copies, cv):
    y = rng.random(2000) < 0.2
    X = rng.normal(0.6 * y[:, None], 1, (2000, 5)).repeat(n_copies, axis=1)
    model = GaussianHMMEstimator(1)
    fitted = HMMClassifier(model, temperature="cv", cv=cv).fit(X, y)
    assert 0.8 < fitted.temperature_ / n_copies < 1.25


def test_the_default_is_unsure_of_noise(rng):
    X, y = rng.normal(size=(120, 50)).cumsum(axis=1), np.arange(120) % 2
    proba = HMMClassifier(random_state=0).fit(X[:60], y[:60]).predict_proba(X[60:])
    assert log_loss(y[60:], proba) < 1.2 * np.log(2)


def test_explain_gives_each_steps_density(rng):
    X, y = rng.normal(size=(6, 10)), [0, 1] * 3
    fitted = HMMClassifier(GaussianHMMEstimator(1)).fit(X, y)
    expected = norm.logpdf(
        X[..., None], [X[::2].mean(), X[1::2].mean()], [X[::2].std(), X[1::2].std()]
    )
    assert_allclose(fitted.explain(X), expected)


def test_explain_points_at_the_original_steps_that_were_thinned(rng):
    X, y = rng.normal(size=(20, 103)), np.arange(20) % 2
    X[1::2, 60:70] += 6
    model = make_pipeline(
        Deltas(0, stride=5), GaussianHMMEstimator(21, topology="chain", reg_covar=1)
    )
    evidence = np.diff(HMMClassifier(model).fit(X, y).explain(X)[1::2]).mean(axis=0)
    assert np.flatnonzero(evidence > 1).tolist() == list(range(60, 70))


def test_explain_adds_up_where_a_class_lacks_a_channel_or_any_data(rng):
    y = np.arange(24) % 4
    X = rng.normal(y[:, None, None], 1, (24, 20, 2))
    train = np.where((y == 2)[:, None, None] & [False, True], np.nan, X)
    fitted = HMMClassifier(random_state=0).fit(train, y, sample_weight=y < 3)
    assert fitted.lacks_channel_.any() and fitted.score(X[y < 3], y[y < 3]) == 1
    assert_allclose(fitted.explain(X).sum(axis=1), fitted.class_log_likelihood(X))
