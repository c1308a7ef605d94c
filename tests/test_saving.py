"""A saved model loads, whole, in every later release."""

import io
import pickle

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal
from saved import FOLDER, answers, everything_saveable, fitted_estimators
from saved_histories import PARTLY_FITTED, after_partial_fit
from sklearn.base import clone

import skhmm
from skhmm import _base

NAMES = [*fitted_estimators(fit=False), "stream"]
SINCE = {
    "clusterer": 2,
    "covariates": 2,
    "crf": 2,
    "deltas": 2,
    "detector": 2,
    "discriminative": 2,
    "durations": 2,
    "field": 2,
    "fisher": 2,
    "profile": 2,
    "mixed": 2,
    "numeric_crf": 2,
    "patterns": 2,
    "regression": 2,
    "stationary": 2,
    "tempered": 2,
    "transcriber": 2,
    "word_states": 2,
}
HISTORIES = sorted((FOLDER / "version_1" / "histories").glob("*.joblib"))
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


def assert_same(found, expected):
    assert found.keys() == expected.keys()
    for method, values in expected.items():
        assert_allclose(found[method], values, rtol=1e-9, atol=1e-12, err_msg=method)


@pytest.fixture(scope="module")
def cases():
    return everything_saveable()


@pytest.mark.parametrize("mmap_mode", [None, "r"])
@pytest.mark.parametrize(
    ("version", "name"),
    [
        (v, name)
        for v in range(1, _base.FORMAT_VERSION + 1)
        for name in NAMES
        if v >= SINCE.get(name, 1)
    ],
)
def test_files_of_every_format_version_load(version, name, mmap_mode):
    path = FOLDER / f"version_{version}" / name
    X, expected = joblib.load(path.with_suffix(".answers"))
    estimator = joblib.load(path.with_suffix(".joblib"), mmap_mode)
    assert_same(answers(estimator, X), expected)
    if isinstance(estimator, skhmm.GaussianHMMEstimator | skhmm.MultinomialHMMEstimator):
        before = estimator.score(X)
        assert estimator.partial_fit(X).score(X) > before


def test_every_estimator_has_a_saved_file():
    public = [getattr(skhmm, name) for name in skhmm.__all__]
    saved = {type(case[0]) for case in fitted_estimators(fit=False).values()}
    assert saved == {each for each in public if hasattr(each, "fit")}


@pytest.mark.parametrize("name", PARTLY_FITTED)
def test_format_1_models_go_on_learning_as_they_did(name):
    path = FOLDER / "version_1" / name
    X, y, expected = joblib.load(path.with_suffix(".continued"))
    assert_same(after_partial_fit(joblib.load(path.with_suffix(".joblib")), X, y), expected)


@pytest.mark.parametrize("path", HISTORIES, ids=lambda path: path.stem)
def test_format_1_objects_of_any_history_load(path):
    estimator, X, y, now, later = joblib.load(path)
    estimator = pickle.loads(pickle.dumps(estimator))  # and they can be saved again
    if now:
        assert_same(answers(estimator, X), now)
    if later:
        assert_same(after_partial_fit(estimator, X, y), later)
    if path.stem == "from_estimators":
        return  # it has no settings to fit by
    if now and not later and hasattr(estimator, "partial_fit"):
        before = estimator.score(X)
        assert estimator.partial_fit(X).score(X) > before
    assert_equal(answers(clone(estimator).fit(X, y), X), answers(estimator.fit(X, y), X))


@pytest.mark.parametrize("name", NAMES)
def test_a_file_names_public_classes_alone(cases, name):
    named = set()

    class Recorder(pickle.Unpickler):
        def find_class(self, module, name):
            named.add((module, name))
            return super().find_class(module, name)

    estimator, X = cases[name]
    loaded = Recorder(io.BytesIO(pickle.dumps(estimator))).load()
    assert_equal(answers(loaded, X), answers(estimator, X))
    ours = {pair for pair in named if pair[0].partition(".")[0] not in ("numpy", "sklearn")}
    assert ours and ours <= {("skhmm", public) for public in skhmm.__all__}


@pytest.mark.filterwarnings("ignore:X repeats a few words")
@pytest.mark.parametrize("name", NAMES[:-1])
def test_a_file_holds_no_training_data(name):
    estimator, X, y = fitted_estimators()[name]
    if name == "transcriber":  # by default, more data earns it larger word models
        estimator.set_params(estimator=skhmm.GaussianHMMEstimator(2, n_init=1)).fit(X, y)
    small = len(pickle.dumps(estimator))
    estimator.fit(list(X) * 50, None if y is None else list(y) * 50)
    vars(estimator).pop("labels_", None)  # a clusterer's result, not its data
    assert len(pickle.dumps(estimator)) < small + 400


def test_a_newer_format_is_refused(monkeypatch, tmp_path):
    with monkeypatch.context() as future:
        future.setattr(_base, "FORMAT_VERSION", _base.FORMAT_VERSION + 1)
        joblib.dump(skhmm.MarkovChain().fit([np.arange(3)]), tmp_path / "model.joblib")
    with pytest.raises(ValueError, match="format version.*Upgrade skhmm"):
        joblib.load(tmp_path / "model.joblib")
