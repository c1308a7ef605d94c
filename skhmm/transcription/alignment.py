"""Recordings against their own transcripts: forced alignment and embedded Baum-Welch."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

import numpy as np

from .._typing import Array, Arrays
from ..inference import queries
from ..inference.runner import Runner, Scorer
from ..sequences.batch import Batch
from ..sequences.packed import concatenated_ranges, offsets_of
from .networks import Lexicon, fewest_steps, transcript_chain

MOST_CELLS = 50_000_000
_CELLS_AT_ONCE = 2**21
_CLEAR_LEAD = 1.0  # nats; on planted words, it misplaced fewer boundaries than 2.5 or no trimming


class Segments(NamedTuple):
    """Stretches of a batch's steps, in order, each of one word or of the pause."""

    starts: Array
    lengths: Array
    models: Array

    def where(self, is_kept: Array) -> "Segments":
        return Segments(*(field[is_kept] for field in self))

    def owners(self, batch: Batch) -> Array:
        """The recording that each belongs to."""
        return np.searchsorted(batch.offsets, self.starts, "right") - 1


def given_scorer(columns: Array) -> Scorer:
    """Score each state by a column of the batch, which holds log-likelihoods."""

    def copy(observed: Sequence[Array], out: Array) -> None:
        np.take(observed[0], columns, axis=1, out=out, mode="clip")
        np.copyto(out, 0.0, where=out != out)

    return Scorer(len(columns), copy)


class _Trellis:
    """A cell for each step and each state of its own transcript, for some recordings.

    A word is scored only where it was said, so the cost doesn't grow with the vocabulary. The
    ``chosen`` recordings' cells lie end to end. ``spellings`` is for all the batch's recordings.
    """

    def __init__(
        self, lexicon: Lexicon, batch: Batch, chosen: Array, spellings: list[Array]
    ) -> None:
        self.lexicon, self.batch, self.chosen, self.spellings = lexicon, batch, chosen, spellings
        self.sizes, self.lengths = lexicon.sizes, batch.lengths[chosen]
        mine = [spellings[number] for number in chosen]
        self.models, counts = np.concatenate(mine), list(map(len, mine))
        # Each item of ``models`` takes some columns of its owner's cells, from ``columns`` on.
        self.owners = np.repeat(np.arange(len(chosen)), counts)
        columns = offsets_of(self.sizes[self.models])
        self.widths = np.diff(columns[offsets_of(counts)])
        self.columns = columns[:-1] - offsets_of(self.widths)[self.owners]
        self.bounds = offsets_of(self.lengths * self.widths)
        self.cells = np.empty(self.bounds[-1])
        for model, steps, cells in self.by_model():
            encoded = [part[steps] for part in batch.values]
            self.cells[cells] = lexicon.models[model].emission._log_likelihoods(encoded)

    def by_model(self) -> Iterator[tuple[int, Array, Array]]:
        """Yield each model, the steps that it may emit, and its ``(steps, states)`` cells."""
        for model in np.unique(self.models).tolist():
            said = np.flatnonzero(self.models == model)
            lengths = self.lengths[self.owners[said]]
            owners = self.owners[said].repeat(lengths)
            times = concatenated_ranges(0 * lengths, lengths)
            firsts = self.bounds[owners] + times * self.widths[owners]
            firsts += self.columns[said].repeat(lengths)
            steps = self.batch.offsets[self.chosen[owners]] + times
            yield model, steps, firsts[:, np.newaxis] + np.arange(self.sizes[model])

    def runners(self, n_jobs: int | None) -> Iterator[tuple[Array, Array, Runner]]:
        """Yield recordings that share a chain, their ``(steps, states)`` cells and their runner."""
        lexicon, first = self.lexicon, 0
        for _, run in groupby(self.chosen, lambda i: _chain_key(lexicon, self.spellings[i])):
            chosen = np.fromiter(run, int)
            stop, chain = first + len(chosen), transcript_chain(lexicon, self.spellings[chosen[0]])
            cells = self.cells[self.bounds[first] : self.bounds[stop]].reshape(-1, chain.n_states)
            batch, first = Batch((cells,), offsets_of(self.lengths[first:stop])), stop
            scorer = given_scorer(np.arange(chain.n_states))
            yield chosen, cells, Runner(chain, scorer, batch, n_jobs)


def _chain_key(lexicon: Lexicon, spelling: Array) -> list[bytes]:
    """Recordings of different words share a chain if those words have the same transitions."""
    return [lexicon.models[model].transitions.transmat.tobytes() for model in spelling]


@dataclass
class Transcribed:
    """Encoded recordings, with the numbers of the words in each."""

    batch: Batch
    transcripts: list[Array]
    n_jobs: int | None = None

    @cached_property
    def n_words(self) -> Array:
        """The length of each transcript."""
        return np.array(list(map(len, self.transcripts)))

    @property
    def is_isolated(self) -> bool:
        """Whether the recordings are mostly of single words."""
        return bool(self.n_words[self.n_words > 0].mean() < 1.5)

    def add_up(self, per_word: Array) -> Array:
        """Sum a value for each word of the vocabulary over each transcript."""
        return np.array([per_word[words].sum() for words in self.transcripts])

    def take(self, chosen: Array) -> "Transcribed":
        transcripts = [self.transcripts[number] for number in chosen]
        return Transcribed(self.batch.take(chosen), transcripts, self.n_jobs)

    def check_room(self, shapes: list[Array]) -> None:
        """Refuse a recording that is too short for words with these moves, or too long to align."""
        lengths, needed = self.batch.lengths, self.add_up(fewest_steps(shapes))
        if (short := np.flatnonzero(lengths < needed)).size:
            first, others = short[0], f" So are {len(short) - 1} more." * (len(short) > 1)
            raise ValueError(
                f"Recording {self.batch.number(first)} is too short for its transcript: it has "
                f"{lengths[first]} steps, and its {self.n_words[first]} word(s) need at least "
                f"{needed[first]}.{others} Correct or drop it, or give the estimator fewer states."
            )
        n_cells = lengths * (self.add_up(np.array(list(map(len, shapes)))) + self.n_words + 1)
        if n_cells.max() > MOST_CELLS:
            raise ValueError(
                f"Recording {self.batch.number(n_cells.argmax())} is too long to align: its steps "
                f"times its words' states are {n_cells.max():,}, over the limit of "
                f"{MOST_CELLS:,}. Cut it, and its transcript, into sentences."
            )

    def _trellises(self, lexicon: Lexicon) -> Iterator[_Trellis]:
        spellings, sizes = list(map(lexicon.spell, self.transcripts)), lexicon.sizes
        n_cells = self.batch.lengths * [sizes[spelling].sum() for spelling in spellings]
        order = np.array(
            sorted(np.flatnonzero(n_cells), key=lambda i: _chain_key(lexicon, spellings[i])), int
        )
        chunks = n_cells[order].cumsum() // _CELLS_AT_ONCE
        for chosen in np.split(order, np.flatnonzero(np.diff(chunks)) + 1) if len(order) else ():
            yield _Trellis(lexicon, self.batch, chosen, spellings)

    def _check_possible(self, results: list[Array], chosen: Array) -> list[Array]:
        if results[0].min() == -np.inf:
            raise ValueError(
                f"Recording {self.batch.number(chosen[results[0].argmin()])} is impossible under "
                "the models of its words. Check its transcript, or fit with priors above 0."
            )
        return results

    def expect(self, lexicon: Lexicon) -> tuple[float, list[Arrays]]:
        """Run an E-step: return the log-likelihood, and each model's emission statistics."""
        total, batch = 0.0, self.batch
        sums = [model.emission._zero_statistics() for model in lexicon.models]
        weights = batch.weights.repeat(batch.lengths)[:, np.newaxis]
        for trellis in self._trellises(lexicon):
            for chosen, cells, runner in trellis.runners(self.n_jobs):
                totals, posteriors = self._check_possible(queries.smoothed(runner), chosen)
                total += float(totals @ batch.weights[chosen])
                cells[:] = posteriors
            for model, steps, places in trellis.by_model():
                posteriors = trellis.cells[places]
                kept = posteriors.any(axis=1)
                steps, posteriors = steps[kept], posteriors[kept]
                emission, encoded = lexicon.models[model].emission, [x[steps] for x in batch.values]
                more = emission._sum_steps(encoded, posteriors * weights[steps])
                sums[model] = queries.sum_statistics([sums[model], more])
        return total, sums

    def align(self, lexicon: Lexicon) -> Segments:
        """Cut each recording where its best path goes from one model to the next."""
        found = [np.zeros((3, 0), int)]
        for trellis in self._trellises(lexicon):
            for chosen, _, runner in trellis.runners(self.n_jobs):
                paths = self._check_possible(queries.best_paths(runner), chosen)[1]
                spellings = np.array([trellis.spellings[number] for number in chosen])
                places = np.searchsorted(trellis.sizes[spellings[0]].cumsum(), paths, "right")
                offsets = runner.batch.offsets
                cuts = np.union1d(np.flatnonzero(np.diff(places)) + 1, offsets)
                starts, owners = cuts[:-1], np.searchsorted(offsets, cuts[:-1], "right") - 1
                models = spellings[owners, places[starts]]
                starts = starts - offsets[owners] + self.batch.offsets[chosen[owners]]
                found.append(np.array([starts, np.diff(cuts), models]))
        table = np.hstack(found)
        return Segments(*table[:, table[0].argsort()])

    def trim(self, segments: Segments, lexicon: Lexicon, shortest: Array) -> Segments:
        """Take off each word's outer steps while the pause explains them about as well.

        Or the word might keep a state of silence, and then could not follow another at once.
        """
        if not lexicon.pause_prob:
            return segments
        values, starts, lengths = self.batch.values, segments.starts.copy(), segments.lengths.copy()
        pause = lexicon.models[-1].emission._log_likelihoods(values)[:, 0]
        for word, model in enumerate(lexicon.models[:-1]):
            mine = np.flatnonzero(segments.models == word)
            steps = concatenated_ranges(starts[mine], lengths[mine])
            own = model.emission._log_likelihoods([x[steps] for x in values]).max(axis=1)
            is_own, firsts = own > pause[steps] + _CLEAR_LEAD, offsets_of(lengths[mine])[:-1]
            low = np.minimum.reduceat(np.where(is_own, steps, len(pause)), firsts)
            high = np.maximum.reduceat(np.where(is_own, steps + 1, 0), firsts)
            is_long = high - low >= np.maximum(shortest[word], lengths[mine] / 4)
            starts[mine[is_long]], lengths[mine[is_long]] = low[is_long], (high - low)[is_long]
        return Segments(starts, lengths, segments.models)
