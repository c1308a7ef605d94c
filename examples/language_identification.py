"""Identify the language of short texts, and show which languages are easily confused.

The file is tab-separated, and its first row names the columns "label" and "sequence". With no
file, a tiny model-labelled sample is used.
"""

import argparse
from itertools import combinations

import numpy as np
from _files import SAMPLES, explained, read_labelled_sequences
from sklearn.metrics import accuracy_score, confusion_matrix
from sklearn.model_selection import StratifiedKFold, cross_val_predict

from skhmm import HMMClassifier, MarkovChain, hmm_divergence

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("file", nargs="?", default=SAMPLES / "languages.tsv")
parser.add_argument("--text", default="the garden is very quiet", help="a text to identify")
args = parser.parse_args()

with explained(args.file):
    X, y = read_labelled_sequences(args.file)
    classifier = HMMClassifier(MarkovChain(order=3))
    predicted = cross_val_predict(
        classifier, X, y, cv=StratifiedKFold(shuffle=True, random_state=0)
    )
classifier.fit(X, y)
languages, models = classifier.classes_, classifier.estimators_
print(f"{len(X)} texts in {len(languages)} languages")
print(f"Cross-validated accuracy: {accuracy_score(y, predicted):.1%}")
print(f"{args.text!r} is {classifier.predict([args.text])[0]}")

confusion = confusion_matrix(y, predicted, labels=languages)
options = {"n_sequences": 1000, "n_steps": int(np.median(list(map(len, X)))), "random_state": 0}
rates = {
    (a, b): hmm_divergence(models[a], models[b], symmetric=True, **options)
    for a, b in combinations(range(len(languages)), 2)
}
print("Pairs from nearest to farthest, in nats a character:")
for a, b in sorted(rates, key=rates.get):
    rate, error = rates[a, b]
    print(
        f"  {languages[a]} and {languages[b]}: {rate:.2f} +/- {error:.2f}, "
        f"confused {confusion[a, b] + confusion[b, a]} times"
    )
