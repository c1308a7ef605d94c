"""What a fitted HMM can be asked."""

from abc import abstractmethod
from typing import Any

import numpy as np

from .._checks import (
    ParameterError,
    check_floats,
    check_integer,
    check_option,
    check_probabilities,
    check_size,
)
from .._typing import Array, Arrays, Seed
from ..emissions.base import Emission
from ..emissions.held import hold
from ..inference import queries, trellis
from ..inference.markov import walk
from ..inference.runner import Runner
from ..inference.trellis import ForwardBackward
from ..sequences.packed import Sequences, offsets_of
from ..training.corpus import make_runner
from .base import SequenceModel
from .dynamics import DynamicsMixin
from .results import NumericForecast, SymbolForecast
from .stream import HMMStream

_SMOOTH = "Check what the topology forbids, or fit with priors above 0."


class FittedHMM(DynamicsMixin, SequenceModel):
    """Inference for any emission family."""

    n_jobs: int | None
    startprob_: Array
    transmat_: Array
    endprob_: Array

    @abstractmethod
    def _family(self, n_states: int) -> Emission:
        """The emission family, set up for the data that was adopted."""

    def _chain_params(self, suffix: str = "_") -> Arrays:
        self._check_fitted()
        n_states = int(np.size(self.startprob_))
        start = check_probabilities("startprob" + suffix, self.startprob_, (n_states,))
        params = {"startprob": start}
        total: Array | float = 1.0
        if hasattr(self, "endprob_"):
            params["endprob"] = check_floats("endprob" + suffix, self.endprob_, (n_states,))
            if params["endprob"].min() < 0:
                raise ParameterError(f"endprob{suffix} holds a negative probability.")
            total = 1.0 - params["endprob"]
        shape = (n_states, n_states)
        params["transmat"] = check_probabilities("transmat" + suffix, self.transmat_, shape, total)
        return params

    def _model(self, suffix: str = "_") -> tuple[Emission, Arrays]:
        """The family and the parameters, checked each time: kernels trust their shapes.

        Errors call a parameter by its name plus ``suffix``.
        """
        params = self._chain_params(suffix)
        family = self._family(len(params["startprob"]))
        for name in family.shapes:
            params[name] = family.check(name, getattr(self, name + "_"), name + suffix)
        return family, params

    def _runner(self, data: Sequences, going_on: bool = False, **options: Any) -> Runner:
        runner = make_runner(*self._model(), data, self.n_jobs, **options)
        return runner.going_on() if going_on else runner

    def _log_likelihoods(self, data: Sequences) -> Array:
        return queries.log_likelihoods(self._runner(data))

    def _step_log_likelihoods(self, data: Sequences) -> Array:
        return queries.step_log_likelihoods(self._runner(data))

    def predict(self, X: Any) -> Array:
        """Find the most likely path of states, by Viterbi's algorithm.

        Parameters
        ----------
        X : batch of sequences or one series
            The data.

        Returns
        -------
        ndarray
            A state for each step: ``(steps,)`` for one series, ``(n, steps)`` for a rectangular
            array or DataFrame, and otherwise a 1-D object array of paths.
        """
        return self.decode(X)[1]

    def decode(self, X: Any, method: str = "viterbi") -> tuple[Any, Array]:
        """Find a path of states for each sequence, with its probability.

        Parameters
        ----------
        X : batch of sequences or one series
            The data.
        method : {"viterbi", "posterior"}, default="viterbi"
            The most likely whole path, or the most likely state at each step. The latter may
            use a forbidden move, and then has log probability ``-inf``.

        Returns
        -------
        log_probability : ndarray of shape (n_sequences,), or float for one series
            The log joint probability of each sequence and its path.
        paths : ndarray
            As ``predict`` returns.
        """
        check_option("method", method, ("viterbi", "posterior"))
        data = self._read_encoded(X)
        if method == "viterbi":
            totals, paths = check_possible(queries.best_paths(self._runner(data)))
        else:
            paths = check_possible(queries.smoothed(self._runner(data)))[1].argmax(axis=1)
            totals = queries.best_paths(self._runner(hold(data, paths), is_held=True))[0]
        return float(totals[0]) if data.form == "series" else totals, data.shape_like_input(paths)

    def predict_proba(self, X: Any) -> Array:
        """Compute the probability of each state at each step, given the whole sequence.

        Parameters
        ----------
        X : batch of sequences or one series
            The data.

        Returns
        -------
        ndarray
            Shaped as ``predict`` returns, with a last axis of ``n_states``.
        """
        data = self._read_encoded(X)
        return data.shape_like_input(check_possible(queries.smoothed(self._runner(data)))[1])

    def filter_proba(self, X: Any) -> Array:
        """Compute the probability of each state at each step, given the steps so far alone.

        Parameters
        ----------
        X : batch of sequences or one series
            The data. The sequences are assumed to go on, even with ``model_end``.

        Returns
        -------
        ndarray
            Shaped as ``predict_proba`` returns.
        """
        data = self._read_encoded(X)
        results = queries.filtered(self._runner(data, going_on=True))
        return data.shape_like_input(check_possible(results)[1])

    def _one_possible_sequence(self, sequence: Any) -> Runner | None:
        """Return a runner for the sequence, or None if it has no steps."""
        runner = self._runner(self._read_one_sequence(sequence))
        check_possible([queries.log_likelihoods(runner)])
        return runner if runner.layout.n_steps else None

    def forward_backward(self, sequence: Any) -> ForwardBackward:
        """Compute the textbook tables for one sequence.

        Parameters
        ----------
        sequence : str, list or array-like of shape (steps,) or (steps, channels)
            One sequence, not a batch.

        Returns
        -------
        ForwardBackward
            A named tuple of ``log_alpha``, ``log_beta``, ``gamma``, ``xi`` and
            ``log_likelihood``.
        """
        runner = self._one_possible_sequence(sequence)
        transitions = self._chain_params()["transmat"]
        if runner is None:
            alpha, beta, gamma = np.empty((3, 0, len(transitions)))
            return ForwardBackward(alpha, beta, gamma, np.empty((0, *transitions.shape)), 0.0)
        check_size("The table xi", runner.layout.n_steps * transitions.size, "Use predict_proba.")
        return trellis.forward_backward(runner, transitions)

    def n_best(self, sequence: Any, n: int) -> tuple[Array, Array]:
        """Find the n most likely paths of states for one sequence.

        Parameters
        ----------
        sequence : str, list or array-like of shape (steps,) or (steps, channels)
            One sequence, not a batch.
        n : int
            How many paths. Fewer come back if fewer are possible.

        Returns
        -------
        log_probabilities : ndarray of shape (n,)
            The log joint probability of the sequence and each path, best first.
        paths : ndarray of shape (n, steps)
            The paths.
        """
        n = check_integer("n", n)
        runner = self._one_possible_sequence(sequence)
        if runner is None:
            return np.zeros(1), np.empty((1, 0), np.int64)
        n_steps = runner.layout.n_steps
        n = min(n, runner.chain.n_states ** min(n_steps, 64))
        check_size("The paths", n * n_steps, "Ask for a smaller n.")
        return trellis.n_best(runner, n)

    def sample_paths(self, sequence: Any, n: int = 1, random_state: Seed = None) -> Array:
        """Draw paths of states from their posterior distribution, given one sequence.

        Parameters
        ----------
        sequence : str, list or array-like of shape (steps,) or (steps, channels)
            One sequence, not a batch.
        n : int, default=1
            How many paths.
        random_state : int, RandomState or Generator, default=None
            The seed. None uses the estimator's own.

        Returns
        -------
        ndarray of shape (n, steps)
            Independent draws.
        """
        n, rng = check_integer("n", n), self._generator(random_state)
        runner = self._one_possible_sequence(sequence)
        if runner is None:
            return np.empty((n, 0), np.int64)
        check_size("The paths", n * runner.layout.n_steps, "Ask for a smaller n.")
        return trellis.sample_paths(runner, n, rng)

    def sample(
        self, n_sequences: int = 1, n_steps: int = 100, random_state: Seed = None
    ) -> tuple[Array, Array]:
        """Generate sequences, with the states behind them.

        Parameters
        ----------
        n_sequences : int, default=1
            How many sequences.
        n_steps : int, default=100
            The length of each; with ``model_end``, the length at which one is cut off.
        random_state : int, RandomState or Generator, default=None
            The seed. None uses the estimator's own.

        Returns
        -------
        X : ndarray of shape (n_sequences, n_steps) or (n_sequences, n_steps, channels)
            Symbols or numbers. With ``model_end``, a 1-D object array of sequences.
        states : ndarray of shape (n_sequences, n_steps)
            The state at each step. With ``model_end``, a 1-D object array of paths.
        """
        (n_sequences, n_steps), rng = self._plan_sample(n_sequences, n_steps, random_state)
        family, params = self._model()
        lead = int(family.emits_on_arcs)
        end = params.get("endprob", np.zeros(family.n_states))
        walks = walk(
            params["startprob"], params["transmat"], end, (n_sequences, n_steps + lead), rng
        )
        is_step = walks[:, lead:] < family.n_states
        before, states = walks[:, :n_steps][is_step], walks[:, lead:][is_step]
        values = self._decode(family.draw(params, before, states, rng))
        batch = Sequences(values, offsets_of(is_step.sum(axis=1)), "list" if end.any() else "array")
        return batch.shape_like_input(values), batch.shape_like_input(states)

    def forecast(self, X: Any, horizon: int = 1) -> SymbolForecast | NumericForecast:
        """Predict the states and observations that follow each sequence.

        Parameters
        ----------
        X : batch of sequences or one series
            The steps so far. The sequences are assumed to go on, even with ``model_end``.
        horizon : int, default=1
            How many steps to predict.

        Returns
        -------
        SymbolForecast or NumericForecast
            A named tuple of ``state_proba`` and either ``symbol_proba`` or ``mean`` and
            ``variance``. Each is ``(n_sequences, horizon, ...)``, or ``(horizon, ...)`` for
            one series.
        """
        data = self._read_encoded(X)
        runner = self._runner(data, going_on=True, open_ended=True)
        _, last = check_possible(list(queries.last_filtered(runner)))
        return self._forecast_from(last, data.lengths == 0, horizon, data.form == "series")

    def _forecast_from(
        self, log_last: Array, is_empty: Array, horizon: int, is_single: bool
    ) -> SymbolForecast | NumericForecast:
        """Forecast from each sequence's last log filtered distribution."""
        family, params = self._model()
        horizon = check_integer("horizon", horizon)
        check_size("The forecast", horizon * log_last.size, "Shorten the horizon.")
        # Only states that can go on count, however unlikely they were.
        log_last = np.where(params["transmat"].any(axis=1), log_last, -1e300)
        states = np.empty((len(log_last), horizon + 1, family.n_states))
        states[:, 0] = np.exp(log_last - log_last.max(axis=1, keepdims=True))
        states[is_empty, 0] = params["startprob"]
        states[:, 0] /= states[:, 0].sum(axis=1, keepdims=True)
        for step in range(1, horizon + 1):
            coming = states[:, step - 1] @ params["transmat"]
            if step == 1 and not family.emits_on_arcs:
                coming[is_empty] = params["startprob"]
            totals = coming.sum(axis=1, keepdims=True)
            if not totals.all():
                raise ValueError(
                    f"Sequence {totals.argmin()} must end before step {step} of the forecast."
                )
            states[:, step] = coming / totals
        states = states[0] if is_single else states
        before, coming = states[..., :-1, :], states[..., 1:, :]
        result = SymbolForecast if self._is_symbolic else NumericForecast
        return result(coming, **family.predict(params, before, coming))

    def stream(self) -> HMMStream:
        """Start filtering one sequence as its observations arrive.

        Returns
        -------
        HMMStream
            It holds a copy of this model, so later fits don't affect it.
        """
        self._model()
        return HMMStream(self)


def check_possible(results: list[Array], fix: str = _SMOOTH) -> list[Array]:
    """Pass on a query's results, given that the first, a total for each sequence, is finite."""
    if results[0].min() == -np.inf:
        raise ValueError(
            f"Sequence {results[0].argmin()} is impossible under this model: every path has "
            f"probability 0. {fix}"
        )
    return results
