"""Recognise spoken words, with one left-right model a word.

The file is a NumPy .npz with the arrays X (all frames stacked, one row of features such as MFCCs
each), lengths (frames in each recording), y (their labels) and, optionally, is_test (the
recordings to hold out). With no file, the words are simulated.
"""

import argparse
from itertools import permutations

import numpy as np
from _files import explained
from numpy.lib.npyio import NpzFile
from sklearn.model_selection import GridSearchCV, train_test_split

from skhmm import GaussianHMMEstimator, HMMClassifier, split_sequences


def simulate():
    """Six words made of the same three sounds, so that only their order tells them apart."""
    rng = np.random.default_rng(0)
    sounds = dict(zip("aet", rng.normal(size=(3, 6)), strict=True))
    words = ["".join(word) for word in permutations(sounds)] * 40
    clean = [np.repeat([sounds[s] for s in word], rng.integers(4, 12, 3), axis=0) for word in words]
    return [rng.normal(frames, 1.0) for frames in clean], np.array(words), None


def read_recordings(path):
    with open(path, "rb") as file, NpzFile(file) as arrays:
        if absent := {"X", "lengths", "y"} - set(arrays):
            raise ValueError(f"the arrays {sorted(absent)} are missing; it has {list(arrays)}.")
        X, y = split_sequences(arrays["X"], arrays["lengths"]), arrays["y"]
        is_test = arrays.get("is_test")
    if y.shape != (len(X),):
        raise ValueError(f"y must hold a label for each of the {len(X)} recordings; got {y.shape}.")
    if is_test is not None and (is_test.shape != y.shape or set(is_test.tolist()) != {0, 1}):
        raise ValueError("is_test must be True or False for each recording, with some of each.")
    return X, y, is_test


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("file", nargs="?")
args = parser.parse_args()

with explained(args.file):
    X, y, is_test = read_recordings(args.file) if args.file else simulate()
    if is_test is None:
        train, test = train_test_split(range(len(X)), stratify=y, random_state=0)
    else:
        train, test = np.flatnonzero(is_test == 0), np.flatnonzero(is_test)
    search = GridSearchCV(
        HMMClassifier(GaussianHMMEstimator(topology="left-right", tol=1e-3), random_state=0),
        {"estimator__n_states": [1, 3, 6], "estimator__covariance_type": ["diag", "full"]},
        cv=3,
        error_score="raise",
    ).fit([X[i] for i in train], y[train])
    accuracy = search.score([X[i] for i in test], y[test])

print(f"{len(search.classes_)} words, {len(train)} training recordings. Cross-validation:")
results = search.cv_results_
for params, score in zip(results["params"], results["mean_test_score"], strict=True):
    n_states, form = params["estimator__n_states"], params["estimator__covariance_type"]
    print(f"  n_states={n_states}, {form}: {score:.1%}")
print(f"Held-out accuracy of the best: {accuracy:.1%} of {len(test)} recordings")
