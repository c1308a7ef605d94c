"""Frames of pandas, polars and pyarrow are read alike, and each column keeps its type."""

import datetime
import tracemalloc
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from Bio.Seq import MutableSeq, Seq
from Bio.SeqRecord import SeqRecord
from numpy.testing import assert_array_equal
from sklearn.base import BaseEstimator

from skhmm import (
    GaussianHMMEstimator,
    HMMClassifier,
    MultinomialHMMEstimator,
    group_sequences,
    split_sequences,
)
from skhmm.sequences.features import read_input
from skhmm.sequences.numbers import find_missing, to_numbers
from skhmm.sequences.reading import read_sequences

BIG = [2**60 + 1, 2**60 + 2, None, 2**60 + 3]
MIXED = pd.DataFrame(
    {
        "x": [0.5, 1.5, np.nan, 2.5],
        "n": [1, 2, 3, 4],
        "gappy": pd.array([1, None, 3, 4], dtype="Int64"),
        "big": pd.array(BIG, dtype="Int64"),
        "word": ["a", "b", None, "a"],
        "grade": pd.Categorical(["u", None, "v", "u"]),
        "flag": [True, False, True, True],
        "maybe": pd.array([True, None, False, True], dtype="boolean"),
        "day": pd.date_range("2020-01-01", periods=4, unit="ns"),
        "zoned": pd.date_range("2020-01-01", periods=4, tz="Asia/Tokyo"),
        "wait": pd.to_timedelta([1, 2, 3, 4], unit="s"),
    }
)
KINDS = ("number",) * 4 + ("category",) * 4 + ("other",) * 3
LIBRARIES = {
    "pandas": lambda frame: frame,
    "arrow-backed": lambda frame: pa.table(frame).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.from_pandas,
    "pyarrow": pa.table,
}


@pytest.fixture(params=LIBRARIES)
def convert(request):
    return LIBRARIES[request.param]


def listed(data):
    values = np.asarray(data.values)[:, 0]
    return np.where(find_missing(values), None, values).tolist()


@pytest.mark.parametrize("lengths", [None, [1, 0, 3]])
def test_columns_keep_their_types(convert, lengths):
    X = convert(MIXED) if lengths is None else split_sequences(convert(MIXED), lengths)
    data = read_sequences(X, "steps")
    assert data.kinds == KINDS and data.select(range(len(KINDS))) is data
    assert [data.select([i]).values.dtype.kind for i in (0, 1, 2, 6)] == list("fifb")
    assert listed(data.select([3])) == BIG
    assert listed(data.select([4])) == ["a", "b", None, "a"]
    assert listed(data.select([5])) == ["u", None, "v", "u"]
    assert listed(data.select([7])) == [True, None, False, True]
    pair = data.select([1, 0])
    assert pair.channel_names == ("n", "x") and pair.values.dtype == float
    assert_array_equal(to_numbers(pair).values, MIXED[["n", "x"]])
    if lengths:
        last = data.take(np.array([2]))
        assert last.kinds == KINDS and listed(last.select([3])) == BIG[1:]


@pytest.mark.parametrize("name", ["word", "day", "zoned", "wait"])
def test_what_is_no_number_is_refused_by_name(convert, name):
    for frame in (convert(MIXED[["x", name]]), convert(MIXED[[name]])):
        for X in (frame, [frame, frame]):
            with pytest.raises(ValueError, match=f"column '{name}'.*must hold numbers"):
                to_numbers(read_sequences(X, "steps"))


def test_errors_name_the_column_and_the_right_model(convert):
    with pytest.raises(ValueError, match="use HMMEstimator, which takes a family for each"):
        GaussianHMMEstimator(1).fit(convert(MIXED[["x", "word"]]))
    for value, cause in ((np.inf, "infinity"), (1e200, "too large")):
        with pytest.raises(ValueError, match=f"{cause}.*column 'b'"):
            to_numbers(read_sequences(convert(pd.DataFrame({"a": [1], "b": [value]})), "steps"))


def test_declared_categories_of_integers():
    frames = [pd.DataFrame({"x": [0.5, 1], "k": pd.Categorical([i, 7])}) for i in range(2)]
    for X in (frames[0], frames, [pa.table(frame) for frame in frames]):
        data = read_sequences(X, "steps")
        assert data.kinds == ("number", "category")
        assert data.select([1]).kinds == ("category",) and listed(data.select([1]))[:2] == [0, 7]
    enum = pl.DataFrame({"k": pl.Series(["a"], dtype=pl.Enum(["a", "b"]))})
    assert read_sequences(enum, "steps").kinds == ("category",)


def test_kinds_of_arrays_and_strings():
    row = [1, Decimal(2), "a", True, datetime.date(2020, 1, 1), {}]
    objects = np.array([[None] * 6, row], dtype=object)
    for X, kinds in (
        (objects, ("number", "number", "category", "category", "other", "other")),
        (np.ones((2, 3, 2), int), ("number", "number")),
        (np.ones((2, 1), bool), ("category",)),
        (np.array([["a"], ["b"]]), ("category",)),
        (["abc", "de"], ("category",)),
    ):
        assert read_sequences(X, "steps").kinds == kinds


def test_columns_that_numpy_lacks_do_not_stop_the_reading():
    frame = pl.DataFrame(
        {
            "x": [1.0, 2.0],
            "struct": [{"a": 1, "b": 2}] * 2,
            "list": [[1], [2, 3]],
            "array": np.eye(2),
            "time": [datetime.time(1)] * 2,
            "huge": pl.Series([2**100, 1], dtype=pl.Int128),
            "nothing": [None, None],
        }
    )
    data = read_sequences([frame, frame], "steps")
    assert data.kinds[:6] == ("number", "other", "other", "other", "other", "number")
    assert listed(to_numbers(data.select([0]))) == [1, 2, 1, 2]


def test_a_batch_whose_frames_differ_in_dtype(convert):
    frames = [pd.DataFrame({"a": a, "w": ["u", "v"]}) for a in ([1, 2], [1.5, 2.5])]
    column = read_sequences(list(map(convert, frames)), "steps").select([0])
    assert column.values.dtype == float and listed(column) == [1, 2, 1.5, 2.5]


def test_selecting_from_a_memory_map_leaves_it_on_disk(tmp_path):
    X = np.lib.format.open_memmap(tmp_path / "x.npy", "w+", np.float32, (8, 20_000, 40))
    X[:, :, 3] = np.arange(8)[:, np.newaxis]
    tracemalloc.start()
    data = to_numbers(read_sequences(X, "steps").select([5, 3]).take(np.array([6, 2])).select([1]))
    values = np.asarray(data.values)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 8 and data.kinds == ("number",)
    assert_array_equal(values[:, 0], np.repeat([6, 2], 20_000))


def test_only_the_used_columns_are_needed(convert):
    def read(X, reset=False):
        return read_input(estimator, X, "steps", reset=reset, columns=["n", 0])

    estimator, expected = BaseEstimator(), MIXED[["n", "x"]].to_numpy()
    assert read(convert(MIXED), reset=True).channel_names == ("n", "x")
    assert estimator.feature_names_in_.tolist() == list(MIXED)
    shuffled = [convert(MIXED[["word", "n", "x"]][:1]), convert(MIXED[["x", "n"]][1:])]
    for X in (convert(MIXED[["n", "day", "x"]]), shuffled, [MIXED.to_numpy()]):
        assert_array_equal(to_numbers(read(X)).values, expected)
    with pytest.raises(ValueError, match="no column 'x'"):
        read(convert(MIXED[["n"]]))
    with pytest.raises(ValueError, match="expecting 11 features"):
        read([expected])


def test_names_are_checked_in_every_library(convert):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 2)), columns=["a", "b"])
    for wrap in (lambda X: X, lambda X: [X, X]):
        model = GaussianHMMEstimator(1).fit(wrap(convert(frame)))
        with pytest.raises(ValueError, match="feature names"):
            model.score(wrap(convert(frame[["b", "a"]])))


@pytest.mark.parametrize("shape", [(6, 20), (6, 20, 2)])
def test_a_series_of_arrays_is_a_batch(shape):
    block = np.random.default_rng(0).normal(size=shape)
    expected = GaussianHMMEstimator(1).fit(list(block)).score_samples(list(block))
    lists = pa.array(block.tolist())
    for X in (pl.Series(block), pl.Series(block.tolist()), lists, pa.chunked_array([lists])):
        assert_array_equal(GaussianHMMEstimator(1).fit(X).score_samples(X), expected)


def test_large_integers_beside_a_gap_stay_distinct():
    for ids in (pd.Series(BIG, dtype="Int64"), pl.Series(BIG), pa.chunked_array([BIG])):
        symbols = MultinomialHMMEstimator(1).fit([ids]).symbols_
        assert symbols.tolist() == [2**60 + 1, 2**60 + 2, 2**60 + 3]


@pytest.mark.parametrize("wrap", [Seq, MutableSeq, lambda text: SeqRecord(Seq(text))])
def test_biopython_sequences_are_strings(wrap):
    texts = ["ACGTTA", "GGCA", "TTTAC", "CAG"] * 6
    X = list(map(wrap, texts))
    with pytest.warns(UserWarning, match="repeats a few words"):
        model = MultinomialHMMEstimator(random_state=0).fit(X)
    assert_array_equal(model.score_samples(X), model.score_samples(texts))
    classifier = HMMClassifier(MultinomialHMMEstimator(1)).fit(X, [0, 1] * 12)
    assert_array_equal(classifier.predict_proba(X), classifier.predict_proba(texts))
    with pytest.raises(ValueError, match=r"pass \[X\]"):
        model.score(X[0])
    assert_array_equal(model.stream().update(X[0]), model.stream().update(texts[0]))


LONG = pd.DataFrame(
    {
        "site": list("babbab"),
        "take": [1, 1, 1, 2, 1, 1],
        "day": pd.to_datetime([5, 9, 2, 0, 3, 2], unit="D"),
        "x": np.arange(6.0),
        "word": ["no", "yes", "no", "no", "yes", "no"],
    }
)


def test_group_sequences(convert):
    def steps(batch):
        return [np.asarray(frame["x"]).tolist() for frame in batch]

    table = convert(LONG)
    batch, y = group_sequences(table, ["site", "take"], time="day", label="word")
    assert steps(batch) == [[2, 5, 0], [4, 1], [3]] and y.tolist() == ["no", "yes", "no"]
    assert all(type(frame) is type(table) and frame.shape[1] == 1 for frame in batch)
    batch = group_sequences(table, "site", columns=["take", "x"])
    assert steps(batch) == [[0, 2, 3, 5], [1, 4]]
    assert read_sequences(batch, "steps").channel_names == ("take", "x")


def test_group_sequences_follows_declared_order_and_ignores_the_index():
    seasons = pd.Categorical(["autumn", "spring", "summer"], ["spring", "summer", "autumn"], True)
    table = pd.DataFrame({5: 0, 0: seasons, 1: [3, 1, 2]}, index=[7, 7, 0])
    assert group_sequences(table, 5, time=0)[0][1].tolist() == [1, 2, 3]
    table[0] = ["2021-01-01", "2020-02-01", "2020-10-01"]
    assert group_sequences(table, 5, time=0)[0][1].tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    ("change", "options", "cause"),
    [
        ({}, {"label": "take"}, "'take' varies within the group {'site': 'b'}"),
        ({}, {"time": "hour"}, "time names 'hour'"),
        ({"site": ["a", None] * 3}, {}, "'site' has no value in row 1"),
        ({"day": LONG["day"].shift()}, {"time": "day"}, "'day' has no value in row 0"),
        ({"day": ["9/1/20", "10/1/20"] * 3}, {"time": "day"}, "alphabetical"),
        ({}, {"columns": []}, "at least one other"),
    ],
)
def test_group_sequences_refusals(convert, change, options, cause):
    with pytest.raises(ValueError, match=cause):
        group_sequences(convert(LONG.assign(**change)), "site", **options)
