"""Mixed columns and users' own families work wherever the named HMMs do."""

import ast
import copy
import inspect
from pathlib import Path

import dask
import dask.bag
import joblib
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from own_families import Correlated, Logistic
from scipy import stats
from scipy.special import logsumexp
from sklearn.base import BaseEstimator, clone
from sklearn.model_selection import GridSearchCV

import skhmm
from skhmm import HMMClassifier, HMMEstimator, HMMTagger, emissions, hmm_divergence
from skhmm.emissions import Categorical, Gamma, Gaussian, LogNormal, Poisson, ZeroInflated
from skhmm.plot import plot_emissions
from skhmm.testing import check_emission

pytestmark = pytest.mark.filterwarnings("error")

EXAMPLE = Path(__file__).resolve().parents[1] / "examples" / "own_family.py"
STATES = np.arange(200) // 25 % 2
USED = ["level", "mood", "x", "y", "step"]
PARTS = {
    "level": Logistic(),
    "mood": Categorical(),
    ("y", "x"): Correlated(),
    "step": ZeroInflated(Gamma()),
}
BY_POSITION = dict(zip([2, 3, (5, 4), -1], PARTS.values(), strict=True))
AS_LIST = [(f"part{i}", family, columns) for i, (columns, family) in enumerate(PARTS.items())]
CHAIN = {"startprob": [0.5, 0.5], "transmat": [[0.9, 0.1], [0.1, 0.9]]}


def table(seed, shift=0):
    rng = np.random.default_rng(seed)
    columns = {
        "id": f"animal {seed}",
        "date": pd.date_range("2020", periods=200),
        "level": rng.logistic(4 * STATES + shift),
        "mood": np.where(rng.random(200) < 0.1 + 0.8 * STATES, "up", "down"),
        "x": rng.normal(2 * STATES),
        "y": rng.normal(-STATES),
        "step": rng.gamma(2, 1 + STATES) * (rng.random(200) < 0.4 + 0.4 * STATES),
    }
    return pd.DataFrame(columns)


TABLE, BATCH = table(0), [table(seed) for seed in range(4)]


def hmm(emissions=PARTS, **options):
    return HMMEstimator(2, emissions=emissions, **{"n_init": 1, "random_state": 0} | options)


def given(**changes):
    values = {"level__locations": [0, 4], "level__scales": [1, 1]}
    values |= {"mood__emissionprob": [[0.9, 0.1], [0.1, 0.9]]}
    parts = {"level": Logistic(), "mood": Categorical(symbols=["down", "up"])}
    return HMMEstimator.from_parameters(**CHAIN, emissions=parts, **values | changes)


@pytest.fixture(scope="module")
def model():
    return hmm(n_init="auto").fit(TABLE)


def test_default_starts_find_the_states(model):
    assert np.mean(model.predict(TABLE) == STATES) > 0.98
    assert list(model.emissions_) == list(PARTS)
    assert_allclose(model.emissions_["y", "x"].means_, [[0, 0], [-1, 2]], atol=0.3)
    assert not hasattr(PARTS["level"], "locations_")


def test_the_parts_multiply_and_gaps_are_left_out():
    X = TABLE[20:30].reset_index(drop=True)
    X.loc[[2, 3], "level"], X.loc[[3, 4], "mood"] = np.nan, None
    emitted = np.nan_to_num(stats.logistic([0, 4]).logpdf(X[["level"]]))
    emitted += np.log([{"down": [0.9, 0.1], "up": [0.1, 0.9]}.get(m, [1, 1]) for m in X["mood"]])
    alpha = np.log(CHAIN["startprob"]) + emitted[0]
    for row in emitted[1:]:
        alpha = logsumexp(alpha[:, np.newaxis] + np.log(CHAIN["transmat"]), axis=0) + row
    assert_allclose(given().log_likelihood(X), logsumexp(alpha))
    assert_allclose(given().forward_backward(X).log_alpha[-1], alpha)
    assert_allclose(logsumexp(given().n_best(X, 2**10)[0]), logsumexp(alpha))


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas])
@pytest.mark.parametrize("parts", [PARTS, BY_POSITION, AS_LIST], ids=["name", "position", "list"])
def test_every_form_gives_one_model_that_keeps_its_names(model, parts, convert):
    X = convert(TABLE)
    fitted = hmm(parts).fit(X)
    assert_allclose(fitted.score(X), model.score(TABLE), rtol=1e-5)
    assert fitted.score(convert(TABLE[USED[::-1]])) == fitted.score(X)
    sample, mean = fitted.sample(2, 5)[0][1], fitted.forecast(X, 3).mean
    assert type(sample) is type(mean) is type(X)
    assert pa.table(sample).column_names == USED
    assert pa.table(mean).column_names == ["level", "x", "y", "step"]
    assert_allclose(np.asarray(mean["x"]), model.forecast(TABLE, 3).mean["x"], rtol=0.01)


def test_arrays_keep_their_positions(model):
    X = TABLE.to_numpy()
    fitted = hmm(BY_POSITION).fit(X)
    assert_allclose(fitted.score(X), model.score(TABLE), rtol=1e-5)
    assert_allclose(fitted.forecast(X).mean, model.forecast(TABLE).mean, rtol=0.01)
    sample = fitted.sample(1, 50)[0][0]
    assert pd.isna(sample[:, :2]).all() and set(sample[:, 3]) == {"up", "down"}


def test_each_sampled_or_forecast_frame_counts_its_own_rows(model):
    assert list(model.sample(2, 3)[0][1].index) == [0, 1, 2]
    assert list(model.forecast(BATCH, 2).mean[3].index) == [0, 1]


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas, np.array])
def test_none_goes_by_each_columns_type(convert):
    X = TABLE[["x", "mood"]].assign(is_high=TABLE["level"] > 2)
    named = hmm({"x": Gaussian(), "mood": Categorical(), "is_high": Categorical()}).fit(X)
    fitted = hmm(None).fit(convert(X))
    assert list(map(type, fitted.emissions_.values())) == [Gaussian, Categorical, Categorical]
    assert_allclose(fitted.score(convert(X)), named.score(X))


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"speed": Gamma()}, "no column 'speed'"),
        ({9: Gamma()}, "no column 9"),
        ({"x": Gaussian}, "must give a family for 'x'"),
        ({"x": Gaussian(), ("x", "y"): Gaussian()}, "names 'x' twice"),
        ({"x": Gaussian(), 4: Gaussian()}, "names 'x' twice"),
        ([("c", Categorical(), ["id", "mood"]), ("id", Gaussian(), "x")], "names 'id' twice"),
        ({"x": Gaussian(), "y": Gaussian("round")}, "part 'y': covariance_type"),
        ({"mood": Gaussian()}, "'mood' must hold numbers"),
        (None, "'date' holds dates"),
    ],
)
def test_mistakes_in_emissions_are_named(parts, message):
    with pytest.raises(ValueError, match=message):
        hmm(parts).fit(TABLE)


def test_a_search_reaches_the_parts_and_leaves_the_original_alone():
    grid = {"emissions__step__family": [LogNormal(), Gamma()]}
    grid |= {"emissions__mood__emission_prior": [1e4, 1]}
    best = GridSearchCV(hmm(), grid, cv=2, error_score="raise").fit(BATCH).best_estimator_
    assert type(best.emissions_["step"].family_) is Gamma
    assert best.get_params()["emissions__mood__emission_prior"] == 1
    changed = hmm(AS_LIST).set_params(emissions__part0__rate=0.5, emissions__part2=Gaussian())
    assert repr(clone(changed).emissions[0][1]) == "Logistic(rate=0.5)"
    assert (PARTS["level"].rate, PARTS["mood"].emission_prior) == (1, 0.2)
    with pytest.raises(ValueError, match="the parts of emissions are"):
        hmm().set_params(emissions__speed__rate=1)


def test_given_parameters_start_a_fit_and_can_be_held():
    flipped = given(level__locations=[4, 0], mood__emissionprob=[[0.1, 0.9], [0.9, 0.1]])
    assert np.mean(clone(flipped).fit(TABLE).predict(TABLE) != STATES) > 0.95
    held = {"level__locations": [5, -1], "step__zero__probabilities": [0.3, 0.5]}
    parts = hmm(emissions_init=held, fixed=list(held)).fit(TABLE).emissions_
    assert parts["level"].locations_.tolist() == [[5], [-1]]
    assert parts["step"].zero_.probabilities_.tolist() == [[0.3], [0.5]]
    assert_allclose(parts["y", "x"].means_, [[-1, 2], [0, 0]], atol=0.3)


def test_wrong_parameters_are_refused_by_their_part():
    with pytest.raises(ValueError, match="part 'level': scales must hold positive"):
        given(level__scales=[1, -1])
    values = {"zero__probabilities": [0.1, 0.2], "family__rates": [[1, 2], [3, 4]]}
    with pytest.raises(ValueError, match=r"probabilities must have shape \(2, 2\)"):
        HMMEstimator.from_parameters(**CHAIN, emissions=ZeroInflated(Poisson()), **values)


def test_a_warm_start_goes_on_from_the_last_fit(model):
    warm = copy.deepcopy(model).set_params(warm_start=True).fit(TABLE)
    assert warm.n_iter_ == 2 and warm.history_[0] >= model.history_[-1]
    with pytest.raises(ValueError, match="emissions has changed"):
        warm.set_params(emissions__level=Gaussian()).fit(TABLE)


def test_edits_take_effect_and_are_checked():
    edited = given()
    edited.emissions_["level"].locations_ = [[1], [2]]
    assert edited.score(TABLE) == given(level__locations=[1, 2]).score(TABLE)
    edited.emissions_["level"].scales_ = np.ones((3, 1))
    with pytest.raises(ValueError, match="part 'level': scales_ must have shape"):
        edited.score(TABLE)
    del edited.emissions_["level"]
    with pytest.raises(ValueError, match="Fit again"):
        edited.score(TABLE)


def test_weights_count_as_repeats_even_with_gaps():
    batch = [frame.mask(np.random.default_rng(0).random(frame.shape) < 0.1) for frame in BATCH]
    weighted = hmm().fit(batch, sample_weight=[2, 0, 1, 1])
    assert_allclose(weighted.score(TABLE), hmm().fit([batch[0], batch[0], *batch[2:]]).score(TABLE))


def test_the_classifier_and_the_tagger():
    y = [0, 1] * 4
    X = [table(seed, shift=2 * label) for seed, label in enumerate(y)]
    assert HMMClassifier(hmm()).fit(X[:4], y[:4]).predict(X[4:]).tolist() == y[4:]
    labels = np.array(["rest", "move"])[STATES]
    assert HMMTagger(hmm()).fit(BATCH[1:], [labels] * 3).score([TABLE], [labels]) > 0.98


def test_a_stream_takes_rows_in_any_form(model):
    rows = [TABLE.iloc[0], TABLE[USED].iloc[1].to_dict(), TABLE.iloc[2].tolist(), TABLE[3:30]]
    stream = model.stream()
    assert_allclose(np.vstack(list(map(stream.update, rows))), model.filter_proba(TABLE[:30]))
    assert_allclose(stream.forecast(2).mean, model.forecast(TABLE[:30], 2).mean)


def test_partial_fit_nears_the_batch_fit():
    tables, online = [table(seed) for seed in range(1, 9)], hmm().partial_fit(table(9, shift=2))
    first = online.score(TABLE)
    for frame in tables:
        online.partial_fit([frame])
    assert first + 0.1 < hmm().fit(tables).score(TABLE) < online.score(TABLE) + 0.02


@pytest.mark.parametrize("family", [Logistic(), emissions.StudentT()], ids=repr)
def test_an_iterative_family_is_stable_over_many_small_batches(family):
    X = np.random.default_rng(0).logistic(6 * np.tile(STATES, 10))[:, np.newaxis]
    online = hmm(family).partial_fit(X[:100])
    for rows in np.split(X[100:], 190):
        online.partial_fit(rows)
    assert online.score(X) > hmm(family).fit(X).score(X) - 0.02


def test_memory_maps_bags_threads_and_files_change_nothing(tmp_path):
    local = hmm().fit(BATCH)
    with dask.config.set(scheduler="synchronous"):
        spread = hmm().fit(dask.bag.from_sequence(BATCH, npartitions=2))
    assert_allclose(spread.score(TABLE), local.score(TABLE))
    assert hmm(n_jobs=2).fit(BATCH).score(TABLE) == local.score(TABLE)
    joblib.dump(local, tmp_path / "model.joblib")
    assert_array_equal(joblib.load(tmp_path / "model.joblib").score(BATCH), local.score(BATCH))

    values = np.array([frame[["x", "level", "step"]] for frame in BATCH])
    np.save(tmp_path / "X.npy", values)
    mapped, parts = np.load(tmp_path / "X.npy", mmap_mode="r"), {2: PARTS["step"], 1: Logistic()}
    assert hmm(parts).fit(mapped).score(mapped) == hmm(parts).fit(values).score(values)


def test_a_plot_names_each_column():
    ax = plot_emissions(hmm(BY_POSITION).fit(TABLE), ax=Figure().subplots())
    labels = [label.get_text() for label in ax.get_xticklabels()]
    assert labels == ["level", "mood = down", "mood = up", "y", "x", "step"]


def test_divergence_matches_columns_by_name():
    def normals(**means):
        values = {f"{name}__means": [mean] * 2 for name, mean in means.items()}
        values |= {f"{name}__covariances": [1, 1] for name in means}
        parts = dict.fromkeys(means, Gaussian())
        return HMMEstimator.from_parameters(**CHAIN, emissions=parts, **values)

    found = hmm_divergence(normals(a=0, b=5), normals(b=6, a=0), random_state=0)
    assert abs(found.divergence - 0.5) < 4 * found.standard_error < 0.1
    assert hmm_divergence(given(), given(level__scales=[2, 2]), random_state=0).divergence > 0.1


def test_the_manuals_family_is_short_public_and_saveable(tmp_path, monkeypatch):
    source = EXAMPLE.read_text()
    assert len(source.splitlines()) <= 35
    public = {module.__name__: module.__all__ for module in (skhmm, emissions, skhmm.testing)}
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom):
            assert {alias.name for alias in node.names} <= set(public[node.module])
        assert not getattr(node, "attr", "").startswith("_")
    monkeypatch.syspath_prepend(EXAMPLE.parent)
    from own_family import Exponential

    check_emission(Exponential())
    waits = TABLE[["level"]].abs()
    fitted = hmm(Exponential()).fit(waits)
    joblib.dump(fitted, tmp_path / "model.joblib")
    assert joblib.load(tmp_path / "model.joblib").score(waits) == fitted.score(waits)


def test_docstrings_are_spelled_out_in_the_source():
    assert "max_iter : int" in inspect.getsource(skhmm.GaussianHMMEstimator)


def test_public_classes_are_shallow_and_show_their_source():
    for module in (skhmm, emissions):
        for name in module.__all__:
            if not inspect.isclass(item := getattr(module, name)):
                continue
            assert f"class {name}" in inspect.getsource(item)
            ours = [parent for parent in item.__mro__[1:] if parent.__module__.startswith("skhmm")]
            assert len(ours) <= 2 or not issubclass(item, BaseEstimator), name


def test_each_scalar_family_has_one_short_file():
    others = {
        "Emission",
        "Categorical",
        "Gaussian",
        "GaussianMixture",
        "Multinomial",
        "Regression",
        "ZeroInflated",
    }
    for name in set(emissions.__all__) - others:
        family = getattr(emissions, name)
        n_lines = len(inspect.getsourcelines(inspect.getmodule(family))[0])
        assert n_lines - len(family.__doc__.splitlines()) <= 71
