"""Segment a genome into stretches of different base composition.

The file is FASTA, or one sequence as plain text, in either case of letters. Ambiguous bases such
as N, and gaps (-), keep their place and favour no state. Positions count from 1 and include both
ends. With no file, the genome is simulated.
"""

import argparse
import re

import numpy as np
from _files import explained, read_fasta

from skhmm import MultinomialHMMEstimator, find_segments


def simulate():
    rng = np.random.default_rng(0)
    stretches = [(8000, 0.38), (5000, 0.6), (9000, 0.38), (3000, 0.6), (5000, 0.38)]
    parts = [
        rng.choice(list("ACGT"), length, p=np.array([1 - gc, gc, gc, 1 - gc]) / 2)
        for length, gc in stretches
    ]
    return [("simulated", "".join(np.concatenate(parts)))]


def read_genome(path):
    records = read_fasta(path, "ACGTUNRYSWKMBDHVX.-", "a base")
    genome = [(title.split()[0], bases.replace("U", "T")) for title, bases in records]
    if not any(re.search("[ACGT]{2}", bases) for _, bases in genome):
        raise ValueError("the file holds no DNA sequence.")
    return genome


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("file", nargs="?")
parser.add_argument("--states", type=int, default=2, help="kinds of stretch (default: 2)")
args = parser.parse_args()

model = MultinomialHMMEstimator(
    args.states, symbols="ACGT", handle_unknown="smooth", random_state=0
)
with explained(args.file or "simulated"):
    names, X = zip(*(read_genome(args.file) if args.file else simulate()), strict=True)
    model.fit(X)

gc_content = model.emissionprob_[:, 1:3].sum(axis=1)
for name, path in zip(names, model.predict(X), strict=True):
    segments = find_segments(path)
    print(f"{name}: {len(path)} bases, {len(segments)} segments")
    for start, stop, state in segments:
        print(f"  {start + 1} to {stop}: state {state}, which is {gc_content[state]:.0%} G+C")
