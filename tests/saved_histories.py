"""Saved objects with other histories than one plain fit, and what they do next.

This file calls only what the first release has. It was run once with that release, to write
``saved_models/version_1/histories``.
"""

import copy
from pathlib import Path

import joblib
import numpy as np
from saved import answers, fitted_estimators
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import skhmm

FOLDER = Path(__file__).parent / "saved_models" / "version_1"
PARTLY_FITTED = ("multinomial", "arcs", "gaussian", "mixture", "poisson", "classifier")


def after_partial_fit(estimator, X, y):
    """The answers after each of two more batches."""
    estimator, found = copy.deepcopy(estimator), {}
    for number, part in enumerate([slice(3), slice(3, None)]):
        estimator.partial_fit(X[part], None if y is None else y[part])
        found |= {f"{name} {number}": value for name, value in answers(estimator, X).items()}
    return found


def histories():
    """Return each object with its X and y, by name."""
    cases = fitted_estimators()
    (gaussian, numbers, _), texts = cases["gaussian"], cases["multinomial"][1]
    counts, y = cases["poisson"][1], cases["classifier"][2]
    series, labels = np.concatenate(numbers), np.arange(96) // 8 % 2
    chain = {"startprob": [0.4, 0.6], "transmat": [[0.8, 0.2], [0.3, 0.7]]}
    given = skhmm.GaussianHMMEstimator.from_parameters(
        **chain, means=[[0, 1], [4, 2]], covariances=[[1, 2], [3, 4]], covariance_type="diag"
    )
    edited = copy.deepcopy(gaussian)
    edited.means_, edited.transmat_ = edited.means_ + 1, np.array(chain["transmat"])
    built = {
        "given_gaussian": (given, numbers),
        "given_mixture": (
            skhmm.GaussianMixtureHMMEstimator.from_parameters(
                **chain,
                weights=np.full((2, 2), 0.5),
                means=[[0, 1], [3, 5]],
                covariances=[[1] * 2] * 2,
            ),
            numbers[..., :1],
        ),
        "given_poisson": (skhmm.PoissonHMMEstimator.from_parameters(**chain, rates=[1, 4]), counts),
        "given_multinomial": (
            skhmm.MultinomialHMMEstimator.from_parameters(
                **chain, emissionprob=[[0.1, 0.2, 0.3, 0.4], [0.25] * 4], symbols=list("ab c")
            ),
            texts,
        ),
        "given_chain": (skhmm.MarkovChain.from_parameters(**chain), (counts[..., 0] % 2).tolist()),
        "edited": (edited, numbers),
        "from_estimators": (
            skhmm.HMMClassifier.from_estimators({0: gaussian, 1: given}),
            numbers,
        ),
    }
    mixture = cases["mixture"][0]
    to_fit = {
        f"{name}_{kind}": (clone(model).set_params(covariance_type=kind), numbers, None)
        for name, model in [("gaussian", gaussian), ("mixture", mixture)]
        for kind in ("tied", "spherical", "diag")
    }
    to_fit |= {
        "left_right": (clone(gaussian).set_params(topology="left-right"), numbers, None),
        "fixed_means": (
            clone(gaussian).set_params(means_init=given.means_, fixed=("means",)),
            numbers,
            None,
        ),
        "numeric_classifier": (skhmm.HMMClassifier(clone(gaussian)), numbers, y),
        "series_tagger": (skhmm.HMMTagger(), series, labels),
        "pipeline": (
            make_pipeline(skhmm.PerStep(StandardScaler()), clone(gaussian)),
            numbers,
            None,
        ),
        "series_pipeline": (make_pipeline(StandardScaler(), clone(gaussian)), series, None),
    }
    unfitted = {
        f"unfitted_{name}": (clone(cases[name][0]), *cases[name][1:])
        for name in ("multinomial", "mixture", "poisson", "chain", "classifier", "tagger", "hybrid")
    }
    fitted = {name: (model.fit(X, y), X, y) for name, (model, X, y) in to_fit.items()}
    return {name: (*case, None) for name, case in built.items()} | fitted | unfitted


if __name__ == "__main__":
    assert skhmm._base.FORMAT_VERSION == 1
    cases = fitted_estimators(fit=False)
    for name in PARTLY_FITTED:
        estimator, (X, y) = joblib.load(FOLDER / f"{name}.joblib"), cases[name][1:]
        joblib.dump((X, y, after_partial_fit(estimator, X, y)), FOLDER / f"{name}.continued")
    (FOLDER / "histories").mkdir(exist_ok=True)
    for name, (estimator, X, y) in histories().items():
        is_fitted = not name.startswith("unfitted")
        # Given parameters had no weight in that release, so what followed them is not kept.
        continues = is_fitted and hasattr(estimator, "partial_fit")
        continues &= not name.startswith(("given", "from_estimators"))
        now = answers(estimator, X) if is_fitted else None
        later = after_partial_fit(estimator, X, y) if continues else None
        joblib.dump((estimator, X, y, now, later), FOLDER / "histories" / f"{name}.joblib", 3)
