"""Word errors and times of the default transcriber, on strings of five held-out recordings."""

import numpy as np
import real_data
from timing import once

from skhmm import HMMTranscriber

SETS = ["fsdd_mfcc.npz", "japanese_vowels.npz", "recognition/pendigits.npz"]


def simulated(n_words, n_recordings):
    """Strings of six words, each made of three to six of 30 noisy sounds in 13 channels."""
    rng = np.random.default_rng(0)
    sounds = rng.normal(size=(30, 13))
    words = [rng.choice(sounds, rng.integers(3, 7)) for _ in range(n_words)]
    y = rng.integers(n_words, size=(n_recordings, 6))
    clean = (np.vstack([words[word] for word in row]) for row in y)
    return [rng.normal(x.repeat(rng.integers(2, 6, len(x)), axis=0)) for x in clean], y


def report(name, training, test):
    fitting, model = once(lambda: HMMTranscriber(random_state=0).fit(*training))
    decoding, score = once(lambda: model.score(*test))
    print(f"{name:50} {1 - score:7.1%} {fitting:7.1f} s {decoding:7.2f} s", flush=True)


def main():
    HMMTranscriber().fit(*simulated(2, 10)).score(*simulated(2, 2))  # to compile
    print(f"{'':50} {'errors':>7} {'fit':>9} {'decode':>9}")
    for name in SETS if real_data.FOLDER.is_dir() else ():
        X, y, X_test, y_test = real_data.recordings(name)
        test = real_data.strings(X_test, y_test, 5)
        report(f"{name}, from isolated words", (X, y), test)
        report(f"{name}, from transcripts", real_data.strings(X, y, 5), test)
    X, y = simulated(300, 600)
    report("300 simulated words, from transcripts", (X[:500], y[:500]), (X[500:], y[500:]))
