"""Fits from the literature, with their log-likelihoods and standard errors."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import real_data

from skhmm import HMMEstimator, group_sequences
from skhmm.emissions import Categorical, Gamma, Gaussian, Poisson, VonMises


def read(name):
    if name == "earthquakes":
        return real_data.series(name)
    table = pd.read_csv(real_data.FOLDER / "series" / f"{name}.csv")
    if name == "speed":
        table["z"] = (table["Pacc"] - table["Pacc"].mean()) / table["Pacc"].std()
        table["previous"] = table.groupby("series")["z"].shift()
    return table if name == "fedfunds" else group_sequences(table, table.columns[0])


class Published(NamedTuple):
    data: str
    emissions: dict
    settings: dict
    log_likelihood: float
    errors: dict | None = None
    """For each attribute, a figure for each state. A variance's is that of the deviation."""
    first_row: int = 0

    def compare(self, seed=0):
        """Fit from the default starts; return the log-likelihood, our errors and the published."""
        X = read(self.data)[self.first_row :]
        settings = {"n_states": 2, "transition_prior": 0, "random_state": seed} | self.settings
        model = HMMEstimator(emissions=self.emissions, **settings).fit(X)
        errors, found, expected = model.standard_errors(X), [], []
        for name, figures in (self.errors or {}).items():
            part, _, attribute = name.partition("__")
            ours = errors[name].diagonal() if name == "transmat_" else errors[name].ravel()
            if attribute == "covariances_":
                ours = ours / (2 * np.sqrt(model.emissions_[part].covariances_.ravel()))
            found, expected = [*found, *ours], [*expected, *figures]
        return model.log_likelihood(X), np.array(found), np.array(expected)


RT = {"rt": Gaussian()}
BOTH = RT | {"corr": Categorical(emission_prior=0)}
STATIONARY = {"stationary_start": True}
PUBLISHED = {
    "speed": Published(
        "speed",
        RT,
        {},
        -84.34171,
        {
            "rt__means_": [0.01631, 0.01633],
            "rt__covariances_": [0.01295, 0.01197],
            "transmat_": [0.02446, 0.01781],
        },
    ),
    "speed, accuracy": Published("speed", BOTH, {}, -296.10778),
    "speed, last pay-off": Published(
        "speed", RT, {"transition_covariates": ["previous"]}, -38.1219
    ),
    "speed, pay-off": Published("speed", RT, {"transition_covariates": ["z"]}, -36.9781),
    "speed, accuracy, last pay-off": Published(
        "speed", BOTH, {"transition_covariates": ["previous"]}, -248.9722
    ),
    "speed, accuracy, pay-off": Published(
        "speed", BOTH, {"transition_covariates": ["z"]}, -247.89151
    ),
    "haggis": Published("haggis_simulated", {"step": Gamma(), "angle": VonMises()}, {}, -3462.487),
    "fedfunds": Published(
        "fedfunds",
        {"fedfunds": Gaussian("tied")},
        STATIONARY,
        -508.63592,
        {"fedfunds__means_": [0.17671, 0.29999], "transmat_": [0.0104, 0.02684]},
    ),
    "fedfunds, lag": Published(
        "fedfunds",
        {"fedfunds": Gaussian("tied", lags=1)},
        STATIONARY,
        -264.71069,
        {"fedfunds__intercept_": [0.28867, 0.11838], "fedfunds__coef_": [0.03372, 0.0185]},
    ),
    "fedfunds, rule": Published(
        "fedfunds",
        {"fedfunds": Gaussian("tied", lags=1, covariates=["ogap", "inf"])},
        STATIONARY,
        -229.25614,
        first_row=3,
    ),
    "earthquakes": Published(
        "earthquakes",
        {"count": Poisson()},
        STATIONARY,
        -342.3183,
        {"count__rates_": [0.7026, 1.3601]},
    ),
    "earthquakes, 3 states": Published(
        "earthquakes", {"count": Poisson()}, STATIONARY | {"n_states": 3}, -329.4603
    ),
}
