"""How an HMM estimator turns its constructor parameters into a fit."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np

from .._base import all_or_nothing
from .._checks import (
    SUM_TOLERANCE,
    ParameterError,
    check_flag,
    check_floats,
    check_integer,
    check_non_negative,
    check_option,
    check_probabilities,
    check_running_options,
    check_size,
    make_generator,
)
from .._typing import Array, Arrays
from ..emissions.base import Emission
from ..training.corpus import Corpus
from ..training.em import Run, Trainer
from ..training.starts import count_starts, make_starts
from ..training.topology import Topology, make_topology
from .fitted import FittedHMM

MOST_STATES = 5000


class BaseHMM(FittedHMM):
    """Learning for any emission family."""

    _emission_names: ClassVar[tuple[str, ...]]
    n_states: int
    topology: Any
    model_end: bool
    algorithm: str
    transition_prior: float
    startprob_init: Any
    transmat_init: Any
    fixed: Any
    n_init: int | str
    max_iter: int
    tol: float
    warm_start: bool
    verbose: int
    n_iter_: int
    n_steps_seen_: float
    statistics_: Arrays

    def _store(self, arguments: dict[str, Any]) -> None:
        """Keep a constructor's ``locals()``. scikit-learn needs each signature spelled out."""
        for name, value in arguments.items():
            if name != "self":
                setattr(self, name, value)

    def _check_params(self) -> None:
        check_integer("n_states", self.n_states, high=MOST_STATES)
        check_flag("model_end", self.model_end)
        check_flag("warm_start", self.warm_start)
        check_option("algorithm", self.algorithm, ("baum-welch", "viterbi"))
        check_non_negative("transition_prior", self.transition_prior)
        check_non_negative("tol", self.tol)
        check_integer("max_iter", self.max_iter)
        if not (isinstance(self.n_init, str) and self.n_init == "auto"):
            check_integer("n_init, unless it is 'auto',", self.n_init)
        check_running_options(self.n_jobs, self.verbose)
        for name in self._fixed_names():
            check_option("Each name in fixed", name, self._parameter_names())
            if getattr(self, name + "_init") is None and not self._is_warm():
                raise ParameterError(f"fixed holds {name!r}, so {name}_init must give its value.")

    def _parameter_names(self) -> tuple[str, ...]:
        return ("startprob", "transmat", *self._emission_names)

    def _fixed_names(self) -> list[str]:
        if not isinstance(self.fixed, Collection):
            raise ParameterError(f"fixed must be a tuple of parameter names; got {self.fixed!r}.")
        return [self.fixed] if isinstance(self.fixed, str) else list(self.fixed)

    def _check_series(self, is_fitting: bool) -> None:
        if self.model_end if is_fitting else hasattr(self, "endprob_"):
            raise ValueError(
                "model_end=True models where whole sequences stop, but X is one series. Pass a "
                "list of sequences, or set model_end=False."
            )

    def _given_chain(self) -> tuple[Topology, Arrays]:
        """Return what is allowed, zeros in a ``*_init`` counted, and the chain's ``*_init``."""
        n_states = self.n_states
        topology, given = make_topology(self.topology, n_states, self.model_end), {}
        if self.startprob_init is not None:
            start = check_probabilities("startprob_init", self.startprob_init, (n_states,))
            given["startprob"], topology = start, replace(topology, starts=start > 0)
        if self.transmat_init is None:
            return topology, given
        moves = check_floats("transmat_init", self.transmat_init, (n_states, n_states))
        rest = 1 - moves.sum(axis=1)
        end = np.where(self.model_end & (rest > SUM_TOLERANCE), rest, 0.0)
        given["transmat"] = check_probabilities("transmat_init", moves, moves.shape, 1 - end)
        if (forbidden := np.argwhere((moves > 0) & ~topology.moves)).size:
            raise ParameterError(
                f"transmat_init allows a move from state {forbidden[0, 0]} to {forbidden[0, 1]}, "
                "which the topology forbids. Set it to 0, or change the topology."
            )
        if end.any():
            given["endprob"], topology = end, replace(topology, ends=end > 0)
        elif self.model_end and "transmat" in self._fixed_names():
            raise ParameterError(
                "With model_end=True and a fixed transmat, the rows of transmat_init must leave "
                "room for the end: each sums to 1 minus its state's probability of ending."
            )
        return replace(topology, moves=moves > 0), given

    def _given_emissions(self, family: Emission) -> Arrays:
        inits = {name: getattr(self, name + "_init") for name in family.shapes}
        return {
            name: family.check(name, value, name + "_init")
            for name, value in inits.items()
            if value is not None
        }

    def _learning_family(self) -> Emission:
        """The emission family, with whatever only learning needs."""
        return self._family(self.n_states)

    def _trainer(self) -> tuple[Trainer, Arrays]:
        """Return the trainer, and the parameters that the user has given to start from."""
        family = self._learning_family()
        n_values = sum(int(np.prod(shape, dtype=float)) for shape in family.shapes.values())
        check_size("The emission parameters", n_values, "Use fewer states, or a simpler family.")
        topology, given = self._given_chain()
        fixed, best_only = frozenset(self._fixed_names()), self.algorithm == "viterbi"
        trainer = Trainer(
            family, topology, self.transition_prior, fixed, best_only, self.max_iter, self.tol
        )
        return trainer, given | self._given_emissions(family)

    def _present_params(self, topology: Topology) -> Arrays:
        """Return the fitted parameters, given that training can continue from them."""
        _, params = self._model()
        if (
            len(params["startprob"]) != self.n_states
            or ("endprob" in params) != self.model_end
            or params["transmat"][~topology.moves].any()
        ):
            raise ValueError(
                "n_states, topology or model_end has changed since the last fit, so training "
                "can't continue from it. Call fit with warm_start=False."
            )
        return params

    def _train(self, corpus: Corpus, continuing: bool) -> None:
        trainer, given = self._trainer()
        family, topology = trainer.family, trainer.topology
        rng = make_generator(self.random_state)
        if not corpus.n_steps:
            raise ValueError("There is nothing to learn from: every sequence is empty.")
        if continuing:
            starts = [self._present_params(topology)]
        else:
            auto = count_starts(family, topology, given, corpus.is_held)
            n_starts = auto if isinstance(self.n_init, str) else self.n_init
            starts = make_starts(family, topology, given, corpus, n_starts, rng)
        run = trainer.fit(starts, corpus, self.n_jobs, self.verbose)
        if not (continuing or given or corpus.is_held) and topology.moves.all():
            run = _in_standard_order(run, family)
        self._keep(run, len(run.history), corpus.n_steps)
        self.n_parameters_ = self._count_free_parameters(topology, family)

    def _train_partly(self, corpus: Corpus) -> None:
        """Take a first batch as ``fit`` does, and a later one by a pass of stepwise EM."""
        if not self.__sklearn_is_fitted__():
            self._train(corpus, continuing=False)
        elif corpus.n_steps:
            trainer, _ = self._trainer()
            run = Run(self._present_params(trainer.topology), self.statistics_)
            run = trainer.blend(run, self.n_steps_seen_, corpus, self.n_jobs)
            self.n_parameters_ = self._count_free_parameters(trainer.topology, trainer.family)
            self._keep(run, self.n_iter_ + 1, self.n_steps_seen_ + corpus.n_steps)

    def _keep(self, run: Run, n_iter: int, n_steps: float) -> None:
        for name, value in run.params.items():
            setattr(self, name + "_", value)
        self.statistics_ = run.statistics
        self.history_ = np.array(run.history)
        self.converged_ = bool(run.converged)
        self.n_iter_ = n_iter
        self.n_steps_seen_ = n_steps

    @all_or_nothing
    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn from one more batch, by stepwise EM.

        The first batch is fitted as by ``fit``, so it should show every state. Each later one
        costs a single pass. Symbols that are new join the alphabet, unless it was declared.
        A model from ``from_parameters`` has seen no data, so its first batch gets all the weight.

        Parameters
        ----------
        X : batch of sequences or one series
            The batch. A series counts as a sequence of its own.
        y : array-like of shape (n_samples,), default=None
            Ignored.
        sample_weight : array-like of shape (n_samples,), default=None
            How many times each sequence counts.

        Returns
        -------
        self
            The updated estimator.
        """
        self._train_partly(self._prepare(X, y, sample_weight, self.__sklearn_is_fitted__()))
        return self

    def _count_free_parameters(self, topology: Topology, family: Emission) -> int:
        n_ends = 0 if topology.ends is None else topology.ends.sum()
        counts = family.count_free(topology.moves) | {
            "startprob": topology.starts.sum() - 1,
            "transmat": topology.moves.sum() + n_ends - self.n_states,
        }
        return int(sum(n for name, n in counts.items() if name not in self._fixed_names()))

    @classmethod
    def _unfitted_from(cls, params: dict[str, Any], options: dict[str, Any]) -> Self:
        """Return an estimator whose ``*_init`` are ``params``; ``_become`` makes it ready."""
        arrays = {name: check_floats(name, v) for name, v in params.items() if name != "endprob"}
        implied = {"n_states": arrays["startprob"].size, "model_end": params["endprob"] is not None}
        for name, value in implied.items():
            if options.get(name, value) != value:
                raise ParameterError(
                    f"{name}={options[name]!r} disagrees with the parameters, which imply "
                    f"{name}={value}. An end is given as endprob=."
                )
        return cls(**options | implied | {name + "_init": a for name, a in arrays.items()})

    def _become(self, endprob: Any) -> Self:
        """Take the ``*_init`` as the fitted parameters."""
        self._check_params()
        params = {name: getattr(self, name + "_init").copy() for name in self._parameter_names()}
        if endprob is not None:
            params["endprob"] = check_floats("endprob", endprob)
        self._keep(Run(params, converged=True), 0, 0.0)
        family, params = self._model(suffix="")
        family.scorer(params)  # it checks the emissions against the moves
        self.n_parameters_ = self._count_free_parameters(
            self._given_chain()[0], self._learning_family()
        )
        return self


def _in_standard_order(run: Run, family: Emission) -> Run:
    """Sort the states by their emissions, so that their numbers don't depend on the start."""
    order: Array = np.lexsort(family.sort_keys(run.params).T[::-1])
    params = run.params | family.reorder(run.params, order)
    statistics = run.statistics | family.reorder_statistics(run.statistics, order)
    for arrays, names in ((params, ("startprob", "endprob")), (statistics, ("starts", "ends"))):
        arrays.update({name: arrays[name][order] for name in names if name in arrays})
    params["transmat"] = params["transmat"][np.ix_(order, order)]
    statistics["moves"] = statistics["moves"][np.ix_(order, order)]
    return replace(run, params=params, statistics=statistics)
