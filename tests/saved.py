"""One small model of each kind. Run this file once for each new format version, to save them."""

from pathlib import Path

import joblib
import numpy as np
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import skhmm
from skhmm import emissions as families
from skhmm._base import FORMAT_VERSION

FOLDER = Path(__file__).parent / "saved_models"


def fitted_estimators(fit=True):
    """Return each estimator with its X and y, by name."""
    steps = np.arange(8)[:, None] * 3 + np.arange(12)
    counts = np.stack([steps**2 % 7, steps**3 % 5], axis=2)
    numbers, y = counts + np.sin(steps)[..., None], np.arange(8) % 2
    texts = ["".join("ab c"[n % 4] for n in row) for row in counts[..., 0]]
    words = [["The", "dog", "barks"], ["dogs", "bark"], ["a", "cat", "naps"]]
    tags = [["D", "N", "V"], ["N", "V"], ["D", "N", "V"]]
    requests = [["fly", "to", "Oslo"], ["fly", "via", "Oslo"], ["to", "Lima"]] * 70
    slots = [["O"] * (len(request) - 1) + [request[-2].upper()] for request in requests]
    quick = {"n_states": 2, "n_init": 1, "tol": 1e-2, "random_state": 0}
    shares = 1 / (1 + np.exp(-numbers[..., 0]))
    columns = [
        (families.Categorical(), counts[..., 0]),
        (families.Bernoulli(), counts[..., 1] % 2),
        (families.Gaussian(), numbers[..., 1]),
        (families.StudentT(), numbers[..., 0]),
        (families.NegativeBinomial(), counts[..., 0]),
        (families.ZeroInflated(families.Gamma()), counts[..., 1] * shares),
        (families.LogNormal(), shares),
        (families.Beta(), shares),
        (families.VonMises(), numbers[..., 1] - 2),
    ]
    parts = {position: family for position, (family, _) in enumerate(columns)}
    parts[9, 10] = families.Multinomial()
    mixed = np.dstack([values for _, values in columns] + [counts])
    regressions = {
        0: families.Categorical(lags=1),
        (2, 3): families.Gaussian("full", covariates=[6], lags=1),
        4: families.NegativeBinomial(covariates=[1]),
    }
    with_deltas = make_pipeline(skhmm.Deltas(), skhmm.GaussianHMMEstimator(**quick))
    cases = {
        "multinomial": (skhmm.MultinomialHMMEstimator(model_end=True, **quick), texts, None),
        "arcs": (skhmm.ArcEmissionHMMEstimator(**quick), counts[..., 1].tolist(), None),
        "gaussian": (skhmm.GaussianHMMEstimator(covariance_type="full", **quick), numbers, None),
        "mixture": (skhmm.GaussianMixtureHMMEstimator(**quick), numbers[..., :1], None),
        "poisson": (skhmm.PoissonHMMEstimator(**quick), counts[..., :1], None),
        "mixed": (skhmm.HMMEstimator(emissions=parts, **quick), mixed, None),
        "regression": (skhmm.HMMEstimator(emissions=regressions, **quick), mixed, None),
        "covariates": (skhmm.HMMEstimator(transition_covariates=[1], **quick), numbers, None),
        "durations": (skhmm.PoissonHMMEstimator(durations="poisson", **quick), counts, None),
        "stationary": (skhmm.MultinomialHMMEstimator(stationary_start=True, **quick), texts, None),
        "chain": (skhmm.MarkovChain(2), texts, None),
        "profile": (skhmm.ProfileHMMEstimator(n_init=1, max_iter=2, random_state=0), texts, None),
        "classifier": (skhmm.HMMClassifier(skhmm.MultinomialHMMEstimator(**quick)), texts, y),
        "clusterer": (
            skhmm.HMMClusterer(estimator=skhmm.MarkovChain(), random_state=0),
            texts,
            None,
        ),
        "detector": (skhmm.HMMOutlierDetector(skhmm.GaussianHMMEstimator(**quick)), numbers, None),
        "transcriber": (skhmm.HMMTranscriber(random_state=0), numbers, ["a b", "b"] * 4),
        "field": (skhmm.HiddenMarkovField(n_init=1, random_state=0), numbers, None),
        "tempered": (skhmm.HMMClassifier(with_deltas, temperature="cv"), numbers, y),
        "tagger": (skhmm.HMMTagger(), words, tags),
        "word_states": (skhmm.HMMTagger(), requests, slots),
        "crf": (skhmm.DiscriminativeHMMTagger(alpha=1), requests[:9], slots[:9]),
        "numeric_crf": (skhmm.DiscriminativeHMMTagger(alpha=1), numbers, counts[..., 0] > 1),
        "hybrid": (skhmm.HMMTagger(GaussianNB()), numbers, counts[..., 0] > 1),
        "selector": (skhmm.KLPermutationSelector(1, n_permutations=20, random_state=0), numbers, y),
        "quantizer": (skhmm.VectorQuantizer(3, random_state=0), numbers, None),
        "deltas": (skhmm.Deltas(scale=2, stride="auto"), numbers, None),
        "fisher": (skhmm.FisherScores(skhmm.GaussianHMMEstimator(**quick)), numbers, None),
        "discriminative": (skhmm.DiscriminativeHMMClassifier(random_state=0), numbers[..., :1], y),
        "patterns": (skhmm.DiscriminativeHMMClassifier(), texts, y),
        "per_step": (skhmm.PerStep(StandardScaler()), numbers, None),
    }
    for estimator, X, labels in cases.values() if fit else ():
        estimator.fit(X, labels)
    return cases


def answers(estimator, X):
    """Everything that a saved model must still say, as flat arrays."""
    if isinstance(estimator, skhmm.HMMStream):
        return {"update": estimator.update(X[1]).ravel()}
    if type(estimator).__name__.endswith("Tagger") and isinstance(X[0][0], str):
        X = [*X, ["the", "Bird", "sings"]]  # the back-off must last too
    if isinstance(estimator, skhmm.HMMTranscriber):
        runs = estimator.align(X, estimator.predict(X))
        return {
            "align": np.array([(start, stop, ord(w)) for run in runs for start, stop, w in run])
        }
    methods = ("score_samples", "predict_proba", "transform")
    return {
        name: np.concatenate([np.ravel(part) for part in getattr(estimator, name)(X)])
        for name in methods
        if hasattr(estimator, name)
    }


def everything_saveable():
    cases = {name: case[:2] for name, case in fitted_estimators().items()}
    model, X = cases["gaussian"]
    stream = model.stream()
    stream.update(X[0])
    return cases | {"stream": (stream, X)}


if __name__ == "__main__":
    folder = FOLDER / f"version_{FORMAT_VERSION}"
    folder.mkdir()
    for name, (estimator, X) in everything_saveable().items():
        joblib.dump(estimator, folder / f"{name}.joblib")
        joblib.dump((X, answers(estimator, X)), folder / f"{name}.answers")
