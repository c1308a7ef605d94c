"""Find the places and days in travel requests, or any named spans, with a CRF.

A file has a word, a tab and a tag on each line, and a blank line after each sentence. B-name
begins a span, I-name continues it, and O is outside any. With one file, every fifth sentence is
held out. With none, requests are simulated.
"""

import argparse
import re

import numpy as np
from _files import explained, read_tagged, read_train_and_test

from skhmm import DiscriminativeHMMTagger, HMMTagger

CITIES = ["Oslo", "Lima", "Cairo", "Riga", "New York", "Cape Town", "San Jose", "Rio de Janeiro"]
DAYS = ["Monday", "Friday", "next Sunday", "May 3"]


def simulate(n, rng):
    """A day's role shows only in a verb two words before it, which an HMM can't see."""
    X, y = [], []
    for _ in range(n):
        words, tags = ["find", "a", "flight"], ["O"] * 3
        phrases = [("from", "origin"), ("to", "goal"), ("leaving on", "out"), ("back on", "home")]
        for lead, slot in rng.permutation(phrases)[: rng.integers(2, 5)].tolist():
            span = str(rng.choice(DAYS if lead.endswith("on") else CITIES)).split()
            words += lead.split() + span
            tags += ["O"] * len(lead.split()) + [f"B-{slot}"] + [f"I-{slot}"] * (len(span) - 1)
        X.append(words)
        y.append(tags)
    return X, y


def read_spans(path):
    X, y = read_tagged(path)
    if odd := [tag for tags in y for tag in tags if not re.fullmatch("O|[BI](-.+)?", tag)]:
        raise ValueError(f"each tag must be O, B-name or I-name; got {odd[0]!r}.")
    if all(tag == "O" for tags in y for tag in tags):
        raise ValueError("every tag is O, so there are no spans.")
    return X, y


def find_spans(tags):
    spans = []
    for i, tag in enumerate(tags):
        if tag[0] == "I" and spans and spans[-1][1:] == (i, tag[2:]):
            spans[-1] = (spans[-1][0], i + 1, tag[2:])
        elif tag != "O":
            spans.append((i, i + 1, tag[2:]))
    return spans


def all_spans(tagged):
    return {(number, span) for number, tags in enumerate(tagged) for span in find_spans(tags)}


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("train", nargs="?")
parser.add_argument("test", nargs="?")
parser.add_argument(
    "--text",
    default="find a flight back on Friday to Buenos Aires from Oslo",
    help="tokens to tag, between spaces",
)
args = parser.parse_args()

if args.train is None:
    rng = np.random.default_rng(0)
    X, y, X_test, y_test = *simulate(200, rng), *simulate(100, rng)
else:
    X, y, X_test, y_test = read_train_and_test(args.train, args.test, read_spans)

true = all_spans(y_test)
print(f"Trained on {len(X)} sentences; {len(true)} spans are held out")
crf = DiscriminativeHMMTagger()
for name, tagger in ("HMM", HMMTagger()), ("CRF", crf):
    with explained(args.train):
        found = all_spans(tagger.fit(X, y).predict(X_test))
    print(f"{name} span F1: {2 * len(found & true) / max(len(found) + len(true), 1):.1%}")

words = args.text.split()
for start, stop, name in find_spans(crf.predict([words])[0]):
    print(f"{name}: {' '.join(words[start:stop])}")

print("The strongest features of spans:")
weights = {pair: weight for pair, weight in crf.state_features_.items() if pair[1] != "O"}
for feature, tag in sorted(weights, key=weights.get, reverse=True)[:5]:
    print(f"  {weights[feature, tag]:+.1f} for {tag} from {feature}")
