"""Every form of the same data gives the same result, and every refusal names its cause."""

import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
import truth
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array

from skhmm import (
    GaussianHMMEstimator,
    HMMClassifier,
    MultinomialHMMEstimator,
    find_segments,
    kl_divergence,
    split_sequences,
)

RNG = np.random.default_rng(0)
CODES = RNG.integers(4, size=(6, 50))
LETTERS = np.array(list("ACGT"))[CODES]
STRINGS = ["".join(row) for row in LETTERS]
NUMBERS = RNG.integers(0, 100, size=(4, 30, 2)).astype(float)


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def contents(X):
    return (
        [str(np.asarray(x).tolist()) for x in X]
        if isinstance(X, list)
        else str(list(np.asarray(X).tolist()))
    )


def objects(items):
    return np.fromiter(items, dtype=object)


SYMBOL_FORMS = {
    "strings": STRINGS,
    "tuple of strings": tuple(STRINGS),
    "bytes": [s.encode() for s in STRINGS],
    "string array": np.array(STRINGS),
    "variable-width string array": np.array(STRINGS, dtype="T"),
    "pandas strings": pd.Series(STRINGS, index=range(9, 3, -1)),
    "pandas string dtype": pd.Series(STRINGS, dtype="string"),
    "polars strings": pl.Series(STRINGS),
    "letters": LETTERS.tolist(),
    "letter table": LETTERS,
    "mixed containers": [STRINGS[0], list(STRINGS[1]), tuple(STRINGS[2]), *LETTERS[3:]],
    "categorical series": [pd.Series(row, dtype="category") for row in LETTERS],
    "polars categorical": [pl.Series(row, dtype=pl.Categorical) for row in LETTERS.tolist()],
    "categorical frame": pd.DataFrame(LETTERS).astype("category"),
    "polars frame": pl.DataFrame(LETTERS),
    "polars lists": pl.Series(CODES.tolist()),
    "nested": CODES.tolist(),
    "arrays": list(CODES),
    "columns": list(CODES[:, :, None]),
    "nested columns": CODES[:, :, None].tolist(),
    "object array": objects(CODES),
    "3-D": CODES[:, :, None],
    "gaps": CODES * 10**15 - 7,
    "huge": CODES.astype(np.uint64) + np.uint64(2**63),
    "tuple symbols": [[(code, "x") for code in row] for row in CODES.tolist()],
    "number pairs": [[(code, 1) for code in row] for row in CODES.tolist()],
    "fractions": CODES / 7,
    "Fortran": np.asfortranarray(CODES),
    "read-only": read_only(CODES),
    "nullable": pd.DataFrame(CODES).astype("Int64"),
    **{str(d): CODES.astype(d) for d in ("i1", "u2", ">i4", "f2", "f4", "g", object)},
}
NUMBER_FORMS = {
    "arrays": list(NUMBERS),
    "nested": NUMBERS.tolist(),
    "tuples": [[tuple(step) for step in x] for x in NUMBERS.tolist()],
    "lists of rows": [list(x) for x in NUMBERS],
    "frames": [pd.DataFrame(x, columns=["a", "b"]) for x in NUMBERS],
    "nullable frames": [pd.DataFrame(x).astype("Float64") for x in NUMBERS],
    "polars frames": [pl.DataFrame(x, ["a", "b"]) for x in NUMBERS],
    "series of arrays": pd.Series(list(NUMBERS)),
    "mixed dtypes": [x.astype(d) for x, d in zip(NUMBERS, "ifdB", strict=True)],
    "Fortran": np.asfortranarray(NUMBERS),
    "strided": NUMBERS.repeat(2, axis=1)[:, ::2],
    "read-only": read_only(NUMBERS),
    **{str(d): NUMBERS.astype(d) for d in ("i1", ">f8", "f4", object)},
}


@pytest.mark.parametrize(
    ("family", "clean", "X"),
    [pytest.param(MultinomialHMMEstimator, CODES, X, id=n) for n, X in SYMBOL_FORMS.items()]
    + [pytest.param(GaussianHMMEstimator, NUMBERS, X, id=n) for n, X in NUMBER_FORMS.items()],
)
def test_every_form_gives_the_same_model(family, clean, X):
    before = contents(X)
    expected, fitted = (family(2, n_init=1, tol=1e-3, random_state=0).fit(x) for x in (clean, X))
    assert_array_equal(fitted.score_samples(X), expected.score_samples(clean))
    paths = fitted.predict(X)
    assert_array_equal(np.stack(paths), expected.predict(clean))
    assert paths.ndim == (2 if len(getattr(X, "shape", ())) > 1 else 1)
    assert contents(X) == before


@pytest.mark.parametrize(
    "gap", [None, np.nan, pd.NA, pd.NaT, np.float32("nan"), np.datetime64("NaT", "D")]
)
def test_every_spelling_of_missing(gap):
    for kind in ("symbols", "diag"):
        model = truth.random_model(kind, np.random.default_rng(0), n_channels=1)
        expected = truth.recursions(model, [1, np.nan, 0])[0]
        for sequence in (
            np.array([1, gap, 0], dtype=object),
            pd.Series([1, None, 0], dtype="Int64"),
            pl.Series([1, None, 0]),
            np.ma.masked_equal([1, 9, 0], 9),
            [[1], [gap], [0]],
        ):
            assert_allclose(model.score_samples([sequence]), expected)
    assert MultinomialHMMEstimator().fit([["a", gap, "b"]]).symbols_.tolist() == ["a", "b"]


def test_symbols_keep_their_identity():
    X = [[1, "1", 2.5, (1, 2), "word", 2**60, 2**60 + 1], [1.0, np.int8(1), "\0"]]
    fitted = MultinomialHMMEstimator(1, emission_prior=0).fit(X)
    assert dict(zip(fitted.symbols_, fitted.emissionprob_[0] * 10, strict=True)) == pytest.approx(
        dict.fromkeys([*X[0], "\0"], 1) | {1: 3}
    )
    assert MultinomialHMMEstimator().fit([[True, False]]).sample()[0].dtype == bool
    assert MultinomialHMMEstimator().fit(["a😀\0"]).symbols_.tolist() == ["\0", "a", "😀"]
    assert MultinomialHMMEstimator(symbols="TGCA").fit(["AC"]).symbols_.tolist() == list("TGCA")


def test_each_byte_is_a_step():
    X = [b"\xff\x00\xc3\xa9", b"\x00\x81"]
    assert list(map(len, MultinomialHMMEstimator().fit(X).predict(X))) == [4, 2]


def test_likely_misreadings_get_a_warning():
    with pytest.warns(UserWarning, match="3 steps with 50 channels"):
        GaussianHMMEstimator(1).fit(RNG.random((3, 50)).tolist())
    frame = pd.DataFrame({"base": list("AACC")})
    with pytest.warns(UserWarning, match="sequence of one step"):
        MultinomialHMMEstimator().fit(frame).predict(frame["base"])


def test_unknown_symbols():
    fitted = MultinomialHMMEstimator(random_state=0).fit(STRINGS)
    with_gap = [["A", None, "C"]]
    assert_allclose(fitted.score(["ANC"]), fitted.score(with_gap) + np.log(0.5 / 301))
    assert_allclose(fitted.predict_proba(["ANC"])[0], fitted.predict_proba(with_gap)[0])
    with pytest.warns(UserWarning, match=r"100% of X is unknown symbols, such as \['a', 'c'"):
        fitted.score(["acgt"])
    for options in ({"symbols": "ACGT"}, {"handle_unknown": "error"}):
        with pytest.raises(ValueError, match=r"such as \['N'\], first in sequence 1"):
            MultinomialHMMEstimator(**options).fit(STRINGS).score(["AC", "ANC"])
    lenient = MultinomialHMMEstimator(symbols="ACGT", handle_unknown="smooth")
    assert np.isfinite(lenient.fit(["ACGTN"]).score(["ANC"]))


WEATHER = ["sun", "rain", "sun", "cloud"] * 10


@pytest.mark.parametrize(
    ("family", "X", "y", "cause"),
    [
        (MultinomialHMMEstimator, "ACGT", None, "Reshape your data"),
        (MultinomialHMMEstimator, [0, 1, 0], None, "Reshape your data"),
        (GaussianHMMEstimator, np.arange(9.0), None, "Reshape your data"),
        (GaussianHMMEstimator, pd.Series([1.0, None]), None, "Reshape your data"),
        (GaussianHMMEstimator, [[1.0, 2.0], [3.0]], None, "rows differ in length.*np.asarray"),
        (GaussianHMMEstimator, [[1.0], [np.inf]], None, "inf"),
        (MultinomialHMMEstimator, [[1.0, -np.inf]], None, "inf"),
        (MultinomialHMMEstimator, RNG.random((3, 400)), None, "continuous.*Gaussian"),
        (MultinomialHMMEstimator, NUMBERS, None, "2 channels.*VectorQuantizer"),
        (GaussianHMMEstimator, STRINGS, None, "strings.*Multinomial"),
        (GaussianHMMEstimator, pd.DataFrame({"a": ["x", "y"]}), None, "must hold numbers"),
        (GaussianHMMEstimator, [NUMBERS[0], NUMBERS[1].T], None, "Sequence 1 has 30 channels"),
        (MultinomialHMMEstimator, CODES.reshape(-1, 1), [50] * 6, "split_sequences"),
        (MultinomialHMMEstimator, CODES.tolist(), CODES.tolist(), "HMMTagger"),
        (MultinomialHMMEstimator, ["abc", "de"], ["BME", "BE"], "HMMTagger"),
        (MultinomialHMMEstimator, list("ACGT"), None, "No sequence in X has two steps"),
        (MultinomialHMMEstimator, pd.DataFrame({"dna": STRINGS}), None, r"df\['name'\].*df\[\["),
        (MultinomialHMMEstimator, pd.Series(WEATHER), None, r"df\['name'\].*df\[\["),
        (MultinomialHMMEstimator, pl.Series(WEATHER), None, r"df\['name'\].*df\[\["),
        (MultinomialHMMEstimator, ["ACGT", None], None, "Sample 1 of X is None"),
        (GaussianHMMEstimator, [[pd.DataFrame(np.ones((3, 1)))]], None, "flat row"),
        (MultinomialHMMEstimator, [], None, "0 samples"),
        (MultinomialHMMEstimator, ["", ""], None, "nothing to learn"),
        (GaussianHMMEstimator, np.full((5, 2), np.nan), None, "nothing to learn"),
        (GaussianHMMEstimator, NUMBERS * 1e200, None, "Rescale"),
    ],
)
def test_refusals(family, X, y, cause):
    with pytest.raises(ValueError, match=cause):
        family().fit(X, y)


def test_other_containers_are_type_errors():
    for X, fix in ((iter(STRINGS), r"list\(X\)"), (csr_array(CODES), "toarray")):
        with pytest.raises(TypeError, match=fix):
            MultinomialHMMEstimator().fit(X)


def test_words_and_strings_are_not_confused():
    with pytest.warns(UserWarning, match="repeats a few words"):
        MultinomialHMMEstimator(1).fit(WEATHER)
    with warnings.catch_warnings(action="error"):
        fitted = MultinomialHMMEstimator(1).fit(pd.DataFrame({"weather": WEATHER}))
    assert fitted.symbols_.tolist() == ["cloud", "rain", "sun"]
    assert fitted.stream().update("rain").shape == (1, 1)
    with pytest.raises(ValueError, match="symbols are words.*split"):
        fitted.score(["sun rain"])


def test_width_binds_tables_alone_and_channels_always():
    fitted = MultinomialHMMEstimator(random_state=0).fit(CODES, np.arange(6))
    with pytest.raises(ValueError, match=r"expecting 50 features.*list\(np.asarray\(X\)\)"):
        fitted.predict(CODES[:, :9])
    assert len(fitted.predict(list(CODES[:, :9]))[0]) == 9
    frames = NUMBER_FORMS["frames"]
    for numeric in (GaussianHMMEstimator().fit(frames), HMMClassifier().fit(frames, [0, 0, 1, 1])):
        with pytest.raises(ValueError, match="1 features.*expecting 2"):
            numeric.predict([NUMBERS[0, :, 0]])
        with pytest.raises(ValueError, match="in that order"):
            numeric.predict([frames[0][["b", "a"]]])
        with pytest.raises(ValueError, match="different columns"):
            numeric.predict([frames[0], frames[1][["b", "a"]]])
    with pytest.raises(ValueError, match="feature names"):
        GaussianHMMEstimator().fit(frames[0]).predict(frames[0][["b", "a"]])


def test_one_series_refuses_what_needs_whole_sequences():
    with pytest.raises(ValueError, match="must be equal"):
        GaussianHMMEstimator().fit(NUMBERS[0], sample_weight=np.arange(30))
    with pytest.raises(ValueError, match="model_end"):
        GaussianHMMEstimator(model_end=True).fit(NUMBERS[0])
    doubled = GaussianHMMEstimator(random_state=0).fit(NUMBERS[0], sample_weight=np.full(30, 2))
    assert_allclose(
        doubled.means_, GaussianHMMEstimator(random_state=0).fit(NUMBERS[[0, 0]]).means_
    )


def test_split_sequences():
    stacked = NUMBERS.reshape(-1, 2)
    for X in (
        stacked,
        stacked.tolist(),
        pd.DataFrame(stacked, index=range(500, 620)),
        pl.DataFrame(stacked),
    ):
        first, empty, last = split_sequences(X, [100, 0, 20])
        assert (len(first), len(empty)) == (100, 0)
        assert_array_equal(np.asarray(last), stacked[100:])
    assert split_sequences("ACGT", np.array([1.0, 3.0])) == ["A", "CGT"]
    for lengths, cause in (([100], "sums to 100"), ([130, -10], "negative"), ([[120]], "flat")):
        with pytest.raises(ValueError, match=cause):
            split_sequences(stacked, lengths)


def test_find_segments():
    assert find_segments(np.array([2, 2, 0])) == [(0, 2, 2), (2, 3, 0)]
    assert find_segments(pd.Series(list("abb"), index=[7, 8, 9])) == [(0, 1, "a"), (1, 3, "b")]
    assert find_segments([]) == []
    assert find_segments((1, "1", pd.NA, np.nan)) == [(0, 1, 1), (1, 2, "1"), (2, 4, None)]
    with pytest.raises(ValueError, match="one sequence"):
        find_segments(objects(CODES))


def test_probability_vectors_are_not_samples():
    with pytest.warns(UserWarning, match="scipy.stats.entropy"):
        kl_divergence([0.2, 0.3, 0.5], [0.5, 0.3, 0.2])
