"""The default classifiers beside MiniRocket and DTW, on one thread, and how they scale."""

from importlib.util import find_spec

import numpy as np
import real_data
from sklearn.metrics import accuracy_score, log_loss
from threadpoolctl import threadpool_limits
from timing import once, time_and_memory

from skhmm import DiscriminativeHMMClassifier, HMMClassifier

SYMBOLS = {"splice": False, "langid": False, "recognition/genes": False, "recognition/scop": False}
SYMBOLS |= {"recognition/hdfs": True, "recognition/snips": True}  # whether the symbols are words


def ours(kind):
    def run(X, y, X_test):
        classifier = kind(random_state=0).fit(X, y)
        proba = classifier.predict_proba(X_test)
        return classifier.classes_[proba.argmax(axis=1)], proba

    return run


def minirocket(X, y, X_test):
    from aeon.classification.convolution_based import MiniRocketClassifier

    return MiniRocketClassifier(random_state=0).fit(X, y).predict(X_test), None


def dtw(X, y, X_test):
    from dtaidistance.dtw_ndim import distance_fast

    return y[[np.argmin([distance_fast(x, known) for known in X]) for x in X_test]], None


def for_peers(X, X_test, resample):
    """Standardise and bridge gaps; MiniRocket also needs one length. This is not timed."""
    steps = np.vstack(X)
    centre, spread = np.nanmean(steps, axis=0), np.nanstd(steps, axis=0)
    length = max(9, int(np.median(list(map(len, X)))))

    def prepare(x):
        times = np.linspace(0, len(x) - 1, length if resample else len(x))
        channels = ((x - centre) / spread).T
        filled = np.array([np.interp(times, np.flatnonzero(c == c), c[c == c]) for c in channels])
        return filled if resample else filled.T.copy()

    return [(np.array if resample else list)([prepare(x) for x in part]) for part in (X, X_test)]


OURS = {"HMMClassifier": ours(HMMClassifier), "Discriminative": ours(DiscriminativeHMMClassifier)}
PEERS = {"MiniRocket": ("aeon", minirocket), "DTW": ("dtaidistance", dtw)}


def measure(method, X, y, X_test, y_test):
    if method in (minirocket, dtw):
        X, X_test = for_peers(X, X_test, resample=method is minirocket)
    seconds, (predicted, proba) = once(lambda: method(X, y, X_test))
    loss = np.nan if proba is None else log_loss(y_test, proba, labels=np.unique(y))
    return 100 * accuracy_score(y_test, predicted), loss, seconds


def show(name, results):
    print(f"{name:18}", *("{:8.1f}% {:5.2f} {:6.2f} s".format(*row) for row in results), flush=True)


def compare():
    methods = OURS | {name: run for name, (package, run) in PEERS.items() if find_spec(package)}
    files = sorted((real_data.FOLDER / "recognition").glob("*.npz"))
    sets = {file.stem: real_data.recordings(file) for file in files}
    print(f"{'':18}", *(f"{name:>24}" for name in methods), "\nAccuracy, log-loss, fit and predict")
    for name in ("gunpoint", "ecg2lead", "dodgerloopday"):  # compile for each kind of input
        for method in methods.values():
            measure(method, *sets[name])
    table = []
    for name, data in sets.items():
        table.append([measure(method, *data) for method in methods.values()])
        show(name, table[-1])
    show("mean; total time", np.mean(table, axis=0) * [1, 1, len(table)])

    sets = {name: real_data.recordings(f"{name}.npz") for name in ("fsdd_mfcc", "japanese_vowels")}
    for name, has_words in SYMBOLS.items():
        X, y, X_test, y_test = real_data.labelled_strings(f"{name}.tsv.gz")
        if has_words:
            X, X_test = ([text.split() for text in part] for part in (X, X_test))
        sets[name.removeprefix("recognition/")] = X, y, X_test, y_test
    for name, data in sets.items():
        show(name, [measure(method, *data) for method in OURS.values()])


def scale():
    for n_sequences, n_channels, n_classes in ((2000, 3, 10), (20_000, 3, 10), (2000, 200, 100)):
        setup = f"""
            import numpy as np
            from skhmm import DiscriminativeHMMClassifier
            rng, y = np.random.default_rng(0), np.arange({n_sequences}) % {n_classes}
            X = rng.normal(size=({n_sequences}, 50, {n_channels}))
            X += 0.3 * rng.normal(size=({n_classes}, 5, {n_channels})).repeat(10, axis=1)[y]
            DiscriminativeHMMClassifier().fit(X[:20, :, :3], y[:20])
        """
        seconds, added, peak = time_and_memory(setup, "DiscriminativeHMMClassifier().fit(X, y)")
        print(
            f"{n_sequences:,} sequences of 50 x {n_channels}, {n_classes} classes: "
            f"{seconds:.1f} s, {added:.0f} MB added, {peak:.0f} MB in all"
        )


def main():
    if (real_data.FOLDER / "recognition").is_dir():
        with threadpool_limits(1):
            compare()
    else:
        print("comparison skipped: the real data sets are absent")
    scale()
