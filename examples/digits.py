"""Recognise handwritten digits, each image read from left to right as 8 columns of 8 pixels."""

import tempfile
from pathlib import Path

import joblib
from sklearn.datasets import load_digits
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import Pipeline

from skhmm import HMMClassifier, KLPermutationSelector

digits = load_digits()
X = digits.images.transpose(0, 2, 1)  # (sequences, steps, channels)
X_train, X_test, y_train, y_test = train_test_split(
    X, digits.target, stratify=digits.target, random_state=0
)

pipeline = Pipeline(
    [
        ("select", KLPermutationSelector(n_permutations=1000, random_state=0)),
        ("classify", HMMClassifier(random_state=0)),
    ]
)
grid = {"select__k": [4, 6, 8]}
print(f"Searching on {len(X_train)} training images. The first run also compiles.", flush=True)
search = GridSearchCV(pipeline, grid, cv=3).fit(X_train, y_train)
print(f"Best settings: {search.best_params_}")
print(f"The classifier chose:\n{search.best_estimator_[-1].estimator_}")
print(f"Cross-validated accuracy: {search.best_score_:.1%}")
print(f"Held-out accuracy: {search.score(X_test, y_test):.1%} of {len(X_test)} images")

with tempfile.TemporaryDirectory() as folder:
    path = Path(folder) / "digits.joblib"
    joblib.dump(search.best_estimator_, path)
    reloaded = joblib.load(path)
print(f"The saved and reloaded model reads: {reloaded.predict(X_test[:12])}")
print(f"The true digits are:                {y_test[:12]}")
