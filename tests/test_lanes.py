"""The tests of exactness again, with the vectors filled in the way that they would not choose."""

import pytest
from test_inference import (  # noqa: F401
    test_a_ragged_batch_equals_its_sequences_alone,
    test_every_query_matches_enumeration,
    test_extreme_probabilities_stay_exact,
    test_impossible_and_empty_sequences,
    test_known_answers,
    test_ties_go_to_the_lowest_state,
)
from test_training import test_one_pass_equals_hmmlearn  # noqa: F401

from skhmm.inference import few


@pytest.fixture(autouse=True)
def the_other_way(monkeypatch):
    is_quicker = few.is_quicker
    monkeypatch.setattr(
        few, "is_quicker", lambda runner, chain: runner.n_steps and not is_quicker(runner, chain)
    )
