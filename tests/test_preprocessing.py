import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn import config_context
from sklearn.compose import ColumnTransformer
from sklearn.feature_selection import SelectKBest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler, TargetEncoder

from skhmm import GaussianHMMEstimator, PerStep, VectorQuantizer

BLOCK = np.random.default_rng(0).normal(size=(6, 20, 3))
RAGGED = [x[: 4 * i] for i, x in enumerate(BLOCK)]


def test_per_step_pools_the_steps_and_keeps_the_form():
    scaler = PerStep(StandardScaler())
    scaled = scaler.fit_transform(RAGGED)
    assert list(map(len, scaled)) == list(map(len, RAGGED))
    assert_allclose(np.concatenate(scaled), StandardScaler().fit_transform(np.concatenate(RAGGED)))
    assert_allclose(scaler.inverse_transform(scaler.transform(BLOCK)), BLOCK)
    assert PerStep(OneHotEncoder()).fit_transform(["ab", "b"])[0].tolist() == [[1, 0], [0, 1]]


def test_per_step_spreads_labels_over_steps():
    labels = np.arange(6) % 2
    X = [x + label * np.array([0, 9, 0]) for x, label in zip(RAGGED, labels, strict=True)]
    for y in (labels, [[label] * len(x) for x, label in zip(X, labels, strict=True)]):
        assert PerStep(SelectKBest(k=1)).fit(X, y).get_feature_names_out().tolist() == ["x1"]


@pytest.mark.parametrize("form", ["series", "list", "array"])
def test_per_step_does_not_leak_labels_through_a_target_encoder(form):
    rng = np.random.default_rng(0)
    ids, labels = rng.integers(1000, size=(100, 20, 1)), rng.integers(2, size=(100, 20))
    X, y = {
        "series": (ids.reshape(-1, 1), labels.ravel()),
        "list": (list(ids), list(labels)),
        "array": (ids, labels),
    }[form]
    encoder = PerStep(ColumnTransformer([("id", TargetEncoder(), [0])]))
    crossed, leaky = (
        np.corrcoef(np.concatenate(encoded).ravel(), labels.ravel())[0, 1]
        for encoded in (encoder.fit_transform(X, y), encoder.transform(X))
    )
    assert abs(crossed) < 0.1 and leaky > 0.5


def test_per_step_weights_are_repeat_counts():
    weights = [1, 2, 0, 3, 1, 1]
    repeated = np.concatenate([x for x, w in zip(RAGGED, weights, strict=True) for _ in range(w)])
    fitted = [PerStep(StandardScaler()) for _ in range(2)]
    fitted[0].fit(RAGGED, sample_weight=weights)
    fitted[1].fit_transform(RAGGED, sample_weight=weights)
    with config_context(enable_metadata_routing=True):
        model = GaussianHMMEstimator(1).set_fit_request(sample_weight=False)
        scaler = StandardScaler().set_fit_request(sample_weight=True)
        fitted.append(make_pipeline(PerStep(scaler), model).fit(RAGGED, sample_weight=weights)[0])
        scaler = StandardScaler()
        model.set_fit_request(sample_weight=True)
        unweighted = make_pipeline(PerStep(scaler), model).fit(RAGGED, sample_weight=weights)[0]
    for each in fitted:
        assert_allclose(each.transformer_.mean_, repeated.mean(axis=0))
    assert_allclose(unweighted.transformer_.mean_, np.concatenate(RAGGED).mean(axis=0))


def test_a_failed_fit_transform_changes_nothing():
    scaler = PerStep(StandardScaler()).fit(RAGGED)
    before = scaler.transform(BLOCK)
    with pytest.raises(ValueError, match="could not convert"):
        scaler.fit_transform(["ab"])
    assert_array_equal(scaler.transform(BLOCK), before)


def test_per_step_takes_frames_that_differ_in_dtype():
    frames = [pl.DataFrame({"a": [0, 0]}), pl.DataFrame({"a": [1.5, 1.5]})]
    assert PerStep(StandardScaler()).fit_transform(frames)[1].tolist() == [[1], [1]]


@pytest.mark.parametrize("library", [pd, pl])
def test_column_names_and_set_output(library):
    frames = [library.DataFrame(dict(zip("abc", x.T, strict=True))) for x in RAGGED[1:]]
    pick = FunctionTransformer(lambda frame: frame[["c"]], feature_names_out=lambda *_: ["c"])
    by_name = PerStep(pick)
    for transformer, name in ((by_name, "c"), (VectorQuantizer(4), "symbol")):
        transformer.set_output(transform=library.__name__)
        assert len(transformer.fit_transform(frames)[1]) == 8
        table = transformer.transform(frames[0])
        assert isinstance(table, library.DataFrame) and list(table.columns) == [name]


@pytest.mark.parametrize("offset", [0, 1e9])
def test_symbols_are_the_nearest_centres(offset):
    quantizer = VectorQuantizer(7, random_state=0).fit(BLOCK + offset)
    centres, steps = quantizer.cluster_centers_, BLOCK[0] + offset
    assert centres.shape == (7, 3) and quantizer.transform(BLOCK).shape == (6, 20, 1)
    assert_array_equal(quantizer.transform([steps])[0], cdist(steps, centres).argmin(axis=1))
    steps[:, 1] = steps[3] = np.nan
    expected = cdist(steps[:, ::2], centres[:, ::2]).argmin(axis=1).astype(float)
    expected[3] = np.nan
    assert_array_equal(quantizer.transform(steps), expected[:, None])


def test_few_distinct_steps_give_few_symbols(recwarn):
    quantizer = VectorQuantizer(32).fit([np.array([5, 5, np.nan, 1] * 50)])
    assert quantizer.cluster_centers_.tolist() == [[1], [5]] and not recwarn
