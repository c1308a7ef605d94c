"""Turning recordings into strings of words."""

import copy
from collections.abc import Hashable
from numbers import Real
from typing import Literal, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._base import Estimator, all_or_nothing, forget_fit, saveable
from .._checks import (
    ParameterError,
    check_flag,
    check_non_negative,
    check_running_options,
    check_weights,
    make_generator,
    relative_weights,
    warn_user,
)
from .._typing import Array, Data, Seed
from ..markov_chain.estimator import MarkovChain
from ..models.base import drop_weightless
from ..models.choice import OptionalEstimatorMixin, default_model
from ..models.diagnostics import Finding, outliers, warn_of
from ..models.hmm import HMMEstimator
from ..preprocessing.deltas import append_deltas
from ..sequences.alphabet import symbol_array
from ..sequences.batch import Batch
from ..sequences.features import check_channel_count, read_input
from ..sequences.packed import Sequences, as_batch
from .alignment import Transcribed
from .decoding import Balance, decode, loop_scorer
from .grammar import learn_bigram, log_bigram
from .limits import find_limits, has_limits, hide_beyond
from .networks import Lexicon, WordLoop
from .training import ROUGH_TOLERANCE, Candidate, Training
from .transcripts import count_errors, find_words, number_words, read_transcripts

MOST_WORDS = 1000
_RAW_STEPS_A_WORD = 2000  # a quarter of a second of sound at 8 kHz


@saveable
class HMMTranscriber(OptionalEstimatorMixin, Estimator):
    """Turns recordings of speech, or any streams of gestures, into strings of words.

    Each word gets a left-to-right HMM, learned from recordings and their transcripts with no
    boundaries, or from isolated words. Decoding finds the best path through a loop of all the
    words, under a bigram grammar. There may be up to 1,000 words; see :doc:`/transcription`.

    Parameters
    ----------
    estimator : skhmm HMM, default=None
        The model of one word, with any emission family. A word runs from its first state to its
        last, so the default ``topology="ergodic"`` is read as "left-right". None gives each word
        states to suit its length, and chooses the family by errors on held-out recordings.
    grammar : MarkovChain, default=None
        A first-order chain over the words. A fitted one is used as it is, and stays fitted in a
        clone; any other is fitted to the transcripts. None learns a smoothed bigram from them.
    pauses : bool or "auto", default="auto"
        Whether a pause may come before, between and after the words. "auto" allows that if the
        training recordings show pauses.
    insertion_penalty : float or "auto", default="auto"
        Subtracted from a path's log probability for each word, so a higher one gives fewer
        words. "auto" takes the one with the fewest errors on held-out training recordings.
    grammar_weight : float or "auto", default="auto"
        Multiplies the grammar's log probabilities. "auto" is chosen with the penalty, and is 1
        after training on isolated words.
    n_jobs : int, default=None
        The number of threads; -1 means all cores. Results don't depend on it.
    random_state : int, RandomState or Generator, default=None
        Seeds the choice of held-out recordings and, when set, the estimator.

    Attributes
    ----------
    words_ : ndarray of shape (n_words,)
        The vocabulary, sorted.
    estimators_ : list of HMM
        The fitted model of each of ``words_``.
    pause_ : HMM or None
        The model of a pause, which has one state.
    pause_prob_ : float
        The probability of a pause at each boundary; 0 if there is no model of one.
    delta_scale_ : float or None
        If the default model took the channels' first derivatives too, the ``scale`` of those
        :class:`Deltas`.
    limits_ : ndarray of shape (n_channels, 2) or None
        In new recordings, values below or above these are taken as missing. None if all count.
    grammar_ : MarkovChain
        The fitted grammar.
    insertion_penalty_, grammar_weight_ : float
        The values that ``predict`` uses.

    Examples
    --------
    >>> from skhmm import HMMTranscriber
    >>> X = ["yyeessnnoo", "nnoonnooo", "nnnooyyess", "yeessyyeeess"]
    >>> y = [["yes", "no"], ["no", "no"], ["no", "yes"], ["yes", "yes"]]
    >>> transcriber = HMMTranscriber(random_state=0).fit(X, y)
    >>> transcriber.predict(["nnooyyeessyeesss"])
    [['no', 'yes', 'yes']]
    >>> transcriber.align(["nooyyees"], ["no yes"])
    [[(0, 3, 'no'), (3, 8, 'yes')]]
    """

    def __init__(
        self,
        estimator: HMMEstimator | None = None,
        *,
        grammar: MarkovChain | None = None,
        pauses: bool | Literal["auto"] = "auto",
        insertion_penalty: float | Literal["auto"] = "auto",
        grammar_weight: float | Literal["auto"] = "auto",
        n_jobs: int | None = None,
        random_state: Seed = None,
    ) -> None:
        self.estimator = estimator
        self.grammar = grammar
        self.pauses = pauses
        self.insertion_penalty = insertion_penalty
        self.grammar_weight = grammar_weight
        self.n_jobs = n_jobs
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.three_d_array = True
        tags.target_tags.required = True
        return tags

    def __sklearn_clone__(self) -> Self:
        # A plain clone would forget a given grammar, and a search would learn another in silence.
        new = super().__sklearn_clone__()  # type: ignore[misc]
        new.grammar = copy.deepcopy(self.grammar)
        return new

    def _check_params(self) -> None:
        check_running_options(self.n_jobs, 0)
        if not _is_auto(self.pauses):
            check_flag("pauses, unless it is 'auto',", self.pauses)
        if not _is_auto(self.grammar_weight):
            check_non_negative("grammar_weight, unless it is 'auto',", self.grammar_weight)
        if not _is_auto(self.insertion_penalty):
            _check_penalty("insertion_penalty, unless it is 'auto',", self.insertion_penalty)
        if self.grammar is not None:
            _check_grammar("grammar", self.grammar)
        if self.estimator is not None:
            _check_word_model(self.estimator)

    def _read(self, X: Data, hmm: HMMEstimator | None, reset: bool) -> Sequences:
        return read_input(
            self,
            X,
            "sequences",
            reset=reset,
            tuples_are_symbols=hmm is not None and hmm._is_symbolic,
            columns=hmm._columns() if hmm else None,
            check=True,
        )

    @all_or_nothing
    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Learn the words, the pause, the grammar and the penalty.

        Parameters
        ----------
        X : batch of sequences
            The recordings, such as a list of ``(steps, channels)`` arrays.
        y : list of length n_recordings
            Each recording's words, in order, as a list. A plain string is split at spaces, so
            ``"one two"`` is two words and ``"one"`` is one. A lone label, such as ``7``, is one
            word. An empty transcript says that the recording is all pause.
        sample_weight : array-like of shape (n_recordings,), default=None
            How many times each recording counts. If most weights are below 1, they are taken as
            relative to their median.

        Returns
        -------
        self
            The fitted transcriber.
        """
        self._check_params()
        forget_fit(self)
        data = self._read(X, self.estimator, reset=True)
        transcripts = read_transcripts(y, len(data))
        is_blank = (data.lengths == 0) & [not words for words in transcripts]
        weights = check_weights(sample_weight, len(data)) * ~is_blank
        self.words_ = find_words(words for words, w in zip(transcripts, weights, strict=True) if w)
        if not 0 < len(self.words_) <= MOST_WORDS:
            raise ValueError(
                f"y must have from 1 to {MOST_WORDS:,} distinct words; got {len(self.words_):,}."
            )
        data, weights, numbers = drop_weightless(data, weights)
        weights = relative_weights(weights)
        transcripts = [transcripts[number] for number in numbers]
        _warn_if_raw(data, transcripts)
        pauses = self._settle_pauses(transcripts, numbers)
        numbered = number_words(transcripts, self.words_)
        self.grammar_ = self._fit_grammar(numbered, weights)
        bigram = log_bigram(self.grammar_, self.words_)

        rng = make_generator(self.random_state)
        template = self._template(data, rng)
        template._fit_encoder([template._summarise(data, weights)], continuing=False)
        batch = template._encode_training(data, weights, numbers)
        self.limits_ = find_limits(data, batch.outliers) if has_limits(template) else None
        start = Candidate(template, Transcribed(batch, numbered, self.n_jobs))
        training = Training(start, len(self.words_), self.estimator is not None)
        training.find_words(pauses)
        weight, penalty = (
            None if _is_auto(value) else float(value)
            for value in (self.grammar_weight, self.insertion_penalty)
        )
        is_given = self.grammar is not None and self.grammar.__sklearn_is_fitted__()
        balance = training.choose(bigram if is_given else None, weight, penalty, rng)
        self.grammar_weight_, self.insertion_penalty_ = balance
        self.delta_scale_ = training.best.delta_scale

        hmms, self.pause_prob_, findings = training.finish()
        self.estimators_ = hmms[: len(self.words_)]
        self.pause_ = hmms[-1] if self.pause_prob_ else None
        advice = [
            Finding(kind, f"In the word {word!r}: {text}")
            for word, found in zip(self.words_.tolist(), findings, strict=False)
            for kind, text in found
            if kind == "convergence"
        ]
        warn_of(outliers(batch) + advice)
        return self

    def _settle_pauses(self, transcripts: list[list[Hashable]], numbers: Array) -> bool | str:
        pauses = self.pauses if _is_auto(self.pauses) else bool(self.pauses)
        if all(transcripts):
            return pauses
        if not pauses:
            raise ValueError(
                f"Transcript {numbers[transcripts.index([])]} is empty, but pauses=False. Drop "
                "that recording, or allow pauses."
            )
        return True

    def _fit_grammar(self, transcripts: list[Array], weights: Array) -> MarkovChain:
        if self.grammar is None:
            table, words = learn_bigram(transcripts, weights, len(self.words_)), self.words_
            return MarkovChain.from_parameters(
                startprob=table[-1], transmat=table[:-1], symbols=words.tolist()
            )
        grammar = copy.deepcopy(self.grammar)
        if grammar.__sklearn_is_fitted__():
            return grammar
        return grammar.fit(as_batch(self.words_[t].tolist() for t in transcripts), None, weights)

    def _template(self, data: Sequences, rng: np.random.Generator) -> HMMEstimator:
        """The unfitted HMM of which each word gets a copy."""
        seed = int(rng.integers(2**31))
        if self.estimator is not None:
            template = clone(self.estimator)
            return template if self.random_state is None else template.set_params(random_state=seed)
        guess = default_model(data, np.full(len(data), -1))
        return HMMEstimator(
            emissions=guess.emissions,
            transition_prior=0.5,
            n_init=1,
            tol=ROUGH_TOLERANCE,
            random_state=seed,
        )

    def _words(self) -> Array:
        if np.shape(self.words_) != (len(self.estimators_),):
            raise ValueError("words_ must have one word for each of estimators_.")
        return symbol_array(self.words_)

    def _prepare(self, X: Data) -> tuple[Lexicon, Batch]:
        """Return the checked models and the encoded recordings."""
        check_is_fitted(self)
        check_running_options(self.n_jobs, 0)
        first, pause_prob = self.estimators_[0], check_non_negative("pause_prob_", self.pause_prob_)
        hmms = [*self.estimators_, self.pause_] if self.pause_ and pause_prob else self.estimators_
        if not all(isinstance(hmm, HMMEstimator) and hmm._encodes_like(first) for hmm in hmms):
            raise ValueError("estimators_ and pause_ must be HMMs that read the same data.")
        if pause_prob > 1:
            raise ValueError(f"pause_prob_ must be at most 1; got {pause_prob}.")
        lexicon = Lexicon([hmm._model() for hmm in hmms], pause_prob if self.pause_ else 0.0)
        data = self._read(X, first, reset=False)
        n_copies = 1 if self.delta_scale_ is None else 2
        if not (first._is_symbolic or first._columns()):
            check_channel_count(data, first.n_features_in_ // n_copies, type(self).__name__)
        if (limits := getattr(self, "limits_", None)) is not None and len(data.values):
            data = hide_beyond(data, limits)
        if self.delta_scale_ is not None:
            data = append_deltas(data, 1, self.delta_scale_)
        return lexicon, first._encode(data)

    def _decode(self, X: Data) -> list[Array]:
        lexicon, batch = self._prepare(X)
        balance = Balance(
            check_non_negative("grammar_weight_", self.grammar_weight_),
            _check_penalty("insertion_penalty_", self.insertion_penalty_),
        )
        bigram = log_bigram(_check_grammar("grammar_", self.grammar_), self._words())
        loop, log_weights = WordLoop(lexicon), balance.log_weights(bigram)
        totals, found = decode(loop, log_weights, loop_scorer(lexicon, loop), batch, self.n_jobs)
        if len(lost := np.flatnonzero(totals == -np.inf)):
            warn_user(
                f"No words were found in the recordings {lost[:5].tolist()}: they are too short "
                "for any word that may come first, or have probability 0 under every string."
            )
        return found

    def predict(self, X: Data) -> list[list[Hashable]]:
        """Find the best string of words for each recording, by Viterbi's algorithm.

        Parameters
        ----------
        X : batch of sequences
            The recordings, of any length.

        Returns
        -------
        list of lists
            Each recording's words. The list is empty for a recording that is all pause and,
            with a warning, for one that no string of words fits.
        """
        found, vocabulary = self._decode(X), self._words()
        return [vocabulary[words].tolist() for words in found]

    def align(self, X: Data, y: Data) -> list[list[tuple[int, int, Hashable]]]:
        """Find where each word of a known transcript lies: forced alignment.

        Parameters
        ----------
        X : batch of sequences
            The recordings.
        y : list of length n_recordings
            Their transcripts, as in ``fit``.

        Returns
        -------
        list of lists of tuples
            For each recording, ``(start, stop, word)`` for each word: it takes the steps
            ``X[i][start:stop]``. The steps that no word takes are pauses.
        """
        lexicon, batch = self._prepare(X)
        transcripts, vocabulary = read_transcripts(y, len(batch)), self._words()
        data = Transcribed(batch, number_words(transcripts, vocabulary), self.n_jobs)
        for number, (words, places) in enumerate(zip(transcripts, data.transcripts, strict=True)):
            if places.min(initial=0) < 0:
                raise ValueError(
                    f"Transcript {number} has the word {words[places.argmin()]!r}, which fit did "
                    f"not see. The words are {vocabulary[:5].tolist()} and so on."
                )
        data.check_room([model.transitions.transmat > 0 for model in lexicon.models])
        segments = data.align(lexicon)
        segments = segments.where(segments.models < len(vocabulary))
        starts = segments.starts - batch.offsets[segments.owners(batch)]
        stops, said = starts + segments.lengths, vocabulary[segments.models]
        runs = zip(starts.tolist(), stops.tolist(), said.tolist(), strict=True)
        return [[next(runs) for _ in words] for words in transcripts]

    def score(self, X: Data, y: Data, sample_weight: Data = None) -> float:
        """Compute 1 minus the word error rate.

        Parameters
        ----------
        X : batch of sequences
            The recordings.
        y : list of length n_recordings
            Their transcripts, as in ``fit``. A word that ``fit`` did not see is always an error.
        sample_weight : array-like of shape (n_recordings,), default=None
            How many times each recording counts.

        Returns
        -------
        float
            1 minus the substitutions, insertions and deletions, over the number of true words.
            Many insertions take it below 0.
        """
        found = self._decode(X)
        true = number_words(read_transcripts(y, len(found)), self._words())
        weights = check_weights(sample_weight, len(true))
        if not (n_words := weights @ list(map(len, true))):
            raise ValueError("y has no word to score against.")
        if np.concatenate(true).max() < 0:
            warn_user(
                f"No word in y is among words_, {self._words()[:5].tolist()}... Check their type."
            )
        return float(1 - weights @ count_errors(true, found) / n_words)


def _warn_if_raw(data: Sequences, transcripts: list[list[Hashable]]) -> None:
    rate = len(data.values) // sum(map(len, transcripts))
    if rate >= _RAW_STEPS_A_WORD and data.n_channels <= 2:
        warn_user(
            f"X has {rate:,} steps a word, as raw sound would. Words are learned from frames of "
            "features, such as 13 MFCCs every 10 ms; see examples/speech_to_text.py."
        )


def _is_auto(value: object) -> bool:
    return isinstance(value, str) and value == "auto"


def _check_penalty(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not np.isfinite(float(value)):
        raise ParameterError(f"{name} must be a finite number; got {value!r}.")
    return float(value)


def _check_grammar(name: str, grammar: object) -> MarkovChain:
    if not isinstance(grammar, MarkovChain) or grammar.order != 1:
        raise ParameterError(
            f"{name} must be a MarkovChain of order 1 over the words; got {grammar!r:.60}."
        )
    return grammar


def _check_word_model(estimator: object) -> None:
    if not isinstance(estimator, HMMEstimator):
        raise ParameterError(
            f"estimator must be an skhmm HMM, such as GaussianHMMEstimator(8); got "
            f"{estimator!r:.60}. Transformers go before the transcriber, in a Pipeline."
        )
    estimator._check_params()
    if getattr(estimator.emissions, "_emits_on_arcs", False):
        raise ParameterError("The words' states must emit. Use MultinomialHMMEstimator.")
    for name in (
        "startprob_init",
        "transmat_init",
        "transition_covariates",
        "durations",
        "stationary_start",
    ):
        value = getattr(estimator, name, None)
        if value is not None and value is not False:
            raise ParameterError(
                f"The transcriber lays out each word's moves, so the estimator can't have {name}. "
                "Use n_states and topology."
            )
