"""How often a default fit finds the best optimum on real series, and what the search costs."""

import time
import warnings
from contextlib import nullcontext
from functools import partial
from unittest.mock import patch

import numpy as np
import pandas as pd
import real_data

from skhmm import GaussianHMMEstimator, HMMEstimator, emissions, group_sequences

SEEDS = range(100, 110)


def problems():
    """Yield a name, a model, its data, and the best log-likelihood known, if there is one."""
    for name, (family, X, optima) in real_data.hard_series().items():
        for n_states, optimum in optima.items():
            yield name, partial(family, n_states), X, optimum
    # These had no part in choosing the search's constants.
    weather = pd.read_csv(real_data.FOLDER / "series/seattle_weather.csv")
    weather = weather[["temp_max", "temp_min", "wind"]]
    tracks = group_sequences(pd.read_csv(real_data.FOLDER / "series/haggis_simulated.csv"), "ID")
    movement = {"step": emissions.Gamma(), "angle": emissions.VonMises()}
    yield "weather", partial(GaussianHMMEstimator, 6), weather, None
    yield "weather", partial(GaussianHMMEstimator, 8), weather, None
    yield "haggis", partial(HMMEstimator, 4, emissions=movement), tracks, None
    yield "S&P 500", partial(GaussianHMMEstimator, 5), real_data.series("sp500"), None


def fit_each_seed(make, X, splits):
    """Return the log-likelihoods, whether each fit has a collapsed state, and the mean time."""
    scores, are_collapsed, seconds = [], [], 0.0
    starts_alone = patch("skhmm.models.learning._may_split", lambda *_: False)
    for seed in SEEDS:
        with (
            nullcontext() if splits else starts_alone,
            warnings.catch_warnings(record=True) as seen,
        ):
            warnings.simplefilter("always")
            seconds -= time.process_time()
            model = make(random_state=seed).fit(X)
            seconds += time.process_time()
        scores.append(model.log_likelihood(X))
        are_collapsed.append(any("on their floor" in str(each.message) for each in seen))
    return np.array(scores), np.array(are_collapsed), seconds / len(SEEDS)


def main():
    if not real_data.FOLDER.is_dir():
        return print("The real data sets are absent.")
    print("Fits within 1 of the best optimum (* of those found here), with no collapsed state")
    print(f"{'':12}{'states':>7}{'optimum':>12}{'starts alone':>14}{'default':>9}{'time':>16}")
    for name, make, X, known in problems():
        make(random_state=0).fit(X)  # compiles
        results = [fit_each_seed(make, X, splits) for splits in (False, True)]
        best = known or max(scores[~bad].max(initial=-np.inf) for scores, bad, _ in results)
        alone, default = (np.mean((scores > best - 1) & ~bad) for scores, bad, _ in results)
        before, seconds = (result[2] for result in results)
        print(
            f"{name:12}{make().n_states:7}{best:11.2f}{' ' if known else '*'}{alone:14.0%}"
            f"{default:9.0%}{1000 * seconds:7.0f} ms, {seconds / before:.1f}x"
        )
