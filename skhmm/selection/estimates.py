"""Divergence and entropy of plain samples, by kernel density."""

import warnings

import numpy as np
from scipy.ndimage import gaussian_filter1d

from .._typing import Array, Data
from .columns import encode_columns, read_samples
from .histograms import build_histograms, silverman_bandwidth
from .permutations import PermutationTest

_BINS_PER_BANDWIDTH = 4
_MAX_HALVINGS = 6
_HEADROOM = 8  # divided by this, even the largest floats have finite differences


def kl_divergence(sample_a: Data, sample_b: Data) -> float:
    """Estimate the Kullback-Leibler divergence KL(a || b) from a sample of each distribution.

    This is the score of :class:`KLPermutationSelector` with ``divergence="forward"``. It is
    always finite, and too low where much of ``sample_a`` lies beyond all of ``sample_b``. For
    two vectors of probabilities, use :func:`scipy.stats.entropy` instead.

    Parameters
    ----------
    sample_a, sample_b : array-like of shape (n_values,)
        Observed numbers or strings; the lengths may differ. Missing values are left out.

    Returns
    -------
    float
        The divergence, in nats.

    Examples
    --------
    Normal distributions one standard deviation apart diverge by 0.5.

    >>> import numpy as np
    >>> from skhmm import kl_divergence
    >>> rng = np.random.default_rng(0)
    >>> round(kl_divergence(rng.normal(0, 1, 20_000), rng.normal(1, 1, 20_000)), 1)
    0.5
    """
    histograms = build_histograms(read_samples(sample_a=sample_a, sample_b=sample_b))
    if _is_distribution(sample_a) and _is_distribution(sample_b):
        warnings.warn(
            "Both samples sum to 1, but are read as observations. For probability vectors, use "
            "scipy.stats.entropy(p, q).",
            UserWarning,
            stacklevel=2,
        )
    test = PermutationTest(histograms, np.arange(2, dtype=np.int16), "forward")
    return float(test.divergences.item())


def _is_distribution(sample: Data) -> bool:
    values = np.asarray(sample)
    return values.dtype.kind == "f" and values.min() >= 0 and abs(values.sum() - 1) < 1e-6


def differential_entropy(sample: Data) -> float:
    """Estimate the differential entropy of a continuous distribution from a sample of it.

    The estimate is the mean of ``-log f(x)`` over the sample, where ``f`` is the kernel density
    of the other values. For a vector of probabilities, use :func:`scipy.stats.entropy` instead.

    Parameters
    ----------
    sample : array-like of shape (n_values,)
        Observed numbers. Missing values are left out.

    Returns
    -------
    float
        The entropy, in nats; ``-inf`` if all the values are equal.

    Examples
    --------
    The standard normal distribution has an entropy of 1.419.

    >>> import numpy as np
    >>> from skhmm import differential_entropy
    >>> round(differential_entropy(np.random.default_rng(0).normal(size=20_000)), 1)
    1.4
    """
    (values,), (is_text,) = encode_columns(np.asarray(read_samples(sample=sample).values))
    if is_text:
        raise ValueError(
            "sample holds text, which has no differential entropy. Pass the count of each "
            "distinct value to scipy.stats.entropy."
        )
    values = values[~np.isnan(values)] / _HEADROOM
    if values.min() == values.max():
        return -np.inf
    # Under arcsinh the tails are light, so one bandwidth suits them and the centre alike.
    with np.errstate(over="ignore"):
        spread = robust_spread(values)
        tamed = np.arcsinh(np.clip((values - np.median(values)) / spread, -1e300, 1e300))
    log_stretch = np.log(spread) + np.log(_HEADROOM / 2) + np.logaddexp(tamed, -tamed).mean()
    # Narrower kernels resolve edges and separate modes, but must not resolve rounding.
    bandwidths = silverman_bandwidth(len(values)) / 2.0 ** np.arange(_MAX_HALVINGS + 1)
    bandwidths = np.unique(np.maximum(bandwidths, _resolution(tamed)))
    return float(min(_held_out_entropy(tamed, h) for h in bandwidths) + log_stretch)


def robust_spread(values: Array) -> float:
    """Return a spread that is the standard deviation of normal data, and ignores outliers."""
    deviations = np.abs(values - np.median(values))
    return float(1.4826 * np.median(deviations[deviations > 0])) if deviations.any() else 1.0


def _resolution(values: Array) -> float:
    """Return the typical gap from a value to the nearest different one."""
    levels, counts = np.unique(values, return_counts=True)
    gaps = np.diff(levels, prepend=-np.inf, append=np.inf)
    return float(np.median(np.repeat(np.minimum(gaps[:-1], gaps[1:]), counts)))


def _held_out_entropy(values: Array, bandwidth: float) -> float:
    """Return the mean of ``-log f(x)``, each ``x`` left out of its own density ``f``."""
    width = bandwidth / _BINS_PER_BANDWIDTH
    bins = np.rint((values - values.min()) / width).astype(int)
    counts = np.bincount(bins).astype(float)
    smoothed = gaussian_filter1d(counts, _BINS_PER_BANDWIDTH, mode="constant")
    own_share = gaussian_filter1d(np.ones(1), _BINS_PER_BANDWIDTH, mode="constant")
    # The value left out is spread over the whole range, which keeps a lone one's density positive.
    others = np.maximum(smoothed[bins] - own_share, 0.0) + 1 / len(counts)
    return float(-np.log(others / (len(values) * width)).mean())
