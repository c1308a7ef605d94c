"""Tag words with their parts of speech.

A file has a word, a tab and a tag on each line, and a blank line after each sentence. Further
columns are ignored. With one file, every fifth sentence is held out. With none, a tiny
model-labelled sample is used.
"""

import argparse

from _files import SAMPLES, explained, read_train_and_test

from skhmm import HMMTagger

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("train", nargs="?", default=SAMPLES / "parts_of_speech.tsv")
parser.add_argument("test", nargs="?")
parser.add_argument(
    "--text", default="They watch the watch closely .", help="tokens to tag, between spaces"
)
args = parser.parse_args()

X, y, X_test, y_test = read_train_and_test(args.train, args.test)
with explained(args.train):
    tagger = HMMTagger().fit(X, y)
print(f"Trained on {len(X)} sentences, {sum(map(len, X))} words, {len(tagger.classes_)} tags")
print("Tags:", *tagger.classes_)
print(f"Held-out accuracy: {tagger.score(X_test, y_test):.1%} of {sum(map(len, X_test))} words")

words = args.text.split()
tags = tagger.predict([words])[0]
print(*(f"{word}/{tag}" for word, tag in zip(words, tags, strict=True)))
