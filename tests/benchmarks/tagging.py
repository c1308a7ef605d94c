"""The taggers: their accuracy, their speed beside CRFsuite and NLTK, and their growth with size."""

import tempfile
import time

import numpy as np
import pycrfsuite
import real_data
from timing import best_time, time_and_memory

import skhmm

ALPHA = 0.1


def cpu_time(call):
    start = time.process_time()
    result = call()
    return time.process_time() - start, result


def accuracy():
    print(f"{'':12}{'one state a label':>22}{'HMMTagger()':>22}{'the CRF':>22}")
    taggers = (
        skhmm.HMMTagger(states_per_label=1, method="viterbi"),
        skhmm.HMMTagger(),
        skhmm.DiscriminativeHMMTagger(),
    )
    for name, measure in real_data.TAGGING_SCORES.items():
        (X, y), (test, answers) = (
            real_data.tagged(f"{name}_{p}.tsv.gz") for p in ("train", "test")
        )
        cells = []
        for tagger in taggers:
            seconds, _ = cpu_time(lambda: tagger.fit(X, y))  # noqa: B023
            cells.append(f"{100 * measure(answers, tagger.predict(test)):.2f} ({seconds:.2f} s)")
        chosen = f"{len(taggers[1].state_labels_)} states, {taggers[1].method_}"
        print(f"{name:12}" + "".join(f"{cell:>22}" for cell in cells), "", chosen, flush=True)


def as_dicts(words):
    """Features as sklearn-crfsuite's users write them."""
    padded = ["<s>", "<s>", *map(str.lower, words), "</s>", "</s>"]
    steps = []
    for i, word in enumerate(words):
        far_left, left, own, right, far_right = padded[i : i + 5]
        near = {"-2": far_left, "-1": left, "0": own, "+1": right, "+2": far_right}
        pairs = {"-1,0": f"{left} {own}", "0,+1": f"{own} {right}"}
        affixes = {"[:2]": own[:2], "[-2:]": own[-2:], "[-3:]": own[-3:]}
        kinds = {"bias": 1.0, "title": word.istitle(), "digit": word.isdigit()}
        steps.append(near | pairs | affixes | kinds)
    return steps


def with_crfsuite(X, y):
    settings = {"c2": ALPHA, "feature.possible_transitions": True}
    trainer = pycrfsuite.Trainer(params=settings, verbose=False)
    for steps, labels in zip(X, y, strict=True):
        trainer.append(steps, labels)
    with tempfile.TemporaryDirectory() as folder:
        trainer.train(f"{folder}/model")
    return trainer.logparser.last_iteration["loss"]


def crfsuite():
    """Both start from the same dicts. Ours runs until its objective is within 1e-5 of theirs."""
    for name, n in (("pos_en", None), ("seg_zh", None), ("atis", 500), ("structure", None)):
        sentences, y = (part[:n] for part in real_data.tagged(f"{name}_train.tsv.gz"))
        X = list(map(as_dicts, sentences))
        theirs, goal = cpu_time(lambda: with_crfsuite(X, y))  # noqa: B023
        tagger = skhmm.DiscriminativeHMMTagger(alpha=ALPHA, method="viterbi", tol=1e-7)
        n_iter = np.count_nonzero(-tagger.fit(X, y).history_ > goal * (1 + 1e-5)) + 1
        ours, _ = cpu_time(lambda: tagger.set_params(max_iter=n_iter).fit(X, y))  # noqa: B023
        print(
            f"{name}, {len(X):,} sequences: objective {-tagger.history_[-1]:.2f} in {ours:.2f} s; "
            f"CRFsuite {goal:.2f} in {theirs / ours:.1f}x as long",
            flush=True,
        )


def nltk():
    from nltk.probability import LidstoneProbDist
    from nltk.tag.hmm import HiddenMarkovModelTrainer

    X, y = real_data.tagged("pos_en_train.tsv.gz")
    test, _ = real_data.tagged("pos_en_test.tsv.gz")
    pairs = [list(zip(*sentence, strict=True)) for sentence in zip(X, y, strict=True)]

    def with_nltk():
        trained = HiddenMarkovModelTrainer().train_supervised(
            pairs, lambda counts, bins: LidstoneProbDist(counts, 0.1, bins)
        )
        return trained.tag_sents(test)

    ours, theirs = (
        best_time(lambda: skhmm.HMMTagger().fit(X, y).predict(test)),
        best_time(with_nltk),
    )
    print(f"English, fit and tag: {ours:.3f} s; NLTK takes {theirs / ours:.0f}x as long")


def growth():
    rng = np.random.default_rng(0)
    words = rng.zipf(1.2, (2500, 20)) % 5000
    for n_tags in (30, 300):
        tags = (words + (rng.random(words.shape) < 0.1)) % n_tags
        seconds = best_time(lambda: skhmm.HMMTagger().fit(words, tags))  # noqa: B023
        print(f"{words.size:,} tokens, {n_tags} tags: {seconds:.2f} s")
    setup = """
        import numpy as np, skhmm
        rng = np.random.default_rng(0)
        n = {n_tokens}
        letters = rng.choice(list("abcdefghijklmnop"), (n // 10, 8))
        words = np.array(["".join(word) for word in letters], object)
        repeats = rng.zipf(1.2, n - len(words)) % len(words)
        tokens = rng.permutation(np.append(np.arange(len(words)), repeats))
        tags = np.array(list("ABCDEFGHIJKLMNOPQ"), object)[(tokens + (rng.random(n) < 0.1)) % 17]
        X, y = words[tokens].reshape(-1, 20).tolist(), tags.reshape(-1, 20).tolist()
        skhmm.{tagger}().fit(X[:99], y[:99]).predict(X[:9])
    """
    jobs = ("HMMTagger", 100_000), ("HMMTagger", 1_000_000), ("DiscriminativeHMMTagger", 20_000)
    for tagger, n_tokens in jobs:
        job = f"skhmm.{tagger}().fit(X, y).predict(X)"
        seconds, _, peak = time_and_memory(setup.format(n_tokens=n_tokens, tagger=tagger), job)
        size = f"{n_tokens:,} tokens, {n_tokens // 10:,} words"
        print(f"{tagger}, {size}: {seconds:.2f} s, peak {peak:.0f} MB")


def main():
    if real_data.FOLDER.is_dir():
        X, y = (part[:100] for part in real_data.tagged("pos_en_train.tsv.gz"))
        skhmm.HMMTagger().fit(X, y), skhmm.DiscriminativeHMMTagger().fit(X, y)  # to compile them
        accuracy()
        crfsuite()
        nltk()
    growth()
