"""Profile HMMs: accuracy on real protein families, and speed beside HMMER."""

import numpy as np
import pyhmmer
from real_data import FOLDER, alignment_score, labelled_strings, protein_families
from timing import best_time, once

from skhmm import HMMClassifier, ProfileHMMEstimator


def accuracy():
    scores, seconds = [], 0.0
    for sequences, references in protein_families():
        taken, model = once(lambda X=sequences: ProfileHMMEstimator(random_state=0).fit(X))
        scores.append(alignment_score(model.predict(sequences), references))
        seconds += taken
    print(
        f"Alignment score {np.mean(scores):.3f}: {np.mean(scores[::2]):.3f} on the families used "
        f"for tuning, {np.mean(scores[1::2]):.3f} on the others; fitted in {seconds:.1f} s"
    )
    X, y, X_test, y_test = labelled_strings("recognition/scop.tsv.gz")
    seconds, model = once(lambda: HMMClassifier(ProfileHMMEstimator(), random_state=0).fit(X, y))
    print(f"SCOP accuracy {model.score(X_test, y_test):.1%}; fitted in {seconds:.1f} s")


def search(n_columns, n_proteins=2000):
    """Both libraries build a profile of one protein; 1% of the targets are drawn from it."""
    rng, amino = np.random.default_rng(0), pyhmmer.easel.Alphabet.amino()
    lengths = [n_columns, *rng.integers(50, 600, n_proteins)]
    query, *X = ("".join(rng.choice(list("ACDEFGHIKLMNPQRSTVWY"), n)) for n in lengths)
    model = ProfileHMMEstimator.from_alignment([query], n_jobs=1)
    X[::100] = model.sample(len(X[::100]), random_state=0)[0]

    def digital(text):
        return pyhmmer.easel.TextSequence(name="protein", sequence=text).digitize(amino)

    targets = pyhmmer.easel.DigitalSequenceBlock(amino, map(digital, X))
    background = pyhmmer.plan7.Background(amino)
    _, _, hmm = pyhmmer.plan7.Builder(amino).build(digital(query), background)

    def hmmer(**filters):
        return best_time(lambda: pyhmmer.plan7.Pipeline(amino, **filters).search_hmm(hmm, targets))

    ours = best_time(lambda: model.log_odds(X))
    unfiltered, filtered = hmmer(F1=1, F2=1, F3=1, bias_filter=False), hmmer()
    print(
        f"{n_proteins:,} proteins, {n_columns} columns: skhmm {ours:.3f} s; "
        f"pyhmmer {unfiltered:.3f} s without filters ({unfiltered / ours:.1f}x), "
        f"{filtered:.3f} s with ({filtered / ours:.2f}x)"
    )


def main():
    for n_columns in (50, 200, 800):
        search(n_columns)
    if FOLDER.exists():
        accuracy()
