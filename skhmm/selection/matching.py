"""Cut a sequence down to what it shares with another class, for shuffles that move it there.

A class of short or gappy sequences has a noisy density. A shuffle that handed it long, complete
ones would make that noise look like a difference. So a sequence that changes class is matched
with the one there that has the same rank by length, and keeps only the steps that both have.
Such sequences are exchangeable, and each shuffle is compared with the true labels on those same
steps. A sequence that stays in its class stays whole.
"""

import numpy as np

from .._typing import Array
from ..sequences.packed import offsets_of

ALIKE = 0.1
"""Two classes have gaps alike if the spacings of their values differ by less than this share."""


def match_sequences(
    is_seen: Array, is_present: Array, owners: Array, labels: Array, seed: int
) -> tuple[Array, Array]:
    """Return the steps that each sequence keeps under each label, and what they weigh.

    ``is_seen`` is ``(channels, steps)``, and ``owners`` is each step's sequence. ``is_present``,
    ``(channels, sequences)``, marks those that are shuffled, which may have no value. The mask is
    ``(classes, channels, steps)``. The weights, ``(channels, sequences, classes, 2)``, make the
    kept values count as much as the match does, and as much as the whole sequence does.
    """
    n_channels, n_classes = len(is_seen), int(labels.max()) + 1
    channels, steps = np.nonzero(is_seen)
    # A track is the observed values of one channel in one sequence.
    channel, sequence = np.nonzero(is_present)
    tracks = np.cumsum(is_present)[channels * len(labels) + owners[steps]] - 1
    lengths = np.bincount(tracks, minlength=len(channel))
    places = np.arange(len(steps)) - offsets_of(lengths)[tracks]
    is_first, is_last = places == 0, places == lengths[tracks] - 1
    first_steps, spans = np.zeros((2, len(lengths)), dtype=int)
    first_steps[lengths > 0] = steps[is_first]
    times = steps - first_steps[tracks]
    spans[lengths > 0] = times[is_last] + 1
    # A group is the tracks of one channel in one class.
    group, n_groups = channel * n_classes + labels[sequence], n_channels * n_classes
    sizes = np.bincount(group, minlength=n_groups)
    order, starts = np.lexsort((lengths, group)), offsets_of(sizes)
    quantiles = (np.argsort(order) - starts[group] + 0.5) / sizes[group]
    spacings = _spacings(np.diff(steps, prepend=0)[~is_first], group[tracks[~is_first]], n_groups)
    # The channels share their random numbers, so that their order doesn't matter.
    draws = np.random.default_rng(seed).random(len(labels))[sequence]

    is_kept = np.zeros((n_classes, *is_seen.shape), dtype=bool)
    weights = np.zeros((n_channels, len(labels), n_classes, 2))
    for label in range(n_classes):
        other = channel * n_classes + label
        other = np.where(sizes[other] > 0, other, group)  # no shuffle fills an empty group
        match = order[starts[other] + (quantiles * sizes[other]).astype(int)]
        # Gaps that are alike in both classes are closed up, or few steps would be left in common.
        is_alike = np.abs(np.log(spacings[other] / spacings[group])).max(axis=1) < ALIKE
        own, theirs = np.where(is_alike, [lengths, lengths[match]], [spans, spans[match]])
        in_match = np.where(is_alike[tracks], places, times) - _offsets(own, theirs, draws)[tracks]
        keep = (in_match >= 0) & (in_match < theirs[tracks])
        keep &= is_alike[tracks] | is_seen[channels, first_steps[match][tracks] + in_match * keep]
        is_kept[label, is_seen] = keep
        n_kept = np.maximum(np.bincount(tracks, keep, len(lengths)), 1)
        weights[channel, sequence, label] = np.transpose([lengths[match], lengths] / n_kept)
    return is_kept, weights


def _spacings(gaps: Array, groups: Array, n_groups: int) -> Array:
    """Return two means of the steps from one value to the next, ``(groups, 2)``.

    The arithmetic mean tells how much is missing, and the harmonic one whether in bursts.
    """
    n, total, inverse = (1 + np.bincount(groups, w, n_groups) for w in (None, gaps, 1 / gaps))
    return np.column_stack([total / n, n / inverse])


def _offsets(own: Array, theirs: Array, draws: Array) -> Array:
    """Return where the match starts within each track; negative if the match is the longer.

    The shorter one lies on one of the fewest evenly spaced windows that cover the longer.
    """
    n_windows = np.ceil(np.maximum(own, theirs) / np.minimum(own, theirs).clip(1))
    share = np.floor(draws * n_windows) / np.maximum(n_windows - 1, 1)
    offsets: Array = np.rint(share * (own - theirs)).astype(int)
    return offsets
