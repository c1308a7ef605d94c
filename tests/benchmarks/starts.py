"""What each way of starting a fit gains on real series, beside k-means in its place."""

from unittest.mock import patch

import numpy as np
import pandas as pd
import real_data

from skhmm import GaussianHMMEstimator
from skhmm.emissions import guesses


def real_series():
    def table(name, columns):
        return pd.read_csv(real_data.FOLDER / name)[columns.split()]

    yield table("geyser.csv", "waiting duration")
    yield real_data.series("geyser")
    yield real_data.series("sp500")[:1500]
    yield table("series/fedfunds.csv", "fedfunds ogap inf")
    yield table("series/speed.csv", "rt")
    yield table("series/seattle_weather.csv", "temp_max temp_min wind")
    for name, n in {"watch": 2, "epilepsy": 6, "esc10": 10, "asl": 40, "libras": 25}.items():
        yield real_data.recordings(f"recognition/{name}.npz")[0][:n]
    yield real_data.recordings("japanese_vowels.npz")[0][::5]


def main():
    if not real_data.FOLDER.is_dir():
        return print("The real data sets are absent.")
    default, series = guesses.GUESSES, list(real_series())
    names = [guess.__qualname__.partition(".")[0] for guess, _ in default]
    variants = {"default": default, "never sticky": [(guess, 0.0) for guess, _ in default]}
    for dropped in sorted(set(names) - {"by_kmeans"}):
        pairs = zip(names, default, strict=True)
        variants[f"without {dropped}"] = [
            (guesses.by_kmeans if name == dropped else guess, stay) for name, (guess, stay) in pairs
        ]
    variants["k-means alone"] = [(guesses.by_kmeans, stay) for _, stay in default]
    objectives = {}
    for name, variant in variants.items():
        with patch("skhmm.emissions.base.GUESSES", variant):
            objectives[name] = [
                [
                    GaussianHMMEstimator(k, random_state=seed).fit(X).history_[-1]
                    for seed in range(5)
                ]
                for X in series
                for k in (3, 4, 6)
            ]
    best = np.max(list(objectives.values()), axis=(0, 2))[:, np.newaxis]
    for name, found in objectives.items():
        print(f"{name:32}{np.mean(best - found < 1):.0%} within 1 of the best optimum found")
