"""An emission family of your own: exponential waiting times."""

import numpy as np

from skhmm import HMMEstimator
from skhmm.emissions import Emission
from skhmm.testing import check_emission


class Exponential(Emission):
    parameters = {"means": "positive"}  # fitted as means_, of shape (n_states, n_columns)
    support = "non-negative"

    def log_prob(self, x):  # x is (n_steps, 1, n_columns), so it broadcasts over the states
        return -x / self.means_ - np.log(self.means_)

    def statistics(self, x, weights):  # weights is (n_steps, n_states, n_columns)
        return {"count": weights.sum(axis=0), "total": (weights * x).sum(axis=0)}

    def update(self, statistics):
        return {"means": statistics["total"] / statistics["count"]}

    def sample(self, states, rng):
        return rng.exponential(self.means_[states])


if __name__ == "__main__":
    check_emission(Exponential())
    waits = np.random.default_rng(0).exponential(np.repeat([1, 8] * 20, 50))[:, np.newaxis]
    model = HMMEstimator(2, emissions=Exponential(), random_state=0).fit(waits)
    print("Mean wait in each state:", model.emissions_.means_.ravel().round(1))
