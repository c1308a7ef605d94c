"""Hidden Markov fields, against HMMs, enumeration and planted regions."""

from functools import partial
from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from regions import regions
from scipy import sparse, stats
from scipy.special import logsumexp, softmax
from sklearn.feature_extraction.image import grid_to_graph
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import kneighbors_graph

from skhmm import GaussianHMMEstimator, HiddenMarkovField
from skhmm.emissions import Categorical, Gamma, Gaussian, Poisson, StudentT, ZeroInflated
from skhmm.field import starts

pytestmark = pytest.mark.filterwarnings("error")
SIZE = 40
GRID = grid_to_graph(SIZE, SIZE)
TRUTH = regions("discs", None, SIZE)
IMAGE = np.random.default_rng(0).normal(TRUTH, 0.5)[:, np.newaxis]


def on_grid(**params):
    return HiddenMarkovField(**{"n_states": 3, "connectivity": GRID, "random_state": 0} | params)


def known_field(connectivity, coupling):
    """A field with means of 0, 1 and 2, and variances of 1."""
    field = on_grid(n_init=1).fit(IMAGE).set_params(connectivity=connectivity)
    field.emissions_.means_, field.emissions_.covariances_ = [[0], [1], [2]], np.ones((3, 1))
    field.coupling_ = coupling
    return field


def log_densities(X):
    return np.nan_to_num(stats.norm.logpdf(X, [0, 1, 2]))


def test_a_chain_is_an_hmm():
    moves = softmax(3.0 * np.eye(3), axis=1)
    given = {"startprob": np.full(3, 1 / 3), "transmat": moves}
    hmm = GaussianHMMEstimator.from_parameters(**given, means=[0, 1, 2], covariances=[0.3] * 3)
    X = hmm.sample(1, 5000, random_state=0)[0].reshape(-1, 1)
    X[100:400] = np.nan
    field = HiddenMarkovField(3, tol=1e-9, random_state=0).fit(X)
    assert field.coupling_ == pytest.approx(3.0, abs=0.15)

    def as_hmm(coupling):
        return GaussianHMMEstimator.from_parameters(
            **given | {"transmat": softmax(coupling * np.eye(3), axis=1)},
            means=field.emissions_.means_,
            covariances=field.emissions_.covariances_,
        )

    same = as_hmm(field.coupling_)
    assert_allclose(field.predict_proba(X), same.predict_proba(X), atol=1e-10)
    assert_allclose(field.predict_proba([X[:9], X])[0], same.predict_proba(X[:9]), atol=1e-10)
    for change in (-0.01, 0.01):
        assert as_hmm(field.coupling_ + change).score(X) < same.score(X)


@pytest.mark.parametrize("coupling", [0.0, 0.7, 4.0, 100.0])
def test_a_forest_matches_enumeration(coupling):
    edges = np.array([(5, 0), (2, 5), (5, 7), (7, 3), (1, 7), (5, 8), (4, 9)])  # 6 is alone
    graph = sparse.coo_array((np.ones(len(edges)), tuple(edges.T)), (10, 10))
    X = np.random.default_rng(0).normal(1, 2, (10, 1))
    X[7], X[3] = np.nan, 250.0
    field = known_field(graph, coupling)
    labellings = np.array(list(product(range(3), repeat=10)))
    terms = log_densities(X)[np.arange(10), labellings]
    n_agreeing = (labellings[:, edges[:, 0]] == labellings[:, edges[:, 1]]).sum(axis=1)
    joint = coupling * n_agreeing + terms.sum(axis=1)
    expected = np.einsum("l,lsk->sk", softmax(joint), np.eye(3)[labellings])
    assert_allclose(field.predict_proba(X), expected, atol=1e-9)
    given_others = logsumexp(joint) - logsumexp(joint[:, np.newaxis] - terms, axis=0)
    assert_allclose(field.score_samples(X), given_others, atol=1e-8)


def test_a_hub_with_thousands_of_neighbours_is_exact():
    n = 5000
    star = sparse.coo_array((np.ones(n), (np.full(n, n - 1), np.arange(n))), (n, n))
    X = np.sort(np.random.default_rng(0).normal(1, 1, (n, 1)), axis=0)
    scores, weights = log_densities(X), np.exp(2.0 * np.eye(3))
    messages = np.log(np.exp(scores[:-1]) @ weights)
    hub = softmax(scores[-1] + messages.sum(axis=0))
    leaves = np.exp(scores[:-1]) * ((hub / np.exp(messages)) @ weights)
    assert_allclose(known_field(star, 2.0).predict_proba(X), np.vstack([leaves, hub]), atol=1e-9)


@pytest.mark.parametrize("shape", ["bands", "small discs", "unequal blobs 8", "blobs 12"])
@pytest.mark.parametrize(("noise", "least"), [(0.6, 0.97), (1.0, 0.93)])
def test_noisy_images_are_segmented(shape, noise, least):
    rng = np.random.default_rng(7)
    truth = regions(shape, rng)
    field = on_grid(connectivity=grid_to_graph(128, 128)).fit(rng.normal(truth, noise)[:, None])
    assert np.mean(field.labels_ == truth) >= least
    assert_allclose(field.emissions_.means_.ravel(), [0, 1, 2], atol=0.2)


@pytest.mark.parametrize("coupling", [0.0, 0.5])
def test_the_coupling_of_a_potts_draw_is_recovered(coupling):
    rng, joined = np.random.default_rng(0), grid_to_graph(80, 80).tocsr() - sparse.eye(6400)
    states, is_black = rng.integers(2, size=6400), np.indices((80, 80)).sum(axis=0).ravel() % 2
    for sweep in range(100):  # Gibbs sampling, by the colours of a chessboard
        drawn = rng.logistic(size=6400) < coupling * (joined @ (2 * states - 1))
        states = np.where(is_black == sweep % 2, drawn, states)
    field = on_grid(n_states=2, connectivity=joined).fit(rng.normal(states, 0.4)[:, None])
    assert field.coupling_ == pytest.approx(coupling, abs=0.07)


def test_a_small_region_of_a_large_field_is_found(monkeypatch):
    monkeypatch.setattr(starts, "_MOST_SAMPLED", 2**12)
    monkeypatch.setattr(starts, "_LARGE_PATCH", 256)
    truth = np.zeros((200, 200), int)
    truth[:, 100:], truth[20:40, 20:40] = 1, 2
    X = np.random.default_rng(0).normal(truth, 0.5).reshape(-1, 1)
    labels = on_grid(connectivity=grid_to_graph(200, 200)).fit_predict(X)
    assert np.mean(labels[truth.ravel() == 2] == 2) > 0.95
    assert np.mean(labels == truth.ravel()) > 0.99


def gaps(rng):
    return np.where(rng.random(IMAGE.shape) < 0.4, np.nan, IMAGE)


def letters(rng):
    shown = np.where(rng.random(len(TRUTH)) < 0.6, TRUTH, rng.integers(3, size=len(TRUTH)))
    return np.array(list("abc"))[shown]


def clipped(rng):
    return (127 * rng.normal(TRUTH, 0.8, (3, len(TRUTH))).T).clip(0, 255).astype(np.uint8)


def correlated(n_columns, rng):
    """Most of the noise is shared by the channels, as in a photograph or a spectrum."""
    levels = np.outer(TRUTH, np.linspace(0, 2, n_columns)) / np.sqrt(n_columns)
    return rng.normal(levels, 0.5) + rng.normal(size=(len(TRUTH), 1))


@pytest.mark.parametrize(
    ("emissions", "make"),
    [
        (None, gaps),
        (None, letters),
        (None, clipped),
        (None, partial(correlated, 3)),
        (None, partial(correlated, 40)),
        (None, lambda rng: rng.normal(0, 3.0**TRUTH)),
        (None, lambda rng: 1e-9 * IMAGE + 1e-4),
        (Poisson(), lambda rng: rng.poisson(1 + 3 * TRUTH)),
        (StudentT(), lambda rng: TRUTH + 0.4 * rng.standard_t(3, len(TRUTH))),
        (ZeroInflated(Gamma()), lambda rng: rng.gamma(4, 2.5**TRUTH) * (rng.random(1600) < 0.8)),
    ],
)
def test_any_family_finds_the_regions(emissions, make):
    X = make(np.random.default_rng(0)).reshape(len(TRUTH), -1)
    assert adjusted_rand_score(TRUTH, on_grid(emissions=emissions).fit_predict(X)) > 0.85


def test_a_constant_background_is_a_region():
    with pytest.warns(UserWarning, match="rest on their floor: state 0"):
        labels = on_grid().fit_predict(IMAGE * (TRUTH > 0)[:, np.newaxis])
    assert np.mean(labels == TRUTH) > 0.99


def test_a_hot_pixel_takes_no_state():
    X = IMAGE.copy()
    X[77] = 65535
    with pytest.warns(UserWarning, match="65535 in column 0, row 77"):
        assert np.mean(on_grid().fit_predict(X) == TRUTH) > 0.97


def test_every_spelling_of_a_graph_means_the_same():
    field = on_grid().fit(IMAGE)
    assert_array_equal(field.labels_, field.predict(IMAGE))
    expected, one_way = field.predict_proba(IMAGE), sparse.triu(GRID, 1)
    with_zeros = sparse.coo_array(
        (np.append(GRID.data, 0), (np.append(GRID.row, 5), np.append(GRID.col, 900)))
    )
    for graph in (one_way, 0.3 * one_way.T.tolil(), GRID.toarray() > 0, with_zeros, lambda X: GRID):
        assert_array_equal(field.set_params(connectivity=graph).predict_proba(IMAGE), expected)


def test_a_site_that_is_joined_to_all_does_not_sway_them():
    graph = GRID.tolil()
    graph[0] = 1
    assert np.mean(on_grid(connectivity=graph).fit_predict(IMAGE) == TRUTH) > 0.97


def test_a_masked_volume_in_two_parts():
    z, y, x = np.indices((16, 16, 16))
    mask, truth = (z != 8) & (x + y > 4), 1 * (x > 9)
    X = np.random.default_rng(0).normal(truth, 0.7)[mask, np.newaxis]
    field = on_grid(n_states=2, connectivity=grid_to_graph(16, 16, 16, mask=mask))
    assert np.mean(field.fit_predict(X) == truth[mask]) > 0.97


def nearest(table):
    return kneighbors_graph(table[["x", "y"]], 6)


def scattered(seed, n_points):
    rng = np.random.default_rng(seed)
    x, y = rng.random((2, n_points))
    truth = 1 * (x > 0.4) + ((x > 0.4) & (y > 0.5))
    columns = {"x": x, "y": y, "level": rng.normal(truth, 0.6), "count": rng.poisson(1 + truth)}
    return pd.DataFrame(columns), truth


def test_a_search_over_tables_of_scattered_points():
    tables, truths = zip(*(scattered(n, n) for n in (500, 400, 450, 350)), strict=True)
    field = on_grid(connectivity=nearest, emissions={"level": Gaussian(), "count": Poisson()})
    grid = {"n_states": [2, 3, 4], "emissions__level__covariance_type": ["tied"]}
    search = GridSearchCV(field, grid, cv=2, error_score="raise").fit(list(tables))
    best = search.best_estimator_
    assert best.n_states == 3 and best.emissions_["level"].covariances_.shape == (1, 1)
    assert np.mean(np.concatenate(best.labels_) == np.concatenate(truths)) > 0.94
    assert best.score(tables[0]) == pytest.approx(-best.bic(tables[0]) / (2 * 500))
    total = best.score_samples(tables[1]).sum()
    assert best.score_samples(list(tables))[1] == pytest.approx(total, rel=1e-4)


def test_weights_repeat_fields():
    other = np.random.default_rng(1).normal(1.3 * TRUTH, 0.5)[:, np.newaxis]
    params = {"coupling": 1.5, "tol": 1e-10}
    weighted = on_grid(**params).fit([IMAGE, 9 * IMAGE, other], sample_weight=[2, 0, 1])
    repeated = on_grid(**params).fit(np.stack([IMAGE, IMAGE, other]))
    assert_allclose(weighted.emissions_.means_, repeated.emissions_.means_, atol=1e-3)
    assert len(weighted.labels_) == 3 and repeated.labels_.shape == (3, len(TRUTH))
    found = weighted.score([IMAGE, other], sample_weight=[2, 1])
    assert found == pytest.approx(weighted.score([IMAGE, IMAGE, other]))


def test_the_scale_of_small_weights_does_not_matter():
    weighted = on_grid().fit(IMAGE, sample_weight=np.full(len(IMAGE), 1 / len(IMAGE)))
    assert_array_equal(weighted.labels_, on_grid().fit_predict(IMAGE))


def test_results_do_not_depend_on_threads():
    one, two = (on_grid(n_jobs=n).fit(IMAGE).predict_proba(IMAGE) for n in (1, 2))
    assert_array_equal(one, two)


def test_an_impossible_site_is_named():
    X = np.array(list("aaaabbbb"))[:, np.newaxis]
    field = HiddenMarkovField(emissions=Categorical(symbols="abc", emission_prior=0)).fit(X)
    X[5] = "c"
    assert_array_equal(np.isinf(field.score_samples(X)), np.arange(8) == 5)
    with pytest.raises(ValueError, match="Site 5 of X has probability 0"):
        field.predict(X)


@pytest.mark.parametrize(
    ("params", "X", "message"),
    [
        ({}, IMAGE.reshape(SIZE, SIZE), "has 40 sites. X needs one row a site"),
        ({}, IMAGE * np.nan, "nothing to learn"),
        ({"connectivity": (SIZE, SIZE)}, IMAGE, "must be a square matrix"),
        ({"connectivity": np.c_[GRID.row, GRID.col]}, IMAGE, "For a list of edges"),
        ({"connectivity": abs(IMAGE[:50] - IMAGE[:50].T)}, IMAGE[:50], "as distances"),
        ({"connectivity": -GRID}, IMAGE, "negative value"),
        ({"coupling": 101}, IMAGE, "at most 100"),
        ({"emissions": Gaussian(lags=1)}, IMAGE, "can't be regressions"),
        ({"emissions": {0: Gaussian(covariates=[1])}}, IMAGE.repeat(2, 1), "can't be regressions"),
        ({"connectivity": None, "n_states": 5000}, IMAGE.repeat(10, 0), "over the limit"),
    ],
)
def test_mistakes_are_explained(params, X, message):
    with pytest.raises(ValueError, match=message):
        on_grid(**params).fit(X)
