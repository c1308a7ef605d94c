"""Emission families as a user would write them, from public names alone."""

import numpy as np

from skhmm.emissions import Emission


class Logistic(Emission):
    """Has no closed form, so each update takes one step of Fisher scoring, times ``rate``."""

    parameters = {"locations": "real", "scales": "positive"}

    def __init__(self, rate=1.0):
        self.rate = rate

    def log_prob(self, x):
        z = np.abs(x - self.locations_) / self.scales_
        return -z - 2 * np.log1p(np.exp(-z)) - np.log(self.scales_)

    def statistics(self, x, weights):
        z = (x - self.locations_) / self.scales_
        slope = np.tanh(z / 2)
        terms = {"count": 1, "location": slope, "scale": z * slope - 1}
        return {name: (weights * term).sum(axis=0) for name, term in terms.items()}

    def update(self, statistics):
        step = self.rate / statistics["count"]
        return {
            "locations": self.locations_ + 3 * step * statistics["location"] * self.scales_,
            "scales": self.scales_ * np.exp(0.7 * step * statistics["scale"]),
        }

    def initial_values(self, x, weights):
        mean = (weights * x).sum(axis=0) / weights.sum(axis=0)
        deviation = (weights * np.abs(x - mean)).sum(axis=0) / weights.sum(axis=0)
        return {"locations": mean, "scales": deviation / np.log(4)}

    def sample(self, states, rng):
        return rng.logistic(self.locations_[states], self.scales_[states])


class WithCdf(Logistic):
    def cdf(self, x):
        assert not np.isnan(x).any()
        return (1 + np.tanh((x - self.locations_) / self.scales_ / 2)) / 2


class Correlated(Emission):
    """A joint family: the multivariate normal."""

    parameters = {"covariances": "covariance", "means": "real"}
    is_joint = True

    def parameter_shapes(self):
        shape = self.n_states_, self.n_columns_
        return {"means": shape, "covariances": (*shape, self.n_columns_)}

    def log_prob(self, x):
        offsets, precisions = x - self.means_, np.linalg.inv(self.covariances_)
        squares = np.einsum("ska,kab,skb->sk", offsets, precisions, offsets)
        return -(squares + np.linalg.slogdet(2 * np.pi * self.covariances_)[1]) / 2

    def statistics(self, x, weights):
        return {
            "count": weights.sum(axis=0),
            "total": (weights * x).sum(axis=0),
            "products": np.einsum("ska,sb->kab", weights * x, x[:, 0]),
        }

    def update(self, statistics):
        means = statistics["total"] / statistics["count"]
        products = statistics["products"] / statistics["count"][..., np.newaxis]
        return {"means": means, "covariances": products - np.einsum("ka,kb->kab", means, means)}

    def sample(self, states, rng):
        factors = np.linalg.cholesky(self.covariances_)[states]
        noise = rng.normal(size=(len(states), self.n_columns_))
        return self.means_[states] + np.einsum("sab,sb->sa", factors, noise)
