"""Infer the course of a simulated disease from daily symptoms.

The stage is known only on the few days of a clinic visit. The tagger learns from those days and
from the unlabelled ones between them. The disease and its numbers are made up.
"""

import numpy as np

from skhmm import HMMTagger, MultinomialHMMEstimator, find_segments

STAGES = np.array(["well", "onset", "acute", "recovering"], dtype=object)
disease = MultinomialHMMEstimator.from_parameters(
    startprob=[1, 0, 0, 0],
    transmat=[[0.93, 0.07, 0, 0], [0, 0.75, 0.25, 0], [0, 0, 0.85, 0.15], [0.12, 0, 0, 0.88]],
    emissionprob=[
        [0.80, 0.12, 0.06, 0.02],
        [0.20, 0.60, 0.10, 0.10],
        [0.03, 0.12, 0.20, 0.65],
        [0.25, 0.15, 0.55, 0.05],
    ],
    symbols=["none", "tired", "cough", "fever"],
)
symptoms, states = disease.sample(n_sequences=400, n_steps=60, random_state=0)
stages = STAGES[states]
train, test = slice(300), slice(300, None)

is_visit = np.random.default_rng(0).random(stages[train].shape) < 0.05
labels = np.where(is_visit, stages[train], None)
# The diaries stop on day 60 whatever the stage, so this model has no end to learn.
tagger = HMMTagger(MultinomialHMMEstimator(), random_state=0).fit(symptoms[train], labels)

print(f"The stage is known on {is_visit.sum()} of {is_visit.size} training days")
print(f"Held-out accuracy: {tagger.score(symptoms[test], stages[test]):.1%}")
print(f"Accuracy of the true model: {np.mean(disease.predict(symptoms[test]) == states[test]):.1%}")

patient = symptoms[-1:]
print("One patient's inferred course:")
for start, stop, stage in find_segments(tagger.predict(patient)[0]):
    print(f"  days {start + 1} to {stop}: {stage}")
in_a_week = tagger.estimator_.forecast(patient, horizon=7).state_proba[0, -1]
chances = (f"{stage} {p:.2f}" for stage, p in zip(tagger.classes_, in_a_week, strict=True))
print("A week later:", ", ".join(chances))
