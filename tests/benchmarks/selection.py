"""Time the feature selector beside SciPy, and on wide and tall tables."""

import multiprocessing
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from scipy import stats
from sklearn.datasets import load_breast_cancer

from skhmm.selection import KLPermutationSelector

N_PERMUTATIONS = 10_000
LARGE_CASES = [
    (200, 20_000, {}),
    (200, 20_000, {"fdr": 0.05}),
    (10_000, 10, {}),
    (100_000, 10, {}),
]


def time_fit(X, y, **options):
    selector = KLPermutationSelector(n_permutations=N_PERMUTATIONS, random_state=0, **options)
    start = time.perf_counter()
    selector.fit(X, y)
    return time.perf_counter() - start


def time_scipy(X, y, n_features=3, n_permutations=200):
    """Time a few features and shuffles on a grid of 128 points, and scale up to all of them."""
    start = time.perf_counter()
    for column in X.T[:n_features]:
        grid = np.linspace(column.min(), column.max(), 128)

        def divergence(a, b, grid=grid):
            p, q = (stats.gaussian_kde(group)(grid) + 1e-12 for group in (a, b))
            return np.sum((p - q) * np.log(p / q)) * (grid[1] - grid[0]) / 2

        groups = column[y == 0], column[y == 1]
        stats.permutation_test(
            groups, divergence, n_resamples=n_permutations, alternative="greater", vectorized=False
        )
    scale = X.shape[1] / n_features * N_PERMUTATIONS / n_permutations
    return (time.perf_counter() - start) * scale


def run_large_case(n_rows, n_features, options):
    """Return our seconds, the process's peak megabytes, and SciPy's seconds."""
    X = np.random.default_rng(0).normal(size=(n_rows, n_features))
    y = np.arange(n_rows) % 2
    X[y == 1, : min(30, n_features // 2)] += 1
    time_fit(X[:20, :10], y[:20])  # loads the compiled kernels
    seconds = time_fit(X, y, **options)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    megabytes = peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
    return seconds, megabytes, time_scipy(X, y, 1, max(10, 100_000 // n_rows))


def main():
    print(f"KLPermutationSelector, {N_PERMUTATIONS:,} permutations, one core")
    X, y = load_breast_cancer(return_X_y=True)
    ours = min(time_fit(X, y) for _ in range(5))
    theirs = min(time_scipy(X, y) for _ in range(2))
    print(f"  breast cancer: {ours:.3f} s; SciPy {theirs:.0f} s (scaled); {theirs / ours:,.0f}x")
    # A process for each case, so that the peak is its own. A fork server starts small.
    context = multiprocessing.get_context("forkserver")
    for n_rows, n_features, options in LARGE_CASES:
        with ProcessPoolExecutor(1, context) as pool:
            ours, peak, theirs = pool.submit(run_large_case, n_rows, n_features, options).result()
        name = f"{n_rows:,} x {n_features:,}" + "".join(f", {k}={v}" for k, v in options.items())
        print(f"  {name}: {ours:.2f} s, peak {peak:.0f} MB; {theirs / ours:,.0f}x SciPy (scaled)")


if __name__ == "__main__":
    main()
