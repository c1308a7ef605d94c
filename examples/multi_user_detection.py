"""Recover the bits of three senders who share one noisy channel with echoes.

Each sender multiplies every bit, +1 or -1, by its own code of a few chips. Echoes smear that
into the next bit's period, and the receiver hears the sum of all three, plus noise.

What arrives in one period thus depends on six bits: each sender's present and previous one. Those
are the hidden state, and Viterbi's algorithm finds the likeliest bits of all the senders at once.
A matched filter listens for one sender at a time, and takes the other two for noise.
"""

from itertools import product

import numpy as np

from skhmm import GaussianHMMEstimator

N_BITS = 20_000
CODES = np.array([[1, 1, 1, -1, 1], [1, -1, 1, 1, -1], [1, 1, -1, -1, -1]])
ECHOES = np.array([[1.0, 0.0, 0.5, 0.2], [0.8, 0.4, 0.0, -0.3], [0.6, -0.2, 0.3, 0.0]])
"""How strongly each sender is heard, 0 to 3 chips late."""
N_SENDERS, N_CHIPS = CODES.shape

# What one bit of each sender adds to its own period, and to the next.
pulses = np.zeros((N_SENDERS, 2 * N_CHIPS))
for pulse, code, echoes in zip(pulses, CODES, ECHOES, strict=True):
    pulse[: N_CHIPS + len(echoes) - 1] = np.convolve(code, echoes)
early, late = np.hsplit(pulses, 2)

# A state may follow another if its previous bits are the other's present ones.
present, previous = np.hsplit(np.array(list(product([-1, 1], repeat=2 * N_SENDERS))), 2)
may_follow = (present[:, np.newaxis] == previous).all(axis=2)

rng = np.random.default_rng(0)
bits = rng.choice([-1, 1], (N_BITS + 2, N_SENDERS))
signal = bits[1:] @ early + bits[:-1] @ late
sent = bits[1:-1]  # the first and the last bits are heard only in part

print(f"Share of wrong bits, of {N_BITS:,} from each sender")
print("noise  sender  matched filter  Viterbi")
for noise in (0.3, 0.5, 0.8):
    received = rng.normal(signal, noise)
    channel = GaussianHMMEstimator.from_parameters(
        startprob=np.full(len(present), 1 / len(present)),
        transmat=may_follow / 2**N_SENDERS,
        means=present @ early + previous @ late,
        covariances=np.full(len(present), noise**2),
    )
    by_viterbi = present[channel.predict(received)][:-1]
    by_filter = np.sign(received[:-1] @ early.T + received[1:] @ late.T)
    errors = np.mean(by_filter != sent, axis=0), np.mean(by_viterbi != sent, axis=0)
    for sender, (of_filter, of_viterbi) in enumerate(zip(*errors, strict=True), 1):
        print(f"{noise:5}  {sender:6}  {of_filter:14.2%}  {of_viterbi:7.2%}")
