"""What must hold for every HMM family."""

import pickle

import numpy as np
import pytest
import truth
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

pytestmark = [
    pytest.mark.parametrize("kind", truth.KINDS),
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning"),
]


def learner(model, **options):
    """An estimator of the same kind that knows nothing of the model's parameters."""
    shape = {
        name: getattr(model, name)
        for name in ("n_states", "model_end", "covariance_type")
        if hasattr(model, name)
    }
    return type(model)(**shape | {"random_state": 0} | options)


def parameters(model):
    names = (
        "startprob",
        "transmat",
        "endprob",
        "emissionprob",
        "means",
        "covariances",
        "weights",
        "rates",
    )
    return {name: getattr(model, name + "_") for name in names if hasattr(model, name + "_")}


def assert_same_model(one, other, **tolerance):
    for name, value in parameters(one).items():
        assert_allclose(value, parameters(other)[name], **tolerance, err_msg=name)


def problem(kind, n_sequences=30, n_steps=20, **options):
    rng = np.random.default_rng(3)
    model = truth.random_model(kind, rng, **options)
    X, _ = model.sample(n_sequences, n_steps, rng)
    return model, [truth.with_gaps(x, rng, 0.1) for x in X]


def test_fit_does_as_well_as_the_truth_where_its_start_does_not(kind):
    model, _ = problem(kind, n_states=2)
    model.transmat_ = 0.2 * model.transmat_ + 0.8 * np.eye(2)  # so that order carries evidence
    X, _ = model.sample(60, 40, random_state=0)
    target = model.log_likelihood(X)
    assert learner(model).fit(X).log_likelihood(X) > target
    start = learner(model, n_init=1, max_iter=1).fit(X).history_[0]
    assert start < target - 10


@pytest.mark.parametrize("algorithm", ["baum-welch", "viterbi"])
@pytest.mark.parametrize(("topology", "ends"), [("ergodic", False), ("left-right", True)])
def test_the_objective_never_falls(kind, algorithm, topology, ends):
    model, X = problem(kind)
    fitted = learner(model, algorithm=algorithm, topology=topology, model_end=ends, n_init=1)
    fitted.set_params(tol=0, max_iter=40).fit(X)
    assert fitted.n_iter_ == len(fitted.history_) == 40
    assert np.diff(fitted.history_).min() > -1e-9
    assert fitted.history_[-1] > fitted.history_[0] + 1
    assert_allclose(fitted.transmat_.sum(axis=1) + getattr(fitted, "endprob_", 0), 1)


def test_one_pass_reestimates_the_chain_from_expected_counts(kind):
    model, X = problem(kind, 5, 4, ends=True)
    X = [x for x in X if len(x)]
    starts, moves, ends = 0, 0, 0
    for sequence in X:
        gamma, xi = truth.marginals(*truth.enumerate_paths(model, sequence), 3)
        starts, moves, ends = starts + gamma[0], moves + xi.sum(axis=0), ends + gamma[-1]
    model.set_params(max_iter=1, transition_prior=0.5).fit(X)
    rows = np.column_stack([moves, ends]) + 0.5
    assert_allclose(model.startprob_, (starts + 0.5) / (len(X) + 1.5))
    assert_allclose(np.column_stack([model.transmat_, model.endprob_]), rows / rows.sum(1)[:, None])


def test_a_converged_fit_is_a_stationary_point_of_the_likelihood(kind):
    """This checks each family's M-step, gaps included, without a second copy of its formulas."""
    model, X = problem(kind, 40, 20, n_states=2)
    plain = {name: 0 for name in ("emission_prior", "reg_covar") if hasattr(model, name)}
    model.set_params(transition_prior=0, tol=1e-12, max_iter=3000, **plain).fit(X)
    best, rng = model.log_likelihood(X), np.random.default_rng(0)
    for name, value in parameters(model).items():
        nudge = 1e-3 * rng.normal(size=value.shape)
        if name == "covariances" and model.covariance_type in ("full", "tied"):
            nudge = nudge + nudge.swapaxes(-1, -2)
        for sign in (1, -1):
            moved = value * (1 + sign * nudge)
            if name.endswith(("prob", "mat", "weights")):
                moved /= moved.sum(axis=-1, keepdims=True)
            setattr(model, name + "_", moved)
            assert model.log_likelihood(X) < best + 1e-6, name
        setattr(model, name + "_", value)


@pytest.mark.parametrize("topology", ["ergodic", "parallel"])
def test_weights_are_repeats_and_order_is_irrelevant(kind, topology):
    model, X = problem(kind, 12)
    weights = np.arange(12) % 4
    repeated = [x for x, weight in zip(X, weights, strict=True) for _ in range(weight)][::-1]
    estimator = learner(model, n_states=4, topology=topology, n_init=3, max_iter=25)
    weighted = clone(estimator).fit(X, sample_weight=weights)
    assert_same_model(weighted, estimator.fit(repeated), rtol=1e-6, atol=1e-8)


@pytest.mark.parametrize("n_init", [1, 3])
def test_threads_change_nothing(kind, n_init):
    model, X = problem(kind, 400, 100)
    one, two = (learner(model, n_jobs=n, n_init=n_init, max_iter=3).fit(X) for n in (None, 2))
    assert_same_model(one, two, rtol=0, atol=0)


def test_fixed_parameters_stay_and_are_not_counted(kind):
    model, X = problem(kind)
    before, free = parameters(model), (model.aic(X) + 2 * model.log_likelihood(X)) / 2
    for name, value in before.items():
        fitted = clone(model).set_params(fixed=(name,), max_iter=5).fit(X)
        for other, result in parameters(fitted).items():
            assert np.array_equal(result, before[other]) == (other == name)
        n_free = value.size
        if name.endswith(("prob", "mat", "weights")):
            n_free -= value.size // value.shape[-1]
        elif name == "covariances" and model.covariance_type in ("full", "tied"):
            n_free = value.size * 3 // 4
        assert_allclose((fitted.aic(X) + 2 * fitted.log_likelihood(X)) / 2, free - n_free)
    n_observed = sum((~np.isnan(x).reshape(len(x), -1)).any(axis=1).sum() for x in X)
    assert_allclose(model.bic(X) - model.aic(X), free * (np.log(n_observed) - 2))


def test_a_warm_start_continues_exactly(kind):
    model, X = problem(kind)
    straight = clone(model).set_params(max_iter=6, tol=0).fit(X)
    resumed = clone(model).set_params(max_iter=3, tol=0, warm_start=True).fit(X).fit(X)
    assert_same_model(straight, resumed, rtol=1e-10)


def test_partial_fit_comes_within_one_percent_of_fit(kind):
    model, X = problem(kind, 600, 30)
    batch, stepwise = learner(model, n_init=2, tol=1e-5).fit(X), learner(model, tol=1e-4)
    for first in range(0, 600, 20):
        stepwise.partial_fit(X[first : first + 20])
        if not first:
            early = stepwise.log_likelihood(X)
    assert stepwise.log_likelihood(X) > max(1.01 * batch.log_likelihood(X), early)


def test_partial_fit_after_fit_keeps_what_was_learned(kind):
    model, X = problem(kind, 200, 30)
    fitted = learner(model, n_init=2, tol=1e-4).fit(X)
    before = fitted.score(X)
    assert fitted.partial_fit(X[:1]).score(X) > before - 0.05


@pytest.mark.parametrize("ends", [False, True])
def test_a_stream_equals_filtering_and_never_looks_ahead(kind, ends):
    model, X = problem(kind, 20, 12, ends=ends)
    sequence, stream = max(X, key=len), model.stream()
    filtered = model.filter_proba([sequence])[0]
    for t, step in enumerate(sequence):
        for mine, whole in zip(stream.forecast(2), model.forecast([sequence[:t]], 2), strict=True):
            assert_allclose(mine, whole[0], atol=1e-12)
        assert_allclose(stream.update(step), filtered[t : t + 1], atol=1e-12)
        stream = pickle.loads(pickle.dumps(stream))
    tables = model.forward_backward(sequence)
    assert_allclose(stream.log_likelihood_, np.logaddexp.reduce(tables.log_alpha[-1]))


def test_forecasts_match_simulation(kind):
    model, _ = problem(kind, 1)
    X, states = model.sample(40_000, 3, random_state=0)
    forecast = model.forecast([X[0][:0]], horizon=3)
    assert_allclose(np.eye(3)[states].mean(axis=0), forecast.state_proba[0], atol=0.012)
    if hasattr(forecast, "symbol_proba"):
        assert_allclose(np.eye(4)[X].mean(axis=0), forecast.symbol_proba[0], atol=0.012)
    else:
        assert_allclose(X.mean(axis=0), forecast.mean[0], atol=0.08)
        assert_allclose(X.var(axis=0), forecast.variance[0], rtol=0.05)
    gap = np.full_like(X[0], np.nan, dtype=float)
    padded = model.filter_proba([np.concatenate([X[0], gap])])[0]
    assert_allclose(model.forecast([X[0]], 3).state_proba[0], padded[3:])


def test_unused_states_leave_a_valid_model(kind):
    model, X = problem(kind, 3, 2)
    plain = {"emission_prior": 0} if hasattr(model, "emission_prior") else {}
    fitted = learner(model, n_states=6, topology="left-right", transition_prior=0, **plain).fit(X)
    for name, value in parameters(fitted).items():
        assert np.isfinite(value).all()
        if name.endswith(("prob", "mat", "weights")):
            assert_allclose(value.sum(axis=-1), 1)


def test_one_series_scores_each_step(kind):
    model, X = problem(kind, 1)
    series = X[0].reshape(20, -1)
    prefixes = model.score_samples([X[0][:t] for t in range(21)])
    assert_allclose(model.score_samples(series), np.diff(prefixes), atol=1e-12)
    assert_allclose(model.score(series), prefixes[-1] / 20)
    assert_array_equal(model.predict(series), model.predict(X)[0])
    assert model.decode(series)[0] == model.decode(X)[0][0]
    assert model.forecast(series, 4).state_proba.shape == (4, 3)
