"""Data that would be read as something else gets a message, and data that is right gets none."""

import warnings
from collections import namedtuple

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import BaseEstimator

from skhmm import (
    GaussianHMMEstimator,
    HMMClassifier,
    HMMEstimator,
    HMMTagger,
    MultinomialHMMEstimator,
    unpad,
)
from skhmm.sequences.features import read_input
from skhmm.sequences.streamed import read_steps

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

RNG = np.random.default_rng(0)
REGIMES = np.repeat([0, 1] * 10, 30)
NOISE = RNG.normal(size=600)
IDS, TIMES = np.divmod(np.arange(600), 30)
LONG = pd.DataFrame({"take": IDS, "t": TIMES, "x": NOISE})
RAGGED = [RNG.normal(5, 1, (n, 2)) for n in RNG.integers(10, 31, 24)]
TOKENS = [RNG.integers(1, 12, len(x)) for x in RAGGED]
SHARES = np.array([[0.7, 0.2, 0.1], [0.1, 0.2, 0.7]])[REGIMES]


def pad(batch, value, at_start=False):
    padded = np.full((len(batch), 30, *batch[0].shape[1:]), value)
    for row, x in zip(padded, batch, strict=True):
        row[slice(30 - len(x), None) if at_start else slice(len(x))] = x
    return padded


def groups(*names):
    return [rows[list(names)] for _, rows in LONG.assign(label=IDS % 2).groupby("take")]


def read(X, rows, **options):
    return read_input(BaseEstimator(), X, rows, reset=True, check=True, **options)


SWAP, GROUP = r"swapaxes\(X, 1, 2\)", "group_sequences"
MISTAKES = {
    "channels first": (RNG.normal(size=(9, 3, 200)), "steps", SWAP),
    "one channel first": (RNG.normal(size=(9, 1, 50)), "sequences", SWAP),
    "many channels first": (list(RNG.normal(size=(9, 12, 26)).cumsum(axis=2)), "steps", SWAP),
    "a transposed series": (RNG.normal(size=(2, 300)), "steps", r"X\.T"),
    "long table": (LONG, "sequences", f"'take'.*{GROUP}"),
    "long table as a series": (pl.from_pandas(LONG), "steps", f"'take'.*{GROUP}"),
    "long array": (LONG.to_numpy(), "sequences", f"Column 0.*{GROUP}"),
    "long table without time": (pa.table(LONG[["x", "take"]]), "steps", "'take'"),
    "two long groups": (np.c_[np.divmod(np.arange(9000), 4500)], "steps", "Column 0"),
    "long table by time": (LONG.sort_values(["t", "take"]), "steps", GROUP),
    "shuffled long table": (
        LONG.rename(columns={"take": "user_id"}).sample(frac=1, random_state=0),
        "steps",
        "'user_id'",
    ),
    "long table of text": (
        pd.DataFrame({"who": IDS.astype(str), "did": RNG.choice(["a", "b"], 600)}),
        "symbols",
        "'who'",
    ),
    "long table with its id in the index": (LONG.set_index(["take", "t"]), "steps", GROUP),
    "id kept": (groups("take", "x"), "sequences", f"'take'.*{GROUP}"),
    "id kept in arrays": ([x.to_numpy() for x in groups("x", "take")], "steps", "column 1"),
    "label kept": (groups("label", "x"), "sequences", "'label'"),
    "time kept": (groups("t", "x"), "sequences", "'t' rises evenly"),
    "row numbers kept": (LONG[["x"]].reset_index(), "steps", "'index' rises evenly"),
    "zero padding": (pad(RAGGED, 0.0), "steps", r"unpad\(X, 0.0\)"),
    "padding in a list": (list(pad(RAGGED, -999.0)), "sequences", r"unpad\(X, -999.0\)"),
    "NaN padding": (pad(RAGGED, np.nan), "steps", r"unpad\(X\)"),
    "padded rows": (pad(RAGGED, np.nan)[..., 0], "steps", r"one series.*unpad\(X\)"),
    "padding first": (pad(TOKENS, 0, at_start=True), "symbols", r"start in.*unpad\(X, 0\)"),
    "padded states": (pad([x % 2 for x in TOKENS], -1), "symbols", r"unpad\(X, -1\)"),
    "padded words": (pad([x.astype(str) for x in TOKENS], "<PAD>").tolist(), "symbols", "<PAD>"),
    "counts": (RNG.multinomial(8, SHARES), "symbols", r"adds up to 8.*Multinomial\(\)"),
    "counts of any total": (RNG.poisson(9 * SHARES), "symbols", r"Multinomial\(\)"),
    "one-hot rows": (np.eye(4)[RNG.integers(4, size=99)], "symbols", "one-hot"),
    "categorical columns": (
        np.c_[RNG.choice(["clear", "grey"], 50), RNG.choice(["calm", "gale"], 50)],
        "symbols",
        "use HMMEstimator",
    ),
    "coded columns": (
        pd.DataFrame(RNG.integers(3, size=(50, 2)), columns=["sky", "wind"]),
        "symbols",
        "use HMMEstimator",
    ),
}
YEARLY = ["year", "month"]
CLEAN = {
    "ragged": (RAGGED, "steps"),
    "short sequences of embeddings": (RNG.normal(size=(9, 12, 100)), "sequences"),
    "a dead channel": ([np.c_[x, np.zeros(len(x))] for x in RAGGED], "steps"),
    "a static measurement": ([np.c_[x, np.full(len(x), x[0, 0])] for x in RAGGED], "steps"),
    "an index of years and months": (LONG.set_index(["take", "t"]).rename_axis(YEARLY), "steps"),
    "sorted short sequences": (np.unique(RNG.integers(3, size=(400, 6)), axis=0), "symbols"),
    "short sequences by class": (RNG.poisson(np.repeat([[1], [9]], 150, 0), (300, 10)), "symbols"),
    "a channel of regimes": (np.c_[REGIMES, NOISE], "steps"),
    "one change of setting": (np.c_[IDS > 9, NOISE], "steps"),
    "rain": (RNG.gamma(1, size=(30, 40, 1)) * (RNG.random((30, 40, 1)) < 0.3), "steps"),
    "gaps": (np.where(RNG.random((30, 40)) < 0.6, np.nan, 1.5), "sequences"),
    "steps to forecast": (pad([x[:10] for x in RAGGED], np.nan), "steps"),
    "an absorbing state": (pad([x % 3 + 1 for x in TOKENS], 0), "symbols"),
    "sorted reads": (np.unique(RNG.choice(list("ACGT"), (300, 30)), axis=0), "symbols"),
    "a start symbol": (np.c_[np.full(99, 9), RNG.integers(4, size=(99, 5))], "symbols"),
    "rankings": (RNG.random((99, 5)).argsort(), "symbols"),
    "numbered steps": (pd.DataFrame(RNG.integers(3, size=(200, 4))).add_prefix("t"), "symbols"),
}


@pytest.mark.parametrize(("X", "rows", "fix"), MISTAKES.values(), ids=MISTAKES)
def test_a_mistake_gets_one_message_with_its_fix(X, rows, fix):
    with pytest.warns(UserWarning, match=fix) as said:
        read(X, rows)
    assert [warning.filename for warning in said] == [__file__]


@pytest.mark.parametrize(("X", "rows"), CLEAN.values(), ids=CLEAN)
def test_data_that_only_resembles_a_mistake_gets_none(X, rows):
    with warnings.catch_warnings(action="error"):
        read(X, rows)


@pytest.mark.parametrize(
    "text",
    [
        [*NOISE[1:].round(1).astype(str), "?"],
        [f"{x:.2f}".replace(".", ",") for x in NOISE],
        pd.date_range("2020", periods=600).astype(str),
    ],
)
def test_numbers_and_dates_as_text_are_not_taken_for_categories(text):
    table = pd.DataFrame({"x": NOISE, "y": NOISE**2, "read": text})
    with pytest.warns(UserWarning, match="'read' holds numbers or dates as text"):
        HMMEstimator(1).fit(table)
    with warnings.catch_warnings(action="error"):
        HMMEstimator(1).fit(table.astype({"read": "category"}))
        HMMEstimator(1).fit(table.assign(read=(TIMES % 5).astype(str)))


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_frame_with_a_sequence_in_each_cell(frame):
    table = frame({name: [x[:, i].tolist() for x in RAGGED] for i, name in enumerate("ab")})
    model = GaussianHMMEstimator(1)
    with pytest.raises(ValueError, match="a list in each cell.*column_stack"):
        model.fit(table)
    model.fit([np.column_stack(r) for r in table.to_numpy()])
    assert np.allclose(model.means_, np.concatenate(RAGGED).mean(axis=0))


def test_columns_that_are_not_used_get_none():
    assert read(LONG, "steps", columns=["x"]).n_channels == 1
    assert read(groups("take", "t", "x"), "steps", columns=[2]).channel_names == ("x",)


@pytest.mark.parametrize("kind", ["model", "classifier", "tagger"])
def test_estimators_check_in_fit_and_at_prediction(kind):
    def fit(X):
        if kind == "tagger":
            return HMMTagger(GaussianHMMEstimator()).fit(X, [np.arange(len(x)) % 2 for x in X])
        model = GaussianHMMEstimator(1)
        return (model if kind == "model" else HMMClassifier(model)).fit(X, np.arange(24) % 2)

    with pytest.warns(UserWarning, match="padding"):
        fit(pad(RAGGED, 0.0))
    fitted = fit(RAGGED)
    with pytest.warns(UserWarning, match="padding"):
        fitted.predict(pad(RAGGED, 0.0))
    with pytest.raises(ValueError, match="channels first"):
        fitted.predict([RAGGED[0].T])
    with pytest.raises(ValueError, match=r"one sequence, pass \[X\]"):
        fitted.predict(RAGGED[0] if kind == "classifier" else list(RAGGED[0]))


def test_one_sequence_of_one_channel_in_place_of_a_batch():
    X = [x[:, :1] for x in RAGGED]
    classifier = HMMClassifier(GaussianHMMEstimator(1)).fit(X, np.arange(24) % 2)
    with pytest.warns(UserWarning, match=r"one sequence, pass \[X\]"):
        classifier.predict(X[0])


def test_refusals_point_to_the_right_tool():
    with pytest.raises(TypeError, match=GROUP):
        GaussianHMMEstimator().fit(LONG.groupby("take"))
    with pytest.raises(ValueError, match=r"HMMEstimator\(emissions=Multinomial\(\)\)"):
        MultinomialHMMEstimator().fit([RNG.multinomial(8, SHARES)])


@pytest.mark.parametrize("at_start", [False, True])
@pytest.mark.parametrize(
    ("batch", "value"),
    [(RAGGED, np.nan), (RAGGED, 0.0), (TOKENS, -1), ([x.astype(str) for x in TOKENS], "<pad>")],
)
def test_unpad_undoes_padding(batch, value, at_start):
    batch = [x.copy() for x in batch] + [batch[0][:0]]
    batch[0][3] = batch[1][-1 if at_start else 0] = value  # these are not padding
    padded = pad(batch, value, at_start)
    for X in (padded, padded.tolist(), *([pd.DataFrame(padded)] if padded.ndim == 2 else [])):
        for found, expected in zip(unpad(X, value), batch, strict=True):
            assert_array_equal(found, expected)


def test_a_stream_reads_every_form_of_a_row():
    table = pd.DataFrame({"a": NOISE + 3 * REGIMES, "b": NOISE[::-1]})
    model = GaussianHMMEstimator(2, n_init=1, random_state=0).fit(table)
    row = pd.DataFrame({"a": [1.5], "b": [np.nan]})
    expected = model.stream().update([1.5, np.nan])
    for step in (
        (1.5, None),
        {"b": pd.NA, "a": 1.5},
        [{"a": 1.5, "b": None}],
        np.ma.masked_equal([1.5, 9], 9),
        row,
        row.iloc[0],
        next(row.itertuples()),
        list(row.itertuples(index=False)),
        pl.from_pandas(row),
        pa.table(row),
    ):
        assert_array_equal(model.stream().update(step), expected)
    swapped = row[["b", "a"]]
    for step in (swapped, swapped.iloc[0], next(swapped.itertuples()), {"a": 1, "c": 2}):
        with pytest.raises(ValueError, match="in that order"):
            model.stream().update(step)
    assert model.stream().update([None, [1, 2]]).shape == (2, 2)
    assert model.stream().update([]).shape == (0, 2)


def test_a_stream_reads_symbols_as_fit_does():
    letters = MultinomialHMMEstimator(random_state=0).fit([b"aaaabbbb" * 3])
    assert_array_equal(letters.stream().update(b"aabb"), letters.stream().update(list("aabb")))
    assert_array_equal(letters.stream().update(np.ma.masked), letters.stream().update(None))
    pairs = MultinomialHMMEstimator(random_state=0).fit([[(0, 1), (1, 0), (0, 1)] * 5])
    assert len(pairs.stream().update((0, 1))) == len(pairs.stream().update((5, 5))) == 1


def test_rows_of_numbers_and_text():
    frame, names = pd.DataFrame({"x": [1.5], "sky": ["grey"]}), ["x", "sky"]
    estimator = BaseEstimator()
    read_input(estimator, frame, "steps", reset=True)
    for step in (
        (1.5, "grey"),
        [(1.5, "grey")],
        {"sky": "grey", "x": 1.5},
        namedtuple("Row", names)(1.5, "grey"),
        frame.iloc[0],
        frame,
    ):
        steps = read_steps(step, n_channels=2, names=names)
        data = read_input(estimator, steps, "steps", reset=False, columns=["sky", "x"])
        assert np.asarray(data.values).tolist() == [["grey", 1.5]]
        assert data.kinds == ("category", "number")


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("zone", [None, "Europe/Paris"])
def test_dates_that_run_backwards_or_are_shuffled(zone):
    values = np.random.default_rng(0).normal(np.repeat([0, 4] * 4, 25))
    series = pd.DataFrame({"x": values}, pd.date_range("2024-01-01", periods=200, tz=zone))
    model = GaussianHMMEstimator(2, n_init=1, random_state=0)
    for X in (series[::-1], series.sample(frac=1, random_state=0), [series["x"][::-1]]):
        with pytest.warns(UserWarning, match="not in rising order"):
            model.fit(X)
    model.fit(series).fit(series.iloc[np.r_[:100, 98:200]])
