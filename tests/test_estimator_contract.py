"""What scikit-learn and its users expect of every estimator."""

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import skhmm
from skhmm import (
    ArcEmissionHMMEstimator,
    Deltas,
    DiscriminativeHMMClassifier,
    DiscriminativeHMMTagger,
    FisherScores,
    GaussianHMMEstimator,
    GaussianMixtureHMMEstimator,
    HiddenMarkovField,
    HMMClassifier,
    HMMEstimator,
    HMMTagger,
    HMMTranscriber,
    KLPermutationSelector,
    MarkovChain,
    MultinomialHMMEstimator,
    PerStep,
    PoissonHMMEstimator,
    VectorQuantizer,
)
from skhmm.emissions import Gamma, Gaussian

ROWS_ARE_STEPS = {
    "check_methods_sample_order_invariance": "the order of a series' rows is what is modelled",
    "check_methods_subset_invariance": "a row's result depends on its neighbours",
    "check_sample_weight_equivalence_on_dense_data": "repeating a row changes the series",
    "check_sample_weights_not_overwritten": "it weights one row of a series above the others",
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "estimator",
    [
        MultinomialHMMEstimator(),
        ArcEmissionHMMEstimator(),
        MarkovChain(),
        MarkovChain(3),
        skhmm.ProfileHMMEstimator(n_init=1, max_iter=2),
        HMMEstimator(),
        HMMEstimator(2, emissions=Gaussian(lags=1), n_init=1),
        HMMClassifier(HMMEstimator()),
        GaussianHMMEstimator(),
        GaussianMixtureHMMEstimator(),
        PoissonHMMEstimator(),
        HMMClassifier(),
        HMMClassifier(GaussianHMMEstimator()),
        HMMClassifier(GaussianMixtureHMMEstimator()),
        DiscriminativeHMMClassifier(),
        FisherScores(),
        HiddenMarkovField(),
        Deltas(),
        VectorQuantizer(),
        PerStep(StandardScaler()),
    ],
    ids=repr,
)
def test_check_estimator(estimator):
    reads_series = isinstance(estimator, HMMEstimator | Deltas | HiddenMarkovField) and not hasattr(
        estimator, "symbols"
    )
    results = check_estimator(
        estimator, expected_failed_checks=ROWS_ARE_STEPS if reads_series else None
    )
    assert sum(result["status"] == "passed" for result in results) > 35


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("tagger", [HMMTagger(), DiscriminativeHMMTagger()], ids=repr)
def test_check_estimator_on_taggers(tagger):
    results = check_estimator(tagger, expected_failed_checks=ROWS_ARE_STEPS)
    assert sum(result["status"] == "passed" for result in results) > 35


@pytest.mark.filterwarnings("ignore")
def test_check_estimator_on_the_transcriber():
    ragged = {"check_sample_weight_equivalence_on_dense_data": "it needs one label a sample"}
    results = check_estimator(HMMTranscriber(), expected_failed_checks=ragged)
    assert sum(result["status"] == "passed" for result in results) > 35


def ragged():
    """Sequences that rise or fall in channel 1; the other channels are noise."""
    rng = np.random.default_rng(0)
    y = np.array(["down", "up"] * 20)
    X = [rng.normal(size=(rng.integers(12, 25), 3)) for _ in y]
    for x, label in zip(X, y, strict=True):
        x[:, 1] += np.linspace(0, 6 if label == "up" else -6, len(x))
    return X, y


def recogniser():
    return make_pipeline(
        KLPermutationSelector(2, n_permutations=200, random_state=0),
        PerStep(PCA()),
        VectorQuantizer(8, random_state=0),
        HMMClassifier(MultinomialHMMEstimator(n_init=1), random_state=0),
    )


def test_stock_tools_on_ragged_input():
    X, y = ragged()
    grid = {"hmmclassifier__estimator__n_states": [1, 2]}
    assert (
        GridSearchCV(recogniser(), grid, cv=2, n_jobs=2, error_score="raise").fit(X, y).best_score_
        > 0.9
    )
    assert cross_val_score(recogniser(), X, y, cv=2, scoring="roc_auc").min() > 0.9
    assert cross_val_predict(recogniser(), X, y, cv=2, method="predict_proba").shape == (40, 2)
    assert CalibratedClassifierCV(recogniser(), cv=2).fit(X, y).score(X, y) > 0.9
    paths = cross_val_predict(GaussianHMMEstimator(2, n_init=1), X, cv=2)
    assert list(map(len, paths)) == list(map(len, X))
    with sklearn.config_context(transform_output="pandas"):
        assert recogniser().fit(X, y).score(X, y) > 0.9


def test_metadata_routing_carries_weights():
    X, y = ragged()
    weights = 1.0 + (y == "up") * 2
    with sklearn.config_context(enable_metadata_routing=True):
        classifier = HMMClassifier(class_prior="empirical", random_state=0)
        classifier.set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
        pipeline = make_pipeline(PerStep(StandardScaler()), classifier)
        if hasattr(pipeline, "set_score_request"):
            pipeline.set_score_request(sample_weight=True)
        search = GridSearchCV(pipeline, {}, cv=2, error_score="raise").fit(
            X, y, sample_weight=weights
        )
        assert_allclose(search.best_estimator_[-1].class_prior_, [0.25, 0.75])
        model = (
            GaussianHMMEstimator(1)
            .set_fit_request(sample_weight=True)
            .set_score_request(sample_weight=False)
        )
        weighted = cross_val_score(model, X, cv=2, params={"sample_weight": weights})
    assert_allclose(
        weighted[0], GaussianHMMEstimator(1).fit(X[20:], sample_weight=weights[20:]).score(X[:20])
    )


BAD_VALUES = {
    "n_states": [0, 2.5, "3", True, 10**6],
    "topology": ["circle", np.ones((2, 2)), np.zeros((3, 3)), None, np.full((3, 3), 0.5)],
    "model_end": ["yes"],
    "transition_covariates": [[0.5], [True], [0, 0], {}],
    "transition_coef_init": [np.zeros((3, 3, 1))],
    "stationary_start": ["yes"],
    "durations": ["geometric", 3],
    "max_duration": [0, "long"],
    "duration_proba_init": [np.ones((3, 1))],
    "algorithm": ["em"],
    "transition_prior": [-1, np.nan, [1, 2]],
    "emission_prior": [-1, np.inf],
    "startprob_init": [[0.5, 0.5], [1, 1, 1], [2, -1, 0], "uniform"],
    "transmat_init": [np.ones((3, 3)), np.eye(2), [[1], [0, 1]]],
    "emissionprob_init": [np.ones((3, 3)), [1.0], np.eye(2)],
    "means_init": [np.zeros(7), np.full((3, 1), np.nan)],
    "covariances_init": [np.zeros((3, 1))],
    "weights_init": [np.ones((3, 2))],
    "rates_init": [-np.ones((3, 1))],
    "fixed": [("transmat",), ("t",), 3],
    "keep_outliers": ["no"],
    "emissions": ["gamma", {}, {0: "gamma"}, [("a", 0)], {0.5: Gamma()}],
    "emissions_init": [[1], {"rates": [1]}],
    "n_init": [0, "many"],
    "max_iter": [0, None],
    "tol": [-1, "small"],
    "warm_start": [None],
    "n_jobs": [0, 1.5],
    "random_state": ["seed", -1],
    "verbose": [-1, "loud"],
    "symbols": [[0, 0, 1], [], 3, [0, 1, 2, None]],
    "handle_unknown": ["ignore"],
    "covariance_type": ["diagonal"],
    "reg_covar": [-1],
    "connectivity": ["grid", np.eye(2)],
    "coupling": [-1, "strong", None],
    "n_columns": [0, "all", 10**6],
    "alphabet": ["aa", [], 3],
    "grammar": ["bigram", MarkovChain(2)],
    "pauses": ["yes", None],
    "insertion_penalty": ["high", np.inf],
    "grammar_weight": [-1, None],
    "n_mix": [0],
    "order": [-1, 1.5, 99],
    "interpolation": [-1],
    "estimator": [StandardScaler(), "gaussian", GaussianHMMEstimator],
    "class_prior": ["balanced", [1.0], [0.9, 0.9], {0: 1.0}],
    "temperature": [0, -1, "hot", None],
    "cv": [1, "three", 2.5],
    "n_templates": [0, 10**6],
    "method": ["map"],
    "states_per_label": [0, 1.5, "many", 2000],
    "backoff": [-1],
    "alpha": [-1, "cv"],
    "window": [-1, 1.5, 101],
    "forbid_unseen_transitions": ["no"],
    "scale": [-1, "wide", 1e9],
    "stride": [0, 1.5, "all"],
    "normalize": ["yes"],
    "class_weight": ["even", [1, 2], {0: -1}, {"0": 2}, {0: 0, 1: 0}],
    "smooth": ["yes"],
    "n_symbols": [0, 2.5],
    "transformer": [None, StandardScaler],
}
ESTIMATORS = [
    HMMEstimator(),
    MultinomialHMMEstimator(),
    ArcEmissionHMMEstimator(),
    GaussianHMMEstimator(),
    GaussianMixtureHMMEstimator(),
    PoissonHMMEstimator(),
    MarkovChain(),
    HMMClassifier(),
    HMMTagger(),
    DiscriminativeHMMTagger(),
    DiscriminativeHMMClassifier(),
    FisherScores(),
    HiddenMarkovField(),
    HMMTranscriber(),
    skhmm.ProfileHMMEstimator(),
    Deltas(),
    VectorQuantizer(),
    PerStep(StandardScaler()),
]


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_every_bad_parameter_is_named_and_leaves_the_old_fit(estimator):
    X = [np.array([0, 1, 2, 1]), np.array([2, 2, 0])]
    y = X if isinstance(estimator, HMMTagger | DiscriminativeHMMTagger) else [0, 1]
    fitted = clone(estimator).fit(X, y)
    for name, good in estimator.get_params(deep=False).items():
        for bad in BAD_VALUES[name]:
            before = dict(vars(fitted.set_params(**{name: bad})))
            with pytest.raises(ValueError, match=name):
                fitted.fit(X, y)
            assert vars(fitted).keys() == before.keys()
            assert all(vars(fitted)[key] is value for key, value in before.items())
        fitted.set_params(**{name: good})


def test_an_interrupted_fit_leaves_the_old_model(monkeypatch):
    fitted = MultinomialHMMEstimator(warm_start=True, random_state=0).fit(["abcabc"])
    before = fitted.emissionprob_.copy()

    def interrupt(*args):
        raise KeyboardInterrupt

    monkeypatch.setattr(skhmm.training.em.Trainer, "maximise", interrupt)
    with pytest.raises(KeyboardInterrupt):
        fitted.fit(["xyzxyz"])
    assert_array_equal(fitted.emissionprob_, before)
    assert fitted.symbols_.tolist() == list("abc")


def test_unfitted_models_say_how_to_get_one():
    for model in (MultinomialHMMEstimator(), GaussianHMMEstimator(), MarkovChain()):
        for call in (model.sample, model.stationary_distribution):
            with pytest.raises(NotFittedError, match="from_parameters"):
                call()
    with pytest.raises(ValueError, match="estimator is None"):
        HMMClassifier().set_params(estimator__n_states=2)


def test_from_parameters_names_the_wrong_argument():
    good = {"startprob": [1, 0], "transmat": np.eye(2), "emissionprob": np.eye(2)}
    for change, cause in (
        (
            {"emissionprob": [[0.5, 0.4], [0, 1]]},
            "Row 0 of emissionprob must sum to 1, but sums to 0.9",
        ),
        ({"transmat": np.eye(3)}, r"transmat must have shape \(2, 2\)"),
        ({"endprob": [0.5, 0]}, "Row 0 of transmat must sum to 0.5"),
        ({"symbols": "abc"}, "symbols has 3"),
        ({"n_states": 3}, "n_states=3 disagrees"),
    ):
        with pytest.raises(ValueError, match=cause):
            MultinomialHMMEstimator.from_parameters(**good | change)
    with pytest.raises(ValueError, match="positive definite"):
        GaussianHMMEstimator.from_parameters(
            startprob=[1], transmat=[[1]], means=[[0, 0]], covariances=[[[1, 2], [2, 1]]]
        )
