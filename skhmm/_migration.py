"""Bringing objects that were saved in older formats up to date."""

from contextlib import suppress
from typing import Any

import numpy as np
from sklearn.base import clone


def upgrade(loaded: Any, version: int) -> None:
    """Give a freshly loaded object what later formats added, so that it answers as it did."""
    state = vars(loaded)
    if version < 2 and "n_init" in state:  # an HMM
        state["keep_outliers"] = True
        if "spread_" in state:  # no quantiles were kept, so no floor can follow them
            zeros = np.zeros((len(state["spread_"]), 50))
            state |= {"quantiles_": zeros, "narrowest_": zeros, "grid_floors_": zeros}
        if "n_steps_seen_" in state:
            state |= {"_n_assumed_steps_": 0.0, "_last_state_": None, "_checksum_": None}
            state |= {"_ignores_modes_": False, "start_scores_": np.zeros(0)}
            with suppress(ValueError):  # parameters that were edited into nonsense still load
                state["_checksum_"] = loaded._model().checksum()
    if version < 2 and "estimators_" in state:  # a fitted classifier
        state |= {"channel_count_": None, "lacks_channel_": None}
    if version < 2 and "backoff" in state:  # a tagger
        state["states_per_label"] = 1
        if "classes_" in state:
            classes = state["classes_"]
            state |= {"state_labels_": classes, "state_symbols_": np.full(len(classes), None)}
            state["method_"] = "viterbi"
    if version < 2 and "n_permutations" in state:  # a selector
        state["lags"] = ()
    if version < 2 and "n_templates" in state:  # any classifier
        state |= {"temperature": "auto", "cv": 3}
        if "estimators_" in state:
            chosen = clone(state["estimator"] or state["estimators_"][0])
            state |= {"estimator_": chosen, "temperature_": 1.0}
