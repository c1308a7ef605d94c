"""The forward-backward recursion for sixteen small models at once, one in each lane.

A short series fills one lane of the main engine, and leaves the others idle. Here they serve
further models. This only ranks candidates, which the main engine then trains, so it can do without
the guard against underflow: every move is possible, and likelihoods have a floor.
"""

from .._jit import lean_kernel
from .._simd import exp, fma, load, log, maximum, splat, store, where
from .._typing import Array

_LEAST_LOG = -100.0  # relative to the step's likeliest state
_IMPOSSIBLE = -1e100
_LEAST_KEPT = 0.3  # of a weight that is extrapolated, so that it stays positive


@lean_kernel
def smooth_ensemble(
    scores: Array,
    follows: Array,
    weights: Array,
    chains: Array,
    predicted: Array,
    counts: Array,
    totals: Array,
) -> None:
    """Turn log-likelihoods into weighted posteriors, and find each model's counts and total.

    ``scores`` and the working array ``predicted`` are ``(steps, K, models)``. A step that follows
    no other starts a sequence. ``chains`` is ``(K + 1, K, models)``: the rows of the transition
    matrices, then the start. ``counts`` is shaped alike, and ``totals`` is ``(1, models)``.
    """
    n_steps, n_states = len(follows), scores.shape[1]
    log_likelihood = splat(0.0)
    for t in range(n_steps):
        shift, total = splat(_IMPOSSIBLE), splat(0.0)
        for j in range(n_states):
            shift = where(load(scores, (t, j)) > shift, load(scores, (t, j)), shift)
        for j in range(n_states):
            prior = splat(0.0) if follows[t] else load(chains, (n_states, j))
            for i in range(n_states if follows[t] else 0):
                prior = fma(load(scores, (t - 1, i)), load(chains, (i, j)), prior)
            relative = load(scores, (t, j)) - shift
            joint = prior * exp(where(relative > _LEAST_LOG, relative, _LEAST_LOG))
            store(predicted, (t, j), prior)
            store(scores, (t, j), joint)
            total += joint
        scale = 1.0 / total
        for j in range(n_states):
            store(scores, (t, j), load(scores, (t, j)) * scale)
        log_likelihood += (log(total) + shift) * weights[t]
    store(totals, 0, log_likelihood)

    # As in scaled_backward, the ratio of posterior to predicted takes the place of predicted.
    for t in range(n_steps - 1, -1, -1):
        is_last = t + 1 == n_steps or not follows[t + 1]
        for i in range(n_states):
            filtered = load(scores, (t, i))
            posterior = filtered * weights[t] if is_last else splat(0.0)
            for j in range(0 if is_last else n_states):
                move = filtered * load(chains, (i, j)) * load(predicted, (t + 1, j))
                store(counts, (i, j), load(counts, (i, j)) + move)
                posterior += move
            store(scores, (t, i), posterior)
            store(predicted, (t, i), posterior / load(predicted, (t, i)))
            if not follows[t]:
                store(counts, (n_states, i), load(counts, (n_states, i)) + posterior)


@lean_kernel
def extrapolate(weights: Array, previous: Array, momenta: Array) -> None:
    """Carry ``(n, K, models)`` weights on by a share of their last change, and remember them."""
    for i in range(weights.shape[0]):
        for k in range(weights.shape[1]):
            weight = load(weights, (i, k))
            ahead = fma(weight - load(previous, (i, k)), load(momenta, 0), weight)
            store(previous, (i, k), weight)
            store(weights, (i, k), maximum(ahead, weight * _LEAST_KEPT))
