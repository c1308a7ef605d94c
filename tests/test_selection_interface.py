"""The selector as a scikit-learn estimator: containers, refusals and saving."""

import pickle
import pickletools

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from numpy.testing import assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import check_estimator

from skhmm.selection import KLPermutationSelector, kl_permutation_test, permutations

Y = np.arange(60) % 2
TABLE = np.random.default_rng(0).integers(0, 100, (60, 4)) + np.outer(Y, [0, 90, 0, 70])


def make(**options):
    return KLPermutationSelector(**{"k": 2, "n_permutations": 99, "random_state": 0, **options})


def make_batch():
    rng = np.random.default_rng(1)
    return [rng.normal([0, 3 * y, 0, 2 * y], 1, (i % 7 + 1, 4)) for i, y in enumerate(Y)]


def make_frame():
    return pd.DataFrame(
        {
            "count": pd.array([None, *TABLE[1:, 1]], dtype="Int64"),
            "noise": TABLE[:, 0].astype(np.float32),
            "word": pd.array([None, *np.where(Y, "a", "b")[1:]], dtype="string"),
            "code": pd.Categorical(np.arange(60) % 20),
            "flag": pd.array([*(Y == 1)[:-1], None], dtype="boolean"),
        }
    ).set_axis(range(100, 160))


@pytest.mark.filterwarnings("ignore:k=10 is greater")
def test_scikit_learn_checks():
    check_estimator(KLPermutationSelector())


@pytest.mark.parametrize(
    "convert",
    [
        np.ndarray.tolist,
        np.asfortranarray,
        lambda X: X.astype(np.float32),
        lambda X: X.astype(np.uint8),
        lambda X: X.astype(object),
        lambda X: np.broadcast_to(X.astype(float), X.shape),  # read-only
        pd.DataFrame,
        lambda X: pd.DataFrame(X).convert_dtypes(),
        pl.DataFrame,
    ],
)
def test_every_container_gives_the_same_result(convert):
    X = convert(TABLE)
    selector, expected = make().fit(X, Y), make().fit(TABLE, Y)
    assert_array_equal(selector.scores_, expected.scores_)
    assert_array_equal(selector.pvalues_, expected.pvalues_)
    result = selector.transform(X)
    assert isinstance(result, np.ndarray)
    assert_array_equal(result, TABLE[:, [1, 3]])
    assert_array_equal(np.asarray(X), TABLE)
    if isinstance(X, np.ndarray):
        assert result.dtype == X.dtype


@pytest.mark.parametrize("convert", [list, pd.Series, pd.Categorical, pl.Series])
def test_labels_may_be_strings_in_any_container(convert):
    labels = convert(np.where(Y, "yes", "no").tolist())
    assert_array_equal(make().fit(TABLE, labels).scores_, make().fit(TABLE, Y).scores_)


def test_pandas_output_keeps_dtypes_and_index():
    X = make_frame()
    selector = make(k=4).set_output(transform="pandas")
    pd.testing.assert_frame_equal(selector.fit_transform(X, Y), X.drop(columns="noise"))
    assert_array_equal(selector.discrete_features_, [False, False, True, True, True])
    pd.testing.assert_frame_equal(X, make_frame())


def test_polars_output_keeps_dtypes():
    frame = make_frame()
    columns = {name: frame[name].to_numpy(object, na_value=None).tolist() for name in frame}
    X = pl.DataFrame(columns).with_columns(pl.col("code", "word").cast(str).cast(pl.Categorical))
    selector = make(k=4).set_output(transform="polars")
    result = selector.fit_transform(X, Y)
    assert result.equals(X.drop("noise"))
    assert result.schema == X.drop("noise").schema
    assert selector.scores_ == pytest.approx(make().fit(frame, Y).scores_)


def test_a_pyarrow_table_is_read_like_any_other_frame():
    table = pytest.importorskip("pyarrow").table(make_frame().reset_index(drop=True))
    selector, expected = make(k=4).fit(table, Y), make(k=4).fit(make_frame(), Y)
    assert selector.scores_ == pytest.approx(expected.scores_)
    assert_array_equal(selector.discrete_features_, expected.discrete_features_)
    assert_array_equal(selector.transform(table)[1:-1], expected.transform(make_frame())[1:-1])


def test_categorical_channels_of_a_batch_are_discrete():
    batch = [make_frame()[["noise", "code"]].iloc[i : i + 3] for i in range(0, 60, 3)]
    assert_array_equal(make().fit(batch, Y[:20]).discrete_features_, [False, True])


def test_categories_may_be_any_objects():
    intervals = pd.cut(TABLE[:, 1], 3)
    selector, expected = (make(k=1).fit(pd.DataFrame(x), Y) for x in (intervals, intervals.codes))
    assert selector.scores_ == pytest.approx(expected.scores_)


def test_numbers_selected_from_among_text_come_out_as_numbers():
    X = make_frame()[["count"]].assign(word="same")
    result = make(k=1).fit_transform(X, Y)
    assert result.dtype == float
    assert_array_equal(result[:, 0], [np.nan, *TABLE[1:, 1]])


@pytest.mark.parametrize("output", ["default", "pandas", "polars"])
def test_batches_keep_their_form(output):
    batch = make_batch()
    selector = make().set_output(transform=output)
    result = selector.fit_transform(batch, Y)
    assert result.shape == (60,)
    for found, sequence in zip(result, batch, strict=True):
        assert_array_equal(found, sequence[:, [1, 3]])
    block = np.stack(batch[6::7])
    assert_array_equal(selector.transform(block), block[:, :, [1, 3]])
    assert selector.transform([[], np.empty((0, 4))])[0].shape == (0, 2)
    with pytest.raises(ValueError, match="expecting 4 features"):
        selector.transform(block[:, :, :3])


def test_channels_have_names():
    batch = [pd.DataFrame(sequence, columns=list("abcd")) for sequence in make_batch()]
    assert list(make().fit(batch, Y).get_feature_names_out()) == ["b", "d"]


def test_grid_search_on_ragged_input():
    means = FunctionTransformer(lambda X: np.array([sequence.mean(axis=0) for sequence in X]))
    pipeline = make_pipeline(make(), means, LogisticRegression())
    search = GridSearchCV(pipeline, {"klpermutationselector__k": [1, 2]}, error_score="raise")
    assert search.fit(make_batch(), Y).best_score_ > 0.9


def test_serves_as_a_score_function():
    assert_array_equal(
        SelectKBest(kl_permutation_test, k=2).fit(TABLE, Y).get_support(True), [1, 3]
    )


@pytest.mark.parametrize("declared", [[1, 3], [-1, 1], ["b", "d"], [False, True, False, True]])
def test_discrete_features_may_be_declared(declared):
    X = pd.DataFrame(TABLE // 10, columns=list("abcd"))
    mixed, none, every = (make(discrete_features=d).fit(X, Y) for d in (declared, False, True))
    assert_array_equal(mixed.scores_, np.where([0, 1, 0, 1], every.scores_, none.scores_))
    assert (none.scores_ != every.scores_).all()


def test_too_large_a_k_keeps_all_with_a_warning():
    with pytest.warns(UserWarning, match="k=5 is greater"):
        assert_array_equal(make(k=5).fit_transform(TABLE, Y), TABLE)


def test_selecting_nothing_warns():
    selector = make(fdr=0.01).fit(TABLE[:, [0, 2]], Y)
    with pytest.warns(UserWarning, match="No features"):
        assert selector.transform(TABLE[:, [0, 2]]).shape == (60, 0)


def test_progress_bar(capsys):
    make().fit(TABLE, Y)
    assert not capsys.readouterr().err
    make(verbose=1).fit(TABLE, Y)
    assert "100%" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("k", value) for value in (0, 1.5, "best", None)),
        *(("fdr", value) for value in (0, 1, "0.1", np.nan, True)),
        *(("n_permutations", value) for value in (0, 10.0, 10**12)),
        *(
            ("discrete_features", v)
            for v in ("all", None, [4], [True], ["a"], [0.5], [[0], [1, 2]])
        ),
        ("divergence", "both"),
        *(("lags", value) for value in (1, None, "all", [0], [1.5])),
        ("n_jobs", 0),
        ("random_state", "seed"),
        ("verbose", -1),
    ],
)
def test_invalid_parameters_are_named(name, value):
    with pytest.raises(ValueError, match=f"^{name}"):
        make(**{name: value}).fit(TABLE, Y)


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        (TABLE[:, 0], Y, "Reshape your data"),
        (np.where(TABLE > 90, np.inf, TABLE), Y, "infinity"),
        (["ACGT"] * 60, Y, "list of strings"),
        (np.empty((60, 0, 4)), Y, "empty"),
        (TABLE, None, "requires y"),
        (TABLE, Y[1:], "59 labels"),
        (TABLE, 0 * Y, "1 class"),
        (TABLE, Y + 0.5, "continuous"),
        (TABLE, ["a", np.nan] * 30, "missing labels"),
        (TABLE, [np.zeros(i % 3) for i in range(60)], "one label a sample"),
        (np.zeros((1001, 4)), np.arange(1001), "1001 class"),
    ],
)
def test_bad_input_is_refused_and_leaves_the_old_fit(X, y, message):
    selector = make().fit(TABLE[:, :3], Y)
    before = pickle.dumps(selector)
    with pytest.raises(ValueError, match=message):
        selector.fit(X, y)
    assert pickle.dumps(selector) == before


def test_text_cannot_be_declared_continuous():
    with pytest.raises(ValueError, match="Column 2 of X holds text"):
        make(discrete_features=False).fit(make_frame(), Y)


def test_an_interrupted_fit_leaves_the_selector_unfitted(monkeypatch):
    def interrupt():
        raise KeyboardInterrupt

    monkeypatch.setattr(permutations, "stop_if_abandoned", interrupt)
    selector = make()
    with pytest.raises(KeyboardInterrupt):
        selector.fit(TABLE, Y)
    with pytest.raises(NotFittedError):
        selector.transform(TABLE)


def test_a_mask_of_the_wrong_shape_is_refused():
    selector = make().fit(TABLE, Y)
    selector.support_ = np.ones(9, bool)
    with pytest.raises(ValueError, match="support_"):
        selector.transform(TABLE)


@given(st.data())
def test_odd_values_give_valid_results(data):
    shape = data.draw(hnp.array_shapes(min_dims=2, max_dims=3, min_side=2, max_side=12))
    X = data.draw(
        hnp.arrays(float, shape, elements=st.floats(allow_infinity=False) | st.just(np.nan))
    )
    y = np.arange(len(X)) % data.draw(st.integers(2, 5))
    discrete = data.draw(st.sampled_from(["auto", True, False]))
    selector = make(k=1, n_permutations=19, discrete_features=discrete).fit(X, y)
    assert np.isfinite([selector.scores_, selector.zscores_]).all()
    assert (selector.scores_ >= 0).all()
    assert ((selector.pvalues_ >= 1 / 20) & (selector.pvalues_ <= 1)).all()
    assert_array_equal(selector.transform(X), X[..., selector.ranking_ == 1])


def test_a_saved_selector_is_small_and_names_no_private_class(tmp_path):
    X, y = np.tile(TABLE, (50, 1)), np.tile(Y, 50)
    selector = make().fit(X, y)
    saved = pickle.dumps(selector, protocol=2)
    names = {name for opcode, name, _ in pickletools.genops(saved) if opcode.name == "GLOBAL"}
    assert {name for name in names if "skhmm" in name} == {"skhmm blank_instance"}
    assert len(saved) < len(X)
    joblib.dump(selector, tmp_path / "selector.joblib")
    loaded = joblib.load(tmp_path / "selector.joblib", mmap_mode="r")
    assert_array_equal(loaded.transform(TABLE), TABLE[:, [1, 3]])


def test_inverse_transform_takes_batches_too():
    X, y = np.random.default_rng(0).normal(size=(20, 6, 3)), np.arange(20) % 2
    X[y == 1, :, 1] += 5
    selector = KLPermutationSelector(1, n_permutations=50, random_state=0).fit(X, y)
    for batch in (X, [X[0], X[1, :2], X[2, :0]]):
        restored = selector.inverse_transform(selector.transform(batch))
        assert [x.tolist() for x in restored] == [(x * [0, 1, 0]).tolist() for x in batch]
    with pytest.raises(ValueError, match="expecting 1 features"):
        selector.inverse_transform(X)
