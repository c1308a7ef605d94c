"""Encoded training sequences, and the E-step over them."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Protocol

import numpy as np

from .._typing import Array, Arrays
from ..emissions.base import Emission
from ..emissions.held import held_scorer, without_states
from ..inference.chain import make_chain
from ..inference.layout import Layout
from ..inference.queries import expected_counts
from ..inference.runner import Runner, Scorer
from ..sequences.packed import Sequences, spell_out

_MOST_POOLED_STEPS, _MOST_POOLED_VALUES = 2**15, 2**21
_LABELS_TOO = ", which must allow the labels given, and try forbid_unseen_transitions=False."
_STRETCH = 32  # steps taken together from a long sequence


class Scores(Protocol):
    """The part of an emission family that inference needs."""

    @property
    def emits_on_arcs(self) -> bool: ...

    @property
    def width(self) -> int: ...

    def scorer(self, params: Arrays) -> Scorer: ...


def make_runner(
    family: Scores,
    params: Arrays,
    data: Sequences,
    n_jobs: int | None,
    *,
    is_held: bool = False,
    layouts: dict[int, Layout] | None = None,
    **layout_options: bool,
) -> Runner:
    """Join a model to encoded data. ``layouts`` keeps the data's layout for the next call."""
    on_arcs = family.emits_on_arcs
    chain = make_chain(params["startprob"], params["transmat"], params.get("endprob"), on_arcs)
    scorer = held_scorer(family.scorer(params), chain) if is_held else family.scorer(params)
    width = max(chain.n_scores, family.width) + data.n_channels
    layouts = {} if layouts is None else layouts
    if width not in layouts:
        layouts[width] = Layout(data.offsets, width, chain, **layout_options)
    return Runner(chain, scorer, data.values, layouts[width], n_jobs)


@dataclass(frozen=True)
class Pool:
    """A bounded, weighted selection of steps, each with its place in its sequence."""

    steps: Array
    weights: Array
    sequences: Array
    positions: Array
    lengths: Array

    @staticmethod
    def join(pools: list["Pool"]) -> "Pool":
        joined = {
            field.name: np.concatenate([getattr(pool, field.name) for pool in pools])
            for field in fields(Pool)
        }
        source = np.repeat(np.arange(len(pools)), [len(pool.steps) for pool in pools])
        joined["sequences"] = joined["sequences"] * len(pools) + source
        return Pool(**joined)


def draw_pool(data: Sequences, weights: Array, width: int, share: float = 1.0) -> Pool:
    """Take every step, or a fixed random choice if ``width`` values a step would be too many."""
    n_steps = len(data.values)
    most = max(min(_MOST_POOLED_STEPS, _MOST_POOLED_VALUES // width), 1024)
    most = max(int(most * share), 1)
    rng = np.random.default_rng(0)
    if n_steps <= most:
        chosen = np.arange(n_steps)
    elif 64 * data.lengths.max() <= most:  # whole sequences show more of their order
        kept = np.sort(rng.choice(len(data), most * len(data) // n_steps, replace=False))
        chosen = spell_out(data.offsets[kept], data.lengths[kept])
    else:
        size = min(_STRETCH, most)
        spacing = n_steps // (most // size)
        starts = np.arange(most // size) * n_steps // (most // size)
        starts += rng.integers(spacing - size + 1, size=len(starts))
        chosen = spell_out(starts, np.full(len(starts), size))
    owners = data.owners(chosen)
    return Pool(
        data.values[chosen],
        weights[owners] * (n_steps / max(len(chosen), 1)),
        owners,
        chosen - data.offsets[owners],
        data.lengths[owners],
    )


class Corpus(Protocol):
    """What training needs of its data, wherever that is kept."""

    is_held: bool

    @property
    def n_steps(self) -> float:
        """The weighted number of steps."""

    @property
    def n_sequences(self) -> float:
        """The weighted number of sequences that have a step."""

    def pool(self, width: int) -> Pool:
        """Steps from which to make starts."""

    def expect(
        self, family: Emission, params: Arrays, best_only: bool, n_jobs: int | None
    ) -> tuple[float, Arrays]:
        """Return the weighted log-likelihood and the expected statistics."""


class LocalCorpus:
    """Sequences in this process, with positive weights.

    ``numbers`` are their positions in the user's X. If ``is_held``, they come from ``hold``.
    """

    def __init__(
        self, data: Sequences, weights: Array, numbers: Array, is_held: bool = False
    ) -> None:
        self.data = data
        self.weights = weights
        self.numbers = numbers
        self.is_held = is_held
        self._layouts: dict[int, Layout] = {}

    @cached_property
    def n_steps(self) -> float:
        return float((self.weights * self.data.lengths).sum())

    @cached_property
    def n_sequences(self) -> float:
        return float(self.weights[self.data.lengths > 0].sum())

    def take(self, chosen: Array) -> "LocalCorpus":
        return LocalCorpus(self.data.take(chosen), self.weights[chosen], self.numbers[chosen])

    def pool(self, width: int, share: float = 1.0) -> Pool:
        if self.is_held and np.asarray(self.data.values)[:, -1].all():
            share /= 8  # with every state known, the first pass hardly depends on the start
        return draw_pool(self.data, self.weights, width + self.data.n_channels, share)

    def expect(
        self, family: Emission, params: Arrays, best_only: bool, n_jobs: int | None
    ) -> tuple[float, Arrays]:
        runner = make_runner(
            family, params, self.data, n_jobs, is_held=self.is_held, layouts=self._layouts
        )
        if best_only:  # the first move is counted too, so its source must be chosen
            runner.chain = runner.chain._replace(sums_first_state=False)
        runner.weights = runner.layout.spread(self.weights)
        add = family.adder(params)

        def add_unheld(observed: Array, posteriors: Array, statistics: Arrays) -> None:
            add(without_states(observed), posteriors, statistics)

        totals, statistics = expected_counts(
            runner, family.zero_statistics(), add_unheld if self.is_held else add, best_only
        )
        log_likelihood = float((totals * self.weights).sum())
        if not np.isfinite(log_likelihood):
            raise ValueError(
                f"Training sequence {self.numbers[np.argmin(totals)]} is impossible under the "
                "starting parameters. Check the topology and the zeros in any *_init"
                + (_LABELS_TOO if self.is_held else ".")
            )
        return log_likelihood, statistics
