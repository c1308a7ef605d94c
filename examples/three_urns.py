"""Which of three urns gave the draws red, red, red, red, white?

Each urn holds 100 balls. Urn 1 starts with 90 red, and each ball drawn is replaced by one of the
other colour. Urn 2 has 50 red, and the ball goes back. Urn 3 starts with 40 red, and each ball
drawn is replaced by a red one.

The state is the number of red balls. A draw both shows a colour and changes the state, so the
symbols belong to the moves: each urn is an arc-emission model.
"""

import numpy as np

from skhmm import ArcEmissionHMMEstimator, HMMClassifier

N_BALLS = 100


def make_urn(n_red, change_after_red, change_after_white):
    # joint[i, j, colour] is the probability of drawing that colour and going from i red to j.
    joint = np.zeros((N_BALLS + 1, N_BALLS + 1, 2))
    for count in range(1, N_BALLS + 1):
        joint[count, count + change_after_red, 0] = count / N_BALLS
    for count in range(N_BALLS):
        joint[count, count + change_after_white, 1] = 1 - count / N_BALLS
    moves = joint.sum(axis=2, keepdims=True)
    return ArcEmissionHMMEstimator.from_parameters(
        startprob=np.eye(N_BALLS + 1)[n_red],
        transmat=moves[:, :, 0],
        emissionprob=np.divide(joint, moves, out=np.zeros_like(joint), where=moves > 0),
        symbols=["red", "white"],
    )


urns = HMMClassifier.from_estimators(
    {"urn 1": make_urn(90, -1, +1), "urn 2": make_urn(50, 0, 0), "urn 3": make_urn(40, 0, +1)}
)
draws = [["red", "red", "red", "red", "white"]]
likelihoods, posteriors = np.exp(urns.class_log_likelihood(draws))[0], urns.predict_proba(draws)[0]
for urn, likelihood, posterior in zip(urns.classes_, likelihoods, posteriors, strict=True):
    print(f"{urn}: likelihood {likelihood:.6f}, posterior {posterior:.4f}")
print(f"Most probable: {urns.predict(draws)[0]}")
