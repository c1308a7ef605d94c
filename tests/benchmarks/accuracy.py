"""Held-out accuracy on recordings, with settings cross-validated on the training part."""

import real_data
from sklearn.model_selection import GridSearchCV, StratifiedKFold

from skhmm import GaussianHMMEstimator, GaussianMixtureHMMEstimator, HMMClassifier

SEARCHES = {
    "fsdd_mfcc.npz": (
        GaussianMixtureHMMEstimator(
            topology="left-right", covariance_type="full", n_init=1, tol=1e-3
        ),
        {"n_states": [3, 5, 8], "n_mix": [3, 6, 12], "reg_covar": [0.03, 0.1, 0.2]},
    ),
    "japanese_vowels.npz": (
        GaussianHMMEstimator(topology="left-right"),
        {
            "n_states": [1, 2, 3, 4, 5],
            "covariance_type": ["diag", "full", "tied"],
            "reg_covar": [1e-3, 1e-2, 1e-1],
        },
    ),
}


def main():
    if not real_data.FOLDER.is_dir():
        print("skipped: the real data sets are absent")
        return
    for name, (model, grid) in SEARCHES.items():
        X, y, X_test, y_test = real_data.recordings(name)
        search = GridSearchCV(
            HMMClassifier(model, random_state=0),
            {f"estimator__{parameter}": values for parameter, values in grid.items()},
            cv=StratifiedKFold(5, shuffle=True, random_state=0),
            n_jobs=-1,
        )
        print(f"{name}: {search.fit(X, y).score(X_test, y_test):.2%} with {search.best_params_}")
