"""Align a family of DNA, RNA or protein sequences, and draw its profile.

The file is FASTA, in either case of letters; any gaps in it are dropped. The result is aligned
FASTA, in which the profile's columns are upper case. Residues between those columns are lower
case, and are not aligned with each other. With no file, the family is simulated.
"""

import argparse
import re
import sys
from pathlib import Path

import numpy as np
from _files import explained, read_fasta

from skhmm import ProfileHMMEstimator


def simulate():
    rng, letters = np.random.default_rng(0), list("ACDEFGHIKLMNPQRSTVWY")
    ancestor, records = rng.choice(letters, 50), []
    for number in range(30):
        residues = np.where(rng.random(50) < 0.3, rng.choice(letters, 50), ancestor)
        left, loop, right = (rng.choice(letters, rng.geometric(0.6) - 1) for _ in range(3))
        kept = residues[rng.random(50) > 0.03]
        records.append(
            (f"protein_{number}", "".join([*left, *kept[:20], *loop, *kept[20:], *right]))
        )
    return records


def pad_insertions(rows):
    """Give A2M rows one length, by filling up the insertions between columns with gaps."""
    parts = [re.split("([A-Z-])", row) for row in rows]
    widths = [max(map(len, column)) for column in zip(*parts, strict=True)]
    return [
        left.rjust(widths[0], "-") + "".join(map(str.ljust, rest, widths[1:], "-" * len(rest)))
        for left, *rest in parts
    ]


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("file", nargs="?")
parser.add_argument("--output", help="the aligned FASTA to write (default: print it)")
parser.add_argument("--plot", help="an image of the profile to write, such as logo.png")
args = parser.parse_args()

with explained(args.file or "simulated"):
    records = read_fasta(args.file, "A-Z.*~-", "a residue") if args.file else simulate()
    if len(records) < 2:
        raise ValueError("expected two sequences or more, each under a line that starts with '>'.")
    titles, X = zip(*records, strict=True)
    profile = ProfileHMMEstimator(random_state=0).fit(X)
    rows = pad_insertions(profile.align(X))

fasta = "".join(f">{title}\n{row}\n" for title, row in zip(titles, rows, strict=True))
if args.output:
    with explained(args.output):
        Path(args.output).write_text(fasta, encoding="utf-8")
    print(f"{len(X)} {profile.alphabet_} sequences, {profile.n_columns_} columns")
    print(f"Consensus: {profile.consensus_}")
else:
    sys.stdout.reconfigure(encoding="utf-8")  # as the titles were read
    print(fasta, end="")
if args.plot:
    from skhmm.plot import plot_profile

    with explained(args.plot):
        plot_profile(profile).figure.savefig(args.plot)
