"""Gradients, standard errors and summaries, against closed forms and published fits."""

import pytest
from inference_cases import NAMES, draw, slopes, true_model
from numpy.testing import assert_allclose

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("name", NAMES)
def test_the_gradient_matches_finite_differences(name):
    hmm = true_model(name)
    X, model = draw(hmm, 3, 20, gaps=0.1), hmm._model()
    model = model._replace(emission=model.emission._for_gradient())
    gradient = model.emitter._gradient(model.expect(hmm._read_encoded(X)[1], False, 1)[1])
    for parameter, (_, directions, expected) in slopes(hmm, X).items():
        assert_allclose(directions @ gradient[parameter].ravel(), expected, 1e-5, 1e-6)
