"""Readers for the real data sets, shared by the tests and the benchmarks."""

import csv
import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from skhmm import GaussianHMMEstimator, PoissonHMMEstimator, group_sequences, split_sequences

FOLDER = Path(__file__).resolve().parents[2] / "shared" / "data"


def labelled_strings(name):
    """Return X_train, y_train, X_test, y_test."""
    table = pd.read_csv(FOLDER / name, sep="\t", quoting=csv.QUOTE_NONE, na_filter=False)
    parts = (table[table["split"] == split] for split in ("train", "test"))
    return [part[column].tolist() for part in parts for column in ("sequence", "label")]


def recordings(name):
    """Return X_train, y_train, X_test, y_test."""
    with np.load(FOLDER / name) as arrays:
        X = np.fromiter(split_sequences(arrays["X"], arrays["lengths"]), dtype=object)
        y, is_test = arrays["y"], arrays["is_test"].astype(bool)
    return X[~is_test], y[~is_test], X[is_test], y[is_test]


def strings(X, y, n_words):
    """Join recordings end to end in a random order; return the strings and their transcripts."""
    order = np.random.default_rng(0).permutation(len(X))[: len(X) // n_words * n_words]
    rows = order.reshape(-1, n_words)
    return [np.concatenate(X[row]) for row in rows], y[rows].tolist()


def tagged(name):
    """Return the sentences and their tags."""
    with gzip.open(FOLDER / name, "rt", encoding="utf-8") as file:
        blocks = file.read().strip("\n").split("\n\n")
    rows = [[line.split("\t") for line in block.split("\n")] for block in blocks]
    return [[row[0] for row in s] for s in rows], [[row[1] for row in s] for s in rows]


def table(name):
    """Read a CSV file, or skip the test where it is absent."""
    if not (FOLDER / name).exists():
        pytest.skip(f"{name} is absent")
    return pd.read_csv(FOLDER / name)


def series(name):
    if name == "earthquakes":
        return pd.read_csv(FOLDER / "earthquakes.csv")[["count"]]
    if name == "geyser":
        return pd.read_csv(FOLDER / "geyser.csv")[["waiting"]]
    prices = pd.read_csv(FOLDER / "sp500.csv.gz").query("split == 'train'")
    return 100 * np.log(prices[["close"]]).diff().dropna()


def hard_series():
    """Each series with its model, and the best log-likelihoods that many fits of 0.1.0 found."""
    speed = group_sequences(pd.read_csv(FOLDER / "series/speed.csv"), "series", columns=["rt"])
    rates = pd.read_csv(FOLDER / "series/fedfunds.csv")[["fedfunds", "ogap", "inf"]]
    return {
        "earthquakes": (PoissonHMMEstimator, series("earthquakes"), {5: -324.30, 6: -322.88}),
        "speed": (GaussianHMMEstimator, speed, {5: -19.37, 6: -5.80}),
        "fedfunds": (GaussianHMMEstimator, rates, {5: -1219.14, 6: -1179.93}),
        "geyser": (GaussianHMMEstimator, series("geyser"), {5: -1027.57, 6: -1017.56}),
    }


def word_f1(true_tags, predicted_tags):
    """The F1 score of words that are marked by B/M/E/S tags."""

    def words(sentences):
        found = set()
        for number, tags in enumerate(sentences):
            starts = [i for i, tag in enumerate(tags) if i == 0 or tag in "BS"]
            found |= {
                (number, *span) for span in zip(starts, [*starts[1:], len(tags)], strict=True)
            }
        return found

    true, predicted = words(true_tags), words(predicted_tags)
    return 2 * len(true & predicted) / (len(true) + len(predicted))


def protein_families():
    """Return each family's sequences, and their rows of its reference alignment or else ""."""
    table = pd.read_csv(FOLDER / "protein_families.tsv.gz", sep="\t", na_filter=False)
    return [(f["sequence"].tolist(), f["reference"].tolist()) for _, f in table.groupby("family")]


def alignment_score(columns, references):
    """The share of the residue pairs in the reference's upper-case columns that share a column."""
    trusted = np.array(
        [
            pair
            for found, row in zip(columns, references, strict=True)
            for pair in zip([i for i, c in enumerate(row) if c.isalpha()], found, strict=bool(row))
            if row[pair[0]].isupper()
        ]
    )
    true = np.unique(trusted[:, 0], return_counts=True)[1]
    both = np.unique(trusted[trusted[:, 1] >= 0], axis=0, return_counts=True)[1]
    return (both @ (both - 1)) / (true @ (true - 1))


def span_f1(true_tags, predicted_tags):
    """The F1 score of spans that are marked by B-, I- and O tags, as the CoNLL tasks count it."""

    def spans(sentences):
        found = set()
        for number, tags in enumerate(sentences):
            starts = [i for i, t in enumerate(tags) if i == 0 or t != "I" + tags[i - 1][1:]]
            bounds = zip(starts, [*starts[1:], len(tags)], strict=True)
            found |= {(number, a, b, tags[a][2:]) for a, b in bounds if tags[a] != "O"}
        return found

    true, predicted = spans(true_tags), spans(predicted_tags)
    return 2 * len(true & predicted) / (len(true) + len(predicted))


def step_accuracy(true_tags, predicted_tags):
    return np.mean(np.concatenate(true_tags) == np.concatenate(predicted_tags))


TAGGING_SCORES = {
    "pos_en": step_accuracy,
    "seg_zh": word_f1,
    "atis": span_f1,
    "structure": step_accuracy,
}
