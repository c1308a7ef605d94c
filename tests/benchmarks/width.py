"""Every public call of every estimator, on a small and a large input.

The small input shows what a call costs before it does any work, and the large one what a step
costs. A single HMM's fit is five passes from one start; other estimators have their defaults.
"""

from functools import cached_property, partial

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.preprocessing import StandardScaler
from timing import best_time, once

import skhmm

SIZES = {"small": (12, 25), "large": (300, 100)}  # sequences, and their mean length
QUICK = {"n_states": 4, "n_init": 1, "max_iter": 5, "tol": 0, "random_state": 0}
ON_DATA = (
    *("score", "score_samples", "log_likelihood", "aic", "bic", "log_odds", "align", "predict"),
    *("decode", "predict_proba", "predict_log_proba", "filter_proba", "decision_function"),
    *("class_log_likelihood", "label_log_likelihood", "explain", "residuals", "standard_errors"),
    *("summary", "transform", "inverse_transform"),
)
ON_ONE_SEQUENCE = {"forward_backward": (), "n_best": (3,), "sample_paths": (3,)}
ON_NOTHING = ("stationary_distribution", "transition_matrix", "stream")


class Inputs:
    """Ragged sequences of three classes, which pass through four regimes, in every form."""

    def __init__(self, n_sequences, length):
        rng, self.shape = np.random.default_rng(0), (n_sequences, length)
        self.lengths = rng.integers(length // 2, 3 * length // 2 + 1, n_sequences)
        self.y, self.n_steps = np.arange(n_sequences) % 3, int(self.lengths.sum())
        self.states = np.cumsum(rng.random(self.n_steps) < 0.1) % 4
        level = self.states + 0.3 * self.y.repeat(self.lengths)
        self.columns = {
            "numbers": rng.normal(level[:, np.newaxis] * [2, -1, 0.5]),
            "symbols": rng.binomial(19, (1 + level) / 6),
            "counts": rng.poisson(1 + 3 * level),
            "vectors": rng.poisson(1 + level[:, np.newaxis] * [0, 1, 2]),
            "flags": rng.binomial(1, (1 + level) / 6),
            "amounts": rng.gamma(2 + 3 * level),
            "shares": rng.beta(1 + 2 * level, 5),
            "angles": rng.vonmises(level, 4),
        }

    def __getitem__(self, name):
        return self.split(self.columns[name]) if name in self.columns else getattr(self, name)

    def split(self, steps):
        return np.split(steps, self.lengths.cumsum()[:-1])

    @cached_property
    def table(self):
        x, z, heat = self.columns["numbers"].T
        kind = np.array(list("abcde"))[self.columns["symbols"] // 4]
        columns = {"x": x, "z": z, "heat": heat, "n": self.columns["counts"], "kind": kind}
        return pd.DataFrame(columns | {"id": np.arange(len(self.y)).repeat(self.lengths)})

    @cached_property
    def frames(self):
        return [frame.drop(columns="id") for _, frame in self.table.groupby("id")]

    @cached_property
    def texts(self):
        return ["".join("ACDEFGHIKLMNPQRSTVWY"[code] for code in x) for x in self["symbols"]]

    @cached_property
    def words(self):
        return [[f"w{a}x{b}" for a, b in zip(*x, strict=True)] for x in self._pairs("counts")]

    def _pairs(self, name):
        return zip(self["symbols"], self[name], strict=True)

    @cached_property
    def tags(self):
        return self.split(self.states)

    @cached_property
    def transcripts(self):
        return [[f"w{state}" for *_, state in skhmm.find_segments(path)] for path in self.tags]

    @cached_property
    def rows(self):
        return self.columns["numbers"]


def cases():
    """Yield a name, an estimator, and the names of its X and y."""
    families, seeded = skhmm.emissions, {"random_state": 0}
    gaussian = partial(skhmm.GaussianHMMEstimator, **QUICK)
    yield "Multinomial HMM", skhmm.MultinomialHMMEstimator(**QUICK), "texts", None
    yield "Arc HMM", skhmm.ArcEmissionHMMEstimator(**QUICK), "texts", None
    yield "Gaussian HMM", gaussian(), "numbers", None
    yield "Gaussian HMM, full", gaussian(covariance_type="full"), "numbers", None
    yield "Gaussian HMM, end", gaussian(model_end=True), "numbers", None
    yield "Gaussian HMM, durations", gaussian(durations="poisson"), "numbers", None
    yield "Mixture HMM", skhmm.GaussianMixtureHMMEstimator(**QUICK), "numbers", None
    yield "Poisson HMM", skhmm.PoissonHMMEstimator(**QUICK), "counts", None
    for family, form in [
        (families.Bernoulli(), "flags"),
        (families.Multinomial(), "vectors"),
        (families.StudentT(), "numbers"),
        (families.NegativeBinomial(), "counts"),
        (families.Gamma(), "amounts"),
        (families.LogNormal(), "amounts"),
        (families.Beta(), "shares"),
        (families.VonMises(), "angles"),
        (families.ZeroInflated(families.Poisson()), "counts"),
        (families.ScipyFamily(stats.gumbel_r), "amounts"),
    ]:
        yield type(family).__name__, skhmm.HMMEstimator(emissions=family, **QUICK), form, None
    lagged = {"x": families.Gaussian(lags=2), "n": families.Poisson(covariates=["heat"])}
    yield "Mixed columns", skhmm.HMMEstimator(**QUICK), "frames", None
    yield "Regressions", skhmm.HMMEstimator(emissions=lagged, **QUICK), "frames", None
    yield "Covariates", skhmm.HMMEstimator(transition_covariates=["heat"], **QUICK), "frames", None
    yield "MarkovChain", skhmm.MarkovChain(2), "texts", None
    yield "Profile", skhmm.ProfileHMMEstimator(**seeded), "texts", None
    yield "Classifier, named", skhmm.HMMClassifier(gaussian()), "numbers", "y"
    for form in ("numbers", "texts"):
        yield f"Classifier, {form}", skhmm.HMMClassifier(**seeded), form, "y"
        yield f"Discriminative, {form}", skhmm.DiscriminativeHMMClassifier(**seeded), form, "y"
        yield f"FisherScores, {form}", skhmm.FisherScores(**seeded), form, None
        yield f"Detector, {form}", skhmm.HMMOutlierDetector(**seeded), form, None
        yield f"Clusterer, {form}", skhmm.HMMClusterer(3, **seeded), form, None
    for form in ("words", "numbers"):
        yield f"Tagger, {form}", skhmm.HMMTagger(), form, "tags"
        yield f"CRF, {form}", skhmm.DiscriminativeHMMTagger(), form, "tags"
    yield "Transcriber", skhmm.HMMTranscriber(**seeded), "numbers", "transcripts"
    yield "Field", skhmm.HiddenMarkovField(4, **seeded), "rows", None
    yield "Selector", skhmm.KLPermutationSelector(1, **seeded), "numbers", "y"
    yield "Deltas", skhmm.Deltas(), "numbers", None
    yield "PerStep", skhmm.PerStep(StandardScaler()), "numbers", None
    yield "VectorQuantizer", skhmm.VectorQuantizer(**seeded), "numbers", None


def calls_of(estimator, inputs, form, labels):
    """Yield each call's name, the call and its number of steps. The first is ``fit``."""
    X, y, n_steps = inputs[form], labels and inputs[labels], inputs.n_steps
    yield "fit", partial(estimator.fit, X, y), n_steps
    for name in filter(partial(hasattr, estimator), ON_DATA):
        given = estimator.transform(X) if name == "inverse_transform" else X
        takes_y = labels and name in ("score", "align", "label_log_likelihood")
        yield name, partial(getattr(estimator, name), given, *[y][: bool(takes_y)]), n_steps
    for name in filter(partial(hasattr, estimator), ON_ONE_SEQUENCE):
        yield name, partial(getattr(estimator, name), X[0], *ON_ONE_SEQUENCE[name]), len(X[0])
    for name in filter(partial(hasattr, estimator), ON_NOTHING):
        if getattr(estimator, "order", 1) == 1:
            yield name, getattr(estimator, name), None
    given = {"covariates": {"heat": 0.5}} if "heat" in repr(estimator) else {}
    if hasattr(estimator, "forecast"):
        yield "forecast", partial(estimator.forecast, X, 5, **given), n_steps
        yield "sample", partial(estimator.sample, *inputs.shape, **given), np.prod(inputs.shape)
        if not given:
            yield "hmm_divergence", partial(divergence, estimator, *inputs.shape), n_steps
    elif hasattr(estimator, "sample"):
        yield "sample", partial(estimator.sample, len(X)), n_steps
    if hasattr(estimator, "stream"):
        yield "stream.update", partial(estimator.stream().update, X[0]), len(X[0])
    if hasattr(estimator, "partial_fit"):
        yield "partial_fit", partial(estimator.partial_fit, X, y), n_steps


def divergence(model, n_sequences, n_steps):
    return skhmm.hmm_divergence(model, model, n_sequences=n_sequences, n_steps=n_steps)


def functions(inputs):
    rows, n_steps = inputs.rows, inputs.n_steps
    padded = np.full((len(inputs.y), inputs.lengths.max(), 3), np.nan)
    padded[np.arange(padded.shape[1]) < inputs.lengths[:, np.newaxis]] = rows
    for function, *arguments in [
        (skhmm.group_sequences, inputs.table, "id"),
        (skhmm.split_sequences, rows, inputs.lengths),
        (skhmm.unpad, padded),
        (skhmm.find_segments, inputs.states),
        (skhmm.kl_divergence, rows[:, 0], rows[:, 1]),
        (skhmm.differential_entropy, rows[:, 0]),
    ]:
        yield function.__name__, partial(function, *arguments), n_steps


def seconds(call):
    """A slow call runs once, as the small input has compiled its kernels by then."""
    first = once(call)[0]
    return first if first > 0.3 else best_time(call, budget=0.01, warm_up=False)


def report(name, small, large):
    small_times = [best_time(call, budget=0.01) for _, call, _ in small]
    for (method, call, n_steps), small_time in zip(large, small_times, strict=True):
        time = seconds(call)
        a_step = f"{1e9 * time / n_steps:12,.0f}" if n_steps else ""
        print(f"{name:24} {method:24} {1e6 * small_time:10,.0f} {1e6 * time:12,.0f}{a_step}")


def main():
    both = [Inputs(*shape) for shape in SIZES.values()]
    print("Steps:", " and ".join(f"{inputs.n_steps:,}" for inputs in both))
    print(f"{'':49} {'µs, small':>10} {'µs, large':>12}{'ns a step':>12}")
    for name, estimator, form, labels in cases():
        report(name, *(calls_of(estimator, inputs, form, labels) for inputs in both))
    report("", *map(functions, both))
