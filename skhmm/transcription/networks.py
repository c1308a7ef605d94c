"""Word models, joined into the chain of one transcript or of every string of words."""

from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import shortest_path

from .._typing import Array
from ..inference.chain import Chain, chain_from_arcs
from ..sequences.packed import concatenated_ranges, offsets_of
from ..training.model import Model
from ..transitions.matrix import Transitions


class Lexicon(NamedTuple):
    """A model for each word and then, if ``pause_prob`` is above 0, one for the pause.

    Each is entered at its first state, never moves back, and is left from its last state.
    """

    models: list[Model]
    pause_prob: float = 0.0
    """The probability of a pause at each boundary: before, between and after the words."""

    @property
    def n_words(self) -> int:
        return len(self.models) - (self.pause_prob > 0)

    @property
    def sizes(self) -> Array:
        return np.array([model.transitions.n_states for model in self.models])

    def spell(self, transcript: Array) -> Array:
        """List the models that a recording of these words may pass through."""
        if not self.pause_prob:
            return transcript
        return np.insert(transcript, np.arange(len(transcript) + 1), self.n_words)


def fewest_steps(shapes: list[Array]) -> Array:
    """The length of the shortest path through each word with these moves; 0 if it has none."""
    distinct = {moves.tobytes(): moves for moves in shapes}
    found = {key: shortest_path(moves, indices=0)[-1] + 1 for key, moves in distinct.items()}
    return np.nan_to_num([found[moves.tobytes()] for moves in shapes], posinf=0).astype(int)


def _join(parts: list[Transitions], start: Array, links: tuple[Array, ...], end: Array) -> Chain:
    """Number the parts' states in turn. ``links`` are arcs from part to part, with weights."""
    offsets = offsets_of([part.n_states for part in parts])
    firsts, lasts = offsets[:-1], offsets[1:] - 1
    leaving = np.array([1 - part.transmat[-1, -1] for part in parts])
    sources, targets, weights = links
    arcs = [(lasts[sources], firsts[targets], leaving[sources] * weights)]
    for first, part in zip(firsts, parts, strict=True):
        rows, columns = part.transmat.nonzero()
        arcs.append((first + rows, first + columns, part.transmat[rows, columns]))
    starts, ends = np.zeros((2, offsets[-1]))
    starts[firsts], ends[lasts] = start, leaving * end
    sources, targets, weights = map(np.concatenate, zip(*arcs, strict=True))
    return chain_from_arcs(starts, sources, targets, weights, ends)


def transcript_chain(lexicon: Lexicon, spelling: Array) -> Chain:
    """Pass through the models in order. Each pause may be left out."""
    n, p = len(spelling), lexicon.pause_prob
    start, end, places = np.zeros(n), np.zeros(n), np.arange(n)
    start[0] = end[-1] = 1.0
    sources, targets, weights = places[:-1], places[1:], np.ones(n - 1)
    if p and n > 1:
        start[:2], end[-2], weights[1::2] = (p, 1 - p), 1 - p, p
        words = places[1::2]
        sources, targets = np.r_[sources, words[:-1]], np.r_[targets, words[1:]]
        weights = np.r_[weights, np.full(len(words) - 1, 1 - p)]
    parts = [lexicon.models[model].transitions for model in spelling]
    return _join(parts, start, (sources, targets, weights), end)


class WordLoop:
    """Every string of words, as one chain.

    Each word is followed by its own copy of the pause, so that the grammar still knows the last
    word when the pause is over. A word of one state has two copies, which take turns when it
    is repeated; or saying it again could not be told from staying in it.
    """

    def __init__(self, lexicon: Lexicon) -> None:
        n_words, sizes, p = lexicon.n_words, lexicon.sizes, lexicon.pause_prob
        words = np.r_[np.arange(n_words), np.flatnonzero(sizes[:n_words] == 1)]
        contexts = np.r_[words, np.arange(n_words + 1 if p else 0)]  # n_words stands for the start
        is_word = np.arange(len(contexts)) < len(words)
        models = np.where(is_word, contexts, n_words)

        onward = np.where(is_word, 1 - p, 1.0)
        sources, targets = np.indices((len(contexts), len(words))).reshape(2, -1)
        weights = onward[sources] * ((sources != targets) | (sizes[words[targets]] > 1))
        if p:
            sources = np.r_[sources, np.arange(len(words))]
            targets = np.r_[targets, len(words) + words]
            weights = np.r_[weights, np.full(len(words), p)]
        start = np.where(is_word, 1 - p, p * (contexts == n_words))
        parts = [lexicon.models[model].transitions for model in models]
        self._chain = _join(parts, start, (sources, targets, weights), onward)

        self.emitters = concatenated_ranges(offsets_of(sizes)[models], sizes[models])
        """Each state's place among the states of the lexicon's models."""
        self._contexts = contexts.repeat(sizes[models])
        self._begins = np.full(len(self.emitters), -1)
        """The word that begins at each state, if any."""
        self._begins[offsets_of(sizes[words])[:-1]] = words

    def chain(self, log_weights: Array) -> Chain:
        """Weigh each word by the one before: a row for each word, and a last row for the start.

        The weights may lie far below the smallest float, so the chain serves best paths alone.
        """
        chain, begins = self._chain, self._begins
        sources, targets = chain.arc_source, chain.arc_target
        is_entry = (begins[targets] >= 0) & (sources != targets)
        extra = np.where(is_entry, log_weights[self._contexts[sources], begins[targets]], 0.0)
        return chain._replace(
            log_start=chain.log_start + np.where(begins >= 0, log_weights[-1, begins], 0.0),
            arc_log_weight=chain.arc_log_weight + extra,
        )

    def read(self, paths: Array, offsets: Array) -> list[Array]:
        """Return the words along each of some packed paths."""
        is_new = np.diff(paths, prepend=-1) != 0
        is_new[offsets[offsets < len(paths)]] = True
        steps = np.flatnonzero(is_new & (self._begins[paths] >= 0))
        return np.split(self._begins[paths[steps]], np.searchsorted(steps, offsets[1:-1]))
