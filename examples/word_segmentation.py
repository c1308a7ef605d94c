"""Split text that has no spaces into words, by tagging its characters.

A file has a character, a tab and a tag on each line, and a blank line after each sentence. The
tags are B, M and E for a word's beginning, middle and end, and S for a word of one character.
With one file, every fifth sentence is held out. With none, a tiny model-labelled sample is used.
"""

import argparse
import re

from _files import SAMPLES, explained, read_tagged, read_train_and_test

from skhmm import HMMTagger

WORD = "S|BM*E"


def read_segmented(path):
    X, y = read_tagged(path)
    for number, tags in enumerate(y, 1):
        if set(tags) - set("BMES") or not re.fullmatch(f"({WORD})*", "".join(tags)):
            raise ValueError(
                f"the tags of sentence {number} must spell words as S, B E, B M E and so on; "
                f"got {' '.join(tags):.80}."
            )
    return X, y


def find_words(tags):
    return [word.span() for word in re.finditer(WORD, "".join(tags))]


def all_words(tagged):
    return {(number, span) for number, tags in enumerate(tagged) for span in find_words(tags)}


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("train", nargs="?", default=SAMPLES / "word_boundaries.tsv")
parser.add_argument("test", nargs="?")
args = parser.parse_args()

X, y, X_test, y_test = read_train_and_test(args.train, args.test, read_segmented)
# With only the moves that training shows, the tags always spell whole words.
with explained(args.train):
    tagger = HMMTagger(forbid_unseen_transitions=True).fit(X, y)
with explained(args.test or args.train):
    predicted = tagger.predict(X_test)

found, true = all_words(predicted), all_words(y_test)
print(f"Trained on {len(X)} sentences, {sum(map(len, X))} characters")
print(
    f"Held-out word F1: {2 * len(found & true) / (len(found) + len(true)):.1%} of {len(true)} words"
)
for characters, tags in zip(X_test[:3], predicted[:3], strict=True):
    print(*("".join(characters[start:stop]) for start, stop in find_words(tags)), sep=" / ")
