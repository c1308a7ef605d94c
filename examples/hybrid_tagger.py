"""Tag a simulated sensor's steps with a neural network inside an HMM.

Each activity is a noisy ring of readings, which no single Gaussian fits. The network learns the
rings, and the HMM adds that activities last.
"""

import numpy as np
from sklearn.neural_network import MLPClassifier

from skhmm import GaussianHMMEstimator, HMMTagger, MarkovChain

RADII = np.array([1.0, 1.6, 2.2])
activities = MarkovChain.from_parameters(
    startprob=np.full(3, 1 / 3),
    transmat=0.94 * np.eye(3) + 0.02,
    symbols=["rest", "walk", "run"],
)
y, states = activities.sample(n_sequences=60, n_steps=100, random_state=0)
rng = np.random.default_rng(0)
angles = rng.uniform(0, 2 * np.pi, states.shape)
radii = rng.normal(RADII[states], 0.4)
X = np.stack([radii * np.cos(angles), radii * np.sin(angles)], axis=-1)
X_train, X_test, y_train, y_test = X[:40], X[40:], y[:40], y[40:]

network = MLPClassifier((32,), learning_rate_init=0.02, tol=1e-3)
hybrid = HMMTagger(network, random_state=0).fit(X_train, y_train)
gaussian = HMMTagger(GaussianHMMEstimator()).fit(X_train, y_train)

alone = hybrid.estimator_.score(X_test.reshape(-1, 2), y_test.ravel())
print(f"Network alone, step by step: {alone:.1%}")
print(f"Gaussian HMM: {gaussian.score(X_test, y_test):.1%}")
print(f"Hybrid: {hybrid.score(X_test, y_test):.1%}")
