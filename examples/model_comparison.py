"""Pick the number of states by BIC, then compare HMMs with a baseline by cross-validation.

The baseline is logistic regression on symbol counts, which can't see order. The file is
tab-separated, and its first row names the columns "label" and "sequence"; each character is a
symbol. With no file, the sequences are simulated from three-state models.
"""

import argparse

import numpy as np
from _files import explained, read_labelled_sequences
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score, train_test_split
from sklearn.pipeline import make_pipeline

from skhmm import HMMClassifier, MultinomialHMMEstimator


def simulate():
    """Two classes that go round the same three states in opposite directions."""
    X, y = [], []
    for seed, (label, turn) in enumerate({"forward": 1, "backward": -1}.items()):
        model = MultinomialHMMEstimator.from_parameters(
            startprob=np.full(3, 1 / 3),
            transmat=0.7 * np.eye(3) + 0.3 * np.roll(np.eye(3), turn, axis=1),
            emissionprob=0.76 * np.eye(3) + 0.08,
            symbols="abc",
        )
        X += map("".join, model.sample(150, 40, random_state=seed)[0])
        y += [label] * 150
    return X, y


def make_hmms(n_states):
    hmm = MultinomialHMMEstimator(n_states, topology=args.topology, tol=1e-4)
    return HMMClassifier(hmm, random_state=0)


def total_bic(n_states, X, y):
    hmms = make_hmms(n_states).fit(X, y)
    return sum(
        model.bic([sequence for sequence, own in zip(X, y, strict=True) if own == label])
        for label, model in zip(hmms.classes_, hmms.estimators_, strict=True)
    )


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("file", nargs="?")
parser.add_argument("--states", type=int, nargs="+", default=range(1, 6), help="the counts to try")
parser.add_argument("--topology", default="ergodic", help="use chain for aligned sequences")
args = parser.parse_args()

with explained(args.file or "simulated"):
    X, y = read_labelled_sequences(args.file) if args.file else simulate()
    print(f"{len(X)} sequences, {len(set(y))} classes, {len(set(''.join(X)))} symbols")
    # The choice gets its own sequences, so that it can't flatter the comparison.
    X_choose, X, y_choose, y = train_test_split(X, y, train_size=0.3, stratify=y, random_state=0)
    bics = {n_states: total_bic(n_states, X_choose, y_choose) for n_states in args.states}
    for n_states, bic in bics.items():
        print(f"  n_states={n_states}: BIC {bic:.0f}")
    best = min(bics, key=bics.get)
    print(f"BIC picks n_states={best}")

    counts = CountVectorizer(analyzer="char", lowercase=False)
    baseline = make_pipeline(counts, LogisticRegression(max_iter=1000))
    for name, estimator in {"HMMs": make_hmms(best), "Baseline": baseline}.items():
        scores = cross_val_score(estimator, X, y, error_score="raise")
        print(f"{name}: {scores.mean():.1%} +/- {scores.std():.1%}")
