"""The profile HMM as an estimator."""

from collections import Counter
from collections.abc import Collection, Hashable
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._base import saveable
from .._checks import (
    ParameterError,
    check_integer,
    check_non_negative,
    check_option,
    check_running_options,
    check_size,
    make_generator,
    warn_user,
)
from .._typing import Array, Data, Seed
from ..emissions.arithmetic import log_of
from ..emissions.symbols import pooled_unknown_prob, read_alphabet
from ..models.base import SequenceModel
from ..models.diagnostics import Finding
from ..sequences.alphabet import (
    FIRST_SYMBOL,
    UNKNOWN,
    Encoder,
    check_one_channel,
    find_symbols,
    symbol_array,
)
from ..sequences.batch import Batch
from ..sequences.packed import Sequences, as_batch
from ..sequences.reading import Reading
from ..sequences.steps import plain_values
from ..training.corpus import Corpus
from . import a2m
from .alignment import decode, diversity_weights
from .alphabets import LETTERS, Codebook, detect, named
from .columns import fullest, occupancy, renumber
from .estimates import Prior
from .parameters import MOST_COLUMNS, UNMATCHED, Profile, draw
from .passes import Passes
from .training import Trainer

MOST_SYMBOLS = 2_000
MOST_RESIDUES = 10_000_000
_SHORTEST_SEQUENCE = 8  # characters
_USUAL_RESIDUES = 500  # how much the usual composition counts in the background


@saveable
class ProfileHMMEstimator(SequenceModel):
    """A profile HMM: the model of a family of DNA, RNA, protein or other sequences.

    Each column of the family's alignment has a match, an insert and a delete state. A sequence
    may enter and leave at any column, and have flanks of any length. See :doc:`/profiles`.

    Parameters
    ----------
    n_columns : int or "auto", default="auto"
        The number of match states, at most 10,000. "auto" learns it.
    alphabet : {"auto", "dna", "rna", "protein"}, str or list of hashables, default="auto"
        A named alphabet, with its ambiguous letters, or else the symbols themselves. "auto"
        recognises the named ones, and otherwise takes the symbols that ``fit`` sees.
    n_init : int, default=3
        How many sequences to try as the seed of the profile.
    max_iter : int, default=8
        The most passes of EM in each of four rounds. The columns are revised between rounds.
    tol : float, default=1e-4
        A round ends when a pass changes the log-likelihood by less than this for each residue.
    n_jobs : int, default=None
        The number of threads; -1 means all cores.
    random_state : int, RandomState or Generator, default=None
        Chooses the candidates for the seeds, and is the default seed for sampling.
    verbose : int, default=0
        1 shows a progress bar.

    Attributes
    ----------
    alphabet_ : {"dna", "rna", "protein", "other"}
        The kind of alphabet.
    symbols_ : ndarray of shape (n_symbols,)
        Its symbols, without the ambiguous letters.
    unknown_prob_ : float
        The probability of any other symbol. It is 0, and such a symbol is an error, unless the
        symbols were taken from the data.
    n_columns_ : int
        The number of columns.
    consensus_ : str or list
        The likeliest symbol of each column.
    emissionprob_ : ndarray of shape (n_columns, n_symbols)
        What each match state emits.
    background_ : ndarray of shape (n_symbols,)
        What the insert states and the flanks emit: the composition of the training data.
    entry_proba_ : ndarray of shape (n_columns,)
        The probability that each match state is a path's first.
    exit_proba_ : ndarray of shape (n_columns,)
        The probability that a path in each match state leaves for the right flank.
    transition_proba_ : ndarray of shape (n_columns - 1, 3, 3)
        For a path that stays, the moves from a column's match, insert and delete state to the
        next match, the same column's insert, and the next delete state.
    flank_proba_ : ndarray of shape (2, 7)
        For the left and the right flank, the weights of geometric lengths with means of 0, 2,
        20 and so on up to 200,000.
    n_iter_ : int
        The passes of EM behind the profile, over all its rounds.
    n_parameters_ : int
        The free parameters that ``aic`` and ``bic`` count.
    n_steps_seen_ : float
        The weighted number of training residues.

    Examples
    --------
    >>> from skhmm import ProfileHMMEstimator
    >>> family = ["MKVLAWGHDE", "MKILAWGHDE", "MKVLWGHDE", "MRVLAWGHDD", "MKVLAYGHDE"]
    >>> profile = ProfileHMMEstimator(random_state=0).fit(family)
    >>> profile.align(["MKVLWGHDE", "GSMKVLAWPPGHDE"]).tolist()
    ['MKVL-WGHDE', 'gsMKVLAWppGHDE']
    """

    _rows: ClassVar[Reading] = "symbols"
    emissionprob_: Array

    def __init__(
        self,
        n_columns: int | str = "auto",
        *,
        alphabet: str | Collection[Hashable] = "auto",
        n_init: int = 3,
        max_iter: int = 8,
        tol: float = 1e-4,
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self.n_columns = n_columns
        self.alphabet = alphabet
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @classmethod
    def from_alignment(cls, rows: Data, **params: Any) -> Self:
        """Build a profile from sequences that are aligned already.

        Parameters
        ----------
        rows : list of str, of Biopython records or of lists, or a Biopython alignment
            Rows of one length, with ``-`` or ``.`` for gaps. The columns that at least half of
            them fill become match states. In A2M, where lower case marks insertions, the
            upper-case columns do, and the rows may differ in length.
        **params : dict
            Constructor parameters. A number for ``n_columns`` keeps that many of the fullest.

        Returns
        -------
        self
            A profile that needs no ``fit``.

        Examples
        --------
        >>> from skhmm import ProfileHMMEstimator
        >>> ProfileHMMEstimator.from_alignment(["AC-GT", "ACAGT", "A--GT"]).consensus_
        'ACGT'
        """
        model = cls(**params)
        model._check_params()
        data = model._read(list(rows) if hasattr(rows, "substitutions") else rows, reset=True)
        model._fit_encoder([model._summarise(data, np.ones(len(data)))], continuing=False)
        places, is_marked = a2m.read_columns(data)
        batch, is_residue = model._residues(model._encode(data))
        batch, places = _without_empty(batch), places[is_residue]
        batch = replace(batch, given_weights=diversity_weights(batch, places))
        shares, trainer = occupancy(batch, places), model._trainer()
        kept = np.flatnonzero(is_marked | (shares >= min(0.5, shares.max()) - 1e-9))
        if trainer.n_columns is not None:
            kept = fullest(shares, check_integer("n_columns", trainer.n_columns, high=len(shares)))
        model._keep(trainer.from_alignment(batch, renumber(places, kept), len(kept)), 0, batch)
        return model

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = True
        return tags

    def _check_params(self) -> None:
        if isinstance(self.n_columns, str):
            check_option("n_columns, if a string,", self.n_columns, ("auto",))
        else:
            check_integer("n_columns", self.n_columns, high=MOST_COLUMNS)
        self._declared()
        check_integer("n_init", self.n_init)
        check_integer("max_iter", self.max_iter)
        check_non_negative("tol", self.tol)
        check_running_options(self.n_jobs, self.verbose)
        if self.random_state is not None:
            make_generator(self.random_state)

    def _declared(self) -> Codebook | None:
        name = self.alphabet.lower() if isinstance(self.alphabet, str) else ""
        if name == "auto":
            return None
        try:
            return (
                named(name) if name in LETTERS else Codebook("other", read_alphabet(self.alphabet))
            )
        except ParameterError:
            raise ParameterError(
                "alphabet must be 'auto', 'dna', 'rna' or 'protein', or list each symbol once; "
                f"got {self.alphabet!r:.60}."
            ) from None

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)

    def _check_series(self, is_fitting: bool) -> None:
        raise ValueError(
            "X is a table of 1 feature(s), which is read as one series, but a profile needs whole "
            "sequences. Pass a list of strings, or df['name'] and not df[['name']]."
        )

    def _summarise(self, data: Sequences, weights: Array) -> Counter:
        found = symbol_array(find_symbols(data))
        _check_not_records(data, found)
        codes = Encoder(found, data.is_text)(np.asarray(data.values))[:, 0]
        weights = _scaled_up(weights).repeat(data.lengths)
        counts = np.bincount(codes, weights, FIRST_SYMBOL + len(found))
        return Counter(dict(zip(found.tolist(), counts[FIRST_SYMBOL:].tolist(), strict=True)))

    def _fit_encoder(self, summaries: list[Counter], continuing: bool) -> None:
        counts, declared = sum(summaries, Counter[Hashable]()), self._declared()
        codebook = declared or detect(counts)
        if not counts or not 0 < len(codebook.symbols) <= MOST_SYMBOLS:
            raise ValueError(
                f"A profile needs from 1 to {MOST_SYMBOLS:,} distinct symbols besides gaps, but X "
                f"has {len(codebook.symbols) if counts else 0:,}. Check that it holds sequences."
            )
        self.alphabet_, self.symbols_ = codebook
        is_open = declared is None and codebook.name == "other"
        self.unknown_prob_ = pooled_unknown_prob([], counts.total()) if is_open else 0.0
        composition = codebook.composition(counts)
        usual = max(_USUAL_RESIDUES, 0.001 * composition.sum()) * codebook.usual_composition
        self.background_ = (composition + usual) / (composition + usual).sum()

    def _codebook(self) -> Codebook:
        check_option("alphabet_", self.alphabet_, (*LETTERS, "other"))
        if self.alphabet_ in LETTERS:
            return named(self.alphabet_)
        return Codebook(self.alphabet_, read_alphabet(self.symbols_))

    def _encode(self, data: Sequences, warn: bool = True, is_training: bool = False) -> Batch:
        check_one_channel(data)
        if (longest := data.lengths.max()) > MOST_RESIDUES:
            raise ValueError(
                f"Sequence {data.lengths.argmax()} has {longest:,} residues, over the limit of "
                f"{MOST_RESIDUES:,}. Cut it into overlapping parts."
            )
        codes = self._codebook().encode(np.asarray(data.values), data.is_text)
        if (unknown := np.flatnonzero(codes == UNKNOWN)).size:
            sequence, (symbol,) = data.owners(unknown[0]), plain_values(data)[unknown[0]].tolist()
            kind = "" if self.alphabet_ == "other" else f" {self.alphabet_!r}"
            message = (
                f"Sequence {sequence} has {symbol!r} at position "
                f"{unknown[0] - data.offsets[sequence]}, which is not in the alphabet{kind}."
            )
            if not check_non_negative("unknown_prob_", self.unknown_prob_):
                raise ValueError(f"{message} Remove it, or give another alphabet=.")
            if warn and 2 * len(unknown) > len(codes):
                warn_user(f"{message} Nor are most of the symbols in X; check their type.")
        return Batch((codes,), data.offsets)

    def _encodes_like(self, other: SequenceModel) -> bool:
        return (
            isinstance(other, ProfileHMMEstimator)
            and (self.alphabet_, self.unknown_prob_) == (other.alphabet_, other.unknown_prob_)
            and np.array_equal(self.symbols_, other.symbols_)
        )

    def _residues(self, batch: Batch) -> tuple[Batch, Array]:
        """Return the batch without its gaps, and which of its steps are left."""
        codes = np.asarray(batch.values[0])
        is_residue = codes[:, 0] != self._codebook().gap
        if is_residue.all():
            return batch, is_residue
        offsets = np.append(0, is_residue.cumsum())[batch.offsets]
        return replace(batch, values=(codes[is_residue],), offsets=offsets), is_residue

    def _trainer(self) -> Trainer:
        n_columns = None if isinstance(self.n_columns, str) else int(self.n_columns)
        prior = Prior(self._codebook(), self.background_)
        return Trainer(prior, n_columns, self.max_iter, self.tol, self.n_jobs)

    def _train(self, corpus: Corpus, continuing: bool) -> list[Finding]:
        if corpus.batch is None:
            raise TypeError("A profile can't be fitted on a Dask bag. Pass bag.compute().")
        batch, trainer = _without_empty(self._residues(corpus.batch)[0]), self._trainer()
        scaled = replace(batch, given_weights=_scaled_up(batch.weights))
        if continuing:
            fit = trainer.resume(scaled, self._profile())
        else:
            fit = trainer.fit(scaled, self.n_init, self._generator(None), self.verbose)
        self._keep(*fit, batch)
        return []

    def _keep(self, profile: Profile, n_passes: int, batch: Batch) -> None:
        vars(self).update({f"{name}_": values for name, values in profile._asdict().items()})
        self.n_parameters_, self.n_iter_ = profile.n_parameters, n_passes
        self.n_steps_seen_ = batch.n_steps

    @property
    def n_columns_(self) -> int:
        """The number of match states."""
        return len(self.emissionprob_)

    @property
    def consensus_(self) -> str | list:
        """The likeliest symbol of each column."""
        codebook = self._codebook()
        return codebook.spell(np.argmax(self.emissionprob_, axis=1))

    def _profile(self) -> Profile:
        self._check_fitted()
        profile = Profile(*(getattr(self, f"{name}_") for name in Profile._fields))
        return profile.checked(len(self._codebook().symbols))

    def _passes(self, batch: Batch) -> tuple[Passes, Array]:
        residues, is_residue = self._residues(batch)
        return Passes(residues, self._codebook().meanings, self.n_jobs), is_residue

    def _log_background(self, batch: Batch, profile: Profile) -> Array:
        """Each step's log probability in the background, which is 0 for a gap."""
        by_code = np.append(self._codebook().meanings @ profile.background, 1.0)
        by_code[UNKNOWN] = check_non_negative("unknown_prob_", self.unknown_prob_)
        return log_of(by_code)[np.ravel(batch.values[0])]

    def _log_likelihoods(self, batch: Batch) -> Array:
        profile = self._profile()
        background = batch.sum_by_sequence(self._log_background(batch, profile))
        return background + self._passes(batch)[0].log_odds(profile)

    def _step_log_likelihoods(self, batch: Batch) -> Array:
        profile, (passes, is_residue) = self._profile(), self._passes(batch)
        steps = self._log_background(batch, profile)
        steps[is_residue] += passes.step_log_odds(profile)
        return steps

    def log_odds(self, X: Data) -> Array:
        """Compute how much better the profile explains each sequence than chance does, in bits.

        Chance draws every letter from ``background_``. The match may start anywhere, and the
        lengths of the flanks play no part.

        Parameters
        ----------
        X : batch of sequences
            The data. Gaps are ignored.

        Returns
        -------
        ndarray of shape (n_sequences,)
            Of random sequences, most score below 0, and at most one in ``2 ** s`` reaches ``s``
            bits. An empty sequence scores 0.
        """
        passes, _ = self._passes(self._read_encoded(X)[1])
        return passes.log_odds_anywhere(self._profile()) / np.log(2)

    def _decode(self, X: Data) -> tuple[Sequences, Array, Array]:
        data, batch = self._read_encoded(X)
        passes, is_residue = self._passes(batch)
        columns = np.full(len(is_residue), UNMATCHED)
        columns[is_residue] = decode(passes, self._profile())
        return data, is_residue, columns

    def predict(self, X: Data) -> Array:
        """Find the column of each residue, in the alignment that ``align`` gives.

        Parameters
        ----------
        X : batch of sequences
            The data.

        Returns
        -------
        ndarray
            Columns count from 0, and -1 marks an insertion, a flank or a gap. The shape is
            ``(n, steps)`` for rectangular input, and otherwise a 1-D object array of arrays.
        """
        data, _, columns = self._decode(X)
        return data.shape_like_input(columns)

    def align(self, X: Data) -> Array:
        """Align each sequence to the profile, with as many right matches as can be expected.

        Parameters
        ----------
        X : batch of sequences
            The data. Any gaps in it are dropped first.

        Returns
        -------
        ndarray of shape (n_sequences,)
            A2M strings: upper case in match columns, ``-`` for deletions, and lower case for
            insertions and flanks. Symbols with no case, such as numbers or words, give lists
            of the symbol in each column, with None for a deletion.
        """
        return a2m.write_rows(*self._decode(X), self.n_columns_, self._codebook())

    def sample(self, n_sequences: int = 1, random_state: Seed = None) -> tuple[Array, Array]:
        """Generate sequences. The profile decides their lengths.

        Parameters
        ----------
        n_sequences : int, default=1
            How many sequences.
        random_state : int, RandomState or Generator, default=None
            The seed. None uses the estimator's own.

        Returns
        -------
        X : ndarray of shape (n_sequences,)
            Strings, or lists if the symbols are not characters.
        columns : ndarray of shape (n_sequences,)
            For each sequence, the column behind each residue, as in ``predict``.
        """
        profile, codebook = self._profile(), self._codebook()
        n_steps = check_integer("n_sequences", n_sequences) * profile.n_columns
        check_size("The sample", 8 * n_steps, "Draw it in parts.")
        data, columns = draw(profile, n_sequences, self._generator(random_state))
        X = map(codebook.spell, data.shape_like_input(np.ravel(data.values)))
        return as_batch(X), data.shape_like_input(columns)


def _scaled_up(weights: Array) -> Array:
    """Let the heaviest sequence count at least once, or the prior would swamp small weights.

    The median won't do as the unit, as a clusterer gives most sequences next to no weight.
    """
    return weights / min(weights.max(), 1.0)


def _check_not_records(data: Sequences, symbols: Array) -> None:
    """FASTA readers give pairs of a title and a sequence, which would pass for two symbols."""
    longest = max((s for s in symbols.tolist() if isinstance(s, str)), key=len, default="")
    if data.lengths.max() <= 2 and len(longest) >= _SHORTEST_SEQUENCE:
        raise ValueError(
            f"Each item of X holds one or two whole strings, such as {longest[:30]!r}, which would "
            "count as one symbol each. Pass the sequences alone, as in [s for title, s in records]."
        )


def _without_empty(batch: Batch) -> Batch:
    if not batch.count_observed(enough=1):
        raise ValueError("X has no residue to learn from, only gaps or missing values.")
    return batch.take(np.flatnonzero(batch.lengths))
