"""Profile HMMs against enumeration, a plain recursion in logs, and planted families."""

import itertools
import tracemalloc
from collections import Counter
from functools import cache

import numpy as np
import pandas as pd
import pytest
import real_data
from Bio.Align import MultipleSeqAlignment, substitution_matrices
from Bio.Seq import Seq
from Bio.SeqRecord import SeqRecord
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp
from scipy.stats import chisquare
from sklearn.metrics import adjusted_rand_score, roc_auc_score
from sklearn.model_selection import GridSearchCV

from skhmm import HMMClassifier, HMMClusterer, HMMOutlierDetector, ProfileHMMEstimator
from skhmm.plot import plot_profile
from skhmm.profile import alphabets
from skhmm.profile.recursions import ENTRY, EXIT

DNA, PROTEIN = "ACGT", "ACDEFGHIKLMNPQRSTVWY"
FLANK_MEANS = np.array([0, 2, 20, 200, 2e3, 2e4, 2e5])


def random_text(rng, length, letters=PROTEIN):
    return "".join(rng.choice(list(letters), length))


def random_profile(n_columns, letters="ab", seed=0):
    rng = np.random.default_rng(seed)
    model = ProfileHMMEstimator.from_alignment([letters[0] * n_columns], alphabet=letters)
    model.emissionprob_ = rng.dirichlet(np.ones(len(letters)), n_columns)
    model.background_ = rng.dirichlet(np.full(len(letters), 5))
    model.entry_proba_ = rng.dirichlet(np.ones(n_columns))
    model.exit_proba_ = np.append(rng.random(n_columns - 1) / n_columns, 1)
    moves = rng.dirichlet([4, 1, 1], (n_columns - 1, 3))
    moves[-1:, :, 2] = 0
    model.transition_proba_ = moves / moves.sum(axis=2, keepdims=True)
    model.flank_proba_ = np.pad([[0.7, 0.3], [0.5, 0.5]], ((0, 0), (0, 5)))
    return model


def flank(model, side, length):
    return model.flank_proba_[side] @ (
        (FLANK_MEANS / (1 + FLANK_MEANS)) ** length / (1 + FLANK_MEANS)
    )


def all_paths(model, text):
    """Yield the probability of each path, its moves as (column, kind), and its matches."""
    x = [model.symbols_.tolist().index(letter) for letter in text]

    def walk(p, i, k, state, moves, matches):
        if state < 2:
            if i == len(x):
                return
            p *= model.background_[x[i]] if state else model.emissionprob_[k, x[i]]
            i, matches = i + 1, matches if state else [*matches, (i, k)]
        if state == 0:
            rest = flank(model, 1, len(x) - i) * model.background_[x[i:]].prod()
            yield p * model.exit_proba_[k] * rest, [*moves, (k, EXIT)], matches
            p *= 1 - model.exit_proba_[k]
        for new in range(3 * (k < model.n_columns_ - 1)):
            q = p * model.transition_proba_[k, state, new]
            yield from walk(q, i, k + (new != 1), new, [*moves, (k, 3 * state + new)], matches)

    for i, k in itertools.product(range(len(x)), range(model.n_columns_)):
        p = flank(model, 0, i) * model.background_[x[:i]].prod() * model.entry_proba_[k]
        yield from walk(p, i, k, 0, [(k, ENTRY)], [])


@np.errstate(divide="ignore")
def forward_in_logs(model, text):
    """The textbook recursion, over one antidiagonal of the table at a time."""
    x, n = np.array([model.symbols_.tolist().index(letter) for letter in text]), model.n_columns_
    moves = np.pad(model.transition_proba_, ((0, 1), (0, 0), (0, 0)))
    moves[:, 0] *= 1 - model.exit_proba_[:, np.newaxis]
    moves, odds = np.log(moves), np.log(model.emissionprob_ / model.background_)
    left, right = (np.log([flank(model, side, i) for i in range(len(x))]) for side in (0, 1))
    f = np.full((len(x) + 1, n + 1, 3), -np.inf)  # the last row and column stand for -1
    for diagonal in range(len(x) + n - 1):
        k = np.arange(max(0, diagonal - len(x) + 1), min(n, diagonal + 1))
        i = diagonal - k
        for state, (up, back) in enumerate([(1, 1), (1, 0), (0, 1)]):
            f[i, k, state] = np.logaddexp.reduce(f[i - up, k - back] + moves[k - back, :, state], 1)
        f[i, k, 0] = (
            np.logaddexp(f[i, k, 0], left[i] + np.log(model.entry_proba_[k])) + odds[k, x[i]]
        )
    ends = f[:-1, :-1, 0] + np.log(model.exit_proba_) + right[::-1, np.newaxis]
    return logsumexp(ends) + np.log(model.background_[x]).sum()


def expected_counts(model, X, weights):
    passes, _ = model._passes(model._read_encoded(X)[1])
    return passes.expect(model._profile(), np.asarray(weights, float))[1]


def planted(seed, letters=PROTEIN, n=24, length=40, flanks=0, noise=0.2):
    """Return an ancestor, its descendants, and their rows of the true alignment."""
    rng = np.random.default_rng(seed)
    ancestor, rows = random_text(rng, length, letters), []
    for _ in range(n):
        changed = [rng.choice(list(letters)) if rng.random() < noise else a for a in ancestor]
        changed[rng.integers(5, 35)] = "-" if rng.random() < 0.5 else letters[0]
        loop = random_text(rng, 3 * (rng.random() < 0.3), letters).lower()
        cut = rng.integers(5, 35)
        left, right = (random_text(rng, rng.integers(flanks + 1), letters).lower() for _ in "lr")
        rows.append("".join([left, *changed[:cut], loop, *changed[cut:], right]))
    return ancestor, [row.replace("-", "").upper() for row in rows], rows


@cache
def fitted():
    ancestor, X, _ = planted(0)
    return ProfileHMMEstimator(random_state=0).fit(X), ancestor, X


@pytest.mark.parametrize("n_columns", [1, 2, 4])
def test_likelihoods_and_counts_match_enumeration(n_columns):
    model, X, weights = random_profile(n_columns), ["b", "ab", "abba", "babaa"], [1, 2, 0.5, 3]
    moves, emissions, totals = np.zeros((n_columns, 11)), np.zeros((n_columns, 2)), []
    flanks = np.zeros((2, 5))
    for text, weight in zip(X, weights, strict=True):
        paths = list(all_paths(model, text))
        totals.append(sum(p for p, _, _ in paths))
        for p, steps, matches in paths:
            share = weight * p / totals[-1]
            np.add.at(moves, tuple(zip(*steps, strict=True)), share)
            flanks[[0, 1], [matches[0][0], len(text) - 1 - matches[-1][0]]] += share
            for i, k in matches:
                emissions[k, "ab".index(text[i])] += share
    assert_allclose(model.score_samples(X), np.log(totals), rtol=1e-12)
    counts = expected_counts(model, X, weights)
    assert_allclose(counts["moves"], moves, atol=1e-12)
    assert_allclose(counts["codes"][:, 2:], emissions, atol=1e-6)
    assert_allclose(counts["flanks"], flanks, atol=1e-12)


@pytest.mark.parametrize("seed", range(4))
def test_the_alignment_has_the_most_expected_matches(seed):
    model, text = random_profile(4, seed=seed), "abbab"
    paths, posterior = list(all_paths(model, text)), np.zeros((5, 4))
    for p, _, matches in paths:
        posterior[tuple(zip(*matches, strict=True))] += p / sum(p for p, _, _ in paths)
    best = max(sum(posterior[match] for match in matches) for _, _, matches in paths)
    columns = model.predict([text])[0]
    assert sum(posterior[i, k] for i, k in enumerate(columns) if k >= 0) > best - 0.02
    assert (np.diff(columns[columns >= 0]) > 0).all()


def test_likelihoods_are_the_distribution_that_sample_draws_from():
    model = random_profile(3)
    by_length = np.exp(model.score_samples([[None] * n for n in range(1, 120)]))
    assert_allclose(by_length.sum(), 1)
    X = ["".join(x) for n in range(1, 5) for x in itertools.product("ab", repeat=n)]
    expected = np.exp(model.score_samples(X))
    assert_allclose(expected.sum(), by_length[:4].sum())
    drawn, columns = model.sample(20_000, random_state=0)
    seen = Counter(drawn)
    seen = [seen[x] for x in X]
    expected = 20_000 * np.append(expected, 1 - expected.sum())
    assert chisquare([*seen, 20_000 - sum(seen)], expected).pvalue > 0.01
    letters = np.array(list("".join(drawn)))[np.concatenate(columns) == 1]
    assert_allclose(np.mean(letters == "a"), model.emissionprob_[1, 0], atol=0.02)


def test_the_odds_of_random_sequences_average_at_most_one():
    model, X = random_profile(2), list(map("".join, itertools.product("ab", repeat=10)))
    chances = [
        model.background_[0] ** x.count("a") * model.background_[1] ** x.count("b") for x in X
    ]
    assert 0.85 < chances @ 2 ** model.log_odds(X) <= 1


def test_steps_are_conditional_probabilities():
    model = random_profile(35)
    steps = HMMClassifier.from_estimators({0: model}).explain(["ab-ba", "a" * 70])
    assert_allclose([s.sum() for s in steps], model.score_samples(["abba", "a" * 70]))
    completions = [[*"abb", *[None] * n] for n in range(250)]
    assert_allclose(steps[0][:4].sum(), logsumexp(model.score_samples(completions)))


def test_counts_are_the_gradient_across_blocks():
    model, rng = random_profile(70, "abcd"), np.random.default_rng(0)
    X = [*model.sample(20, rng)[0], random_text(rng, 100, "abcd")]
    assert_allclose(model.score_samples(X)[-3:], [forward_in_logs(model, x) for x in X[-3:]])
    counts, before = expected_counts(model, X, np.ones(21)), model.log_likelihood(X)
    change = 1e-7 * rng.normal(size=(70, 4))
    change -= (change * model.emissionprob_).sum(axis=1, keepdims=True)
    model.emissionprob_ = model.emissionprob_ * (1 + change)
    expected = (counts["codes"][:, 2:] * change).sum()
    assert_allclose(model.log_likelihood(X) - before, expected, rtol=1e-4)
    assert_allclose(counts["moves"][:, [ENTRY, EXIT]].sum(axis=0), 21, rtol=1e-5)


def test_a_better_second_copy_is_found_beyond_the_range_of_a_float():
    rng = np.random.default_rng(0)
    gene = random_text(rng, 420)
    model = ProfileHMMEstimator.from_alignment([gene] * 500)
    text = gene[:390] + random_text(rng, 100) + gene
    assert model.log_odds([gene[:390]])[0] > 1500
    assert_allclose(model.score_samples([text]), forward_in_logs(model, text), rtol=1e-10)
    assert model.align([text])[0] == text[:490].lower() + gene
    assert model.align([gene * 2])[0] in (gene + gene.lower(), gene.lower() + gene)


def test_thirty_thousand_residues():
    model, ancestor, X = fitted()
    left, right = (random_text(np.random.default_rng(seed), 15_000) for seed in (1, 2))
    text = left + ancestor + right
    tracemalloc.start()
    row = model.align([text])[0]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert row == left.lower() + ancestor + right.lower()
    assert peak < 60e6
    alone, within, without = model.log_odds([ancestor, text, left + right])
    assert_allclose(within, alone - np.log2(len(text) / len(ancestor)), atol=0.1)
    assert within > 100 > 0 > without
    assert np.isfinite(model.score_samples([text])).all()
    assert ProfileHMMEstimator(n_init=1, max_iter=2).fit([*X, text]).consensus_ == ancestor


@pytest.mark.parametrize(("letters", "flanks"), [(PROTEIN, 0), (PROTEIN, 100), (DNA, 0), (DNA, 60)])
def test_a_planted_family_is_recovered(letters, flanks):
    ancestor, X, rows = planted(1, letters, flanks=flanks, noise=0.15)
    model = ProfileHMMEstimator(random_state=0).fit([*X, *(x[:15] for x in X[: 8 * (not flanks)])])
    assert model.alphabet_ == ("dna" if letters == DNA else "protein")
    assert model.consensus_ == ancestor
    true = ProfileHMMEstimator.from_alignment(rows)
    assert true.consensus_ == ancestor
    columns = [
        [k for k, c in enumerate(r.translate(dict.fromkeys(range(97, 123)))) if c != "-"]
        for r in rows
    ]
    found = [
        p[[c.isupper() for c in r if c != "-"]] for p, r in zip(model.predict(X), rows, strict=True)
    ]
    assert np.mean(np.concatenate(found) == np.concatenate(columns)) > 0.93
    assert model.align([ancestor[10:28]])[0] == "-" * 10 + ancestor[10:28] + "-" * 12


@pytest.mark.parametrize("n_columns", [1, 12, 40, 55])
def test_a_given_number_of_columns(n_columns):
    _, ancestor, X = fitted()
    model = ProfileHMMEstimator(n_columns, n_init=1, random_state=0).fit(X)
    assert model.emissionprob_.shape == (n_columns, 20)
    assert model.consensus_ in ancestor or n_columns > 40
    assert [row.replace("-", "").upper() for row in model.align(X)] == X


def test_every_form_of_the_data_gives_the_same_profile():
    model, _, X = fitted()
    records = [SeqRecord(Seq(x)) for x in X]
    for form in (
        X[::-1],
        [*X, ""],
        [x[:9].lower() + "-.\n" + x[9:] + "*" for x in X],
        records,
        pd.Series(X, index=range(24, 0, -1)),
        [list(x) for x in X],
    ):
        same = ProfileHMMEstimator(n_jobs=2, random_state=0).fit(form)
        assert_array_equal(same.emissionprob_, model.emissionprob_)
    assert_array_equal(model.align(records), model.align(X))
    weights = np.arange(24) % 3
    weighted = ProfileHMMEstimator(random_state=0).fit(X, sample_weight=weights)
    repeated = ProfileHMMEstimator(random_state=0).fit(np.repeat(X, weights))
    assert_allclose(weighted.score_samples(X), repeated.score_samples(X))
    shares = ProfileHMMEstimator(random_state=0).fit(X, sample_weight=np.full(24, 1 / 24))
    assert_allclose(shares.score_samples(X), model.score_samples(X))
    assert model.score_samples(["", "--"]).tolist() == [0, 0]
    assert model.align([""])[0] == "-" * 40


def test_threads_and_many_sequences():
    model, ancestor, _ = fitted()
    X = model.sample(600, random_state=0)[0]
    one, two = (
        ProfileHMMEstimator(n_init=1, max_iter=2, n_jobs=n, random_state=0).fit(X) for n in (1, 2)
    )
    assert_array_equal(one.transition_proba_, two.transition_proba_)
    assert one.consensus_ == ancestor


def test_ambiguous_letters_sum_over_their_meanings():
    model = ProfileHMMEstimator.from_alignment(["ACGUAC", "ACGUNC", "AUGUAC"])
    assert (model.alphabet_, model.consensus_) == ("rna", "ACGUAC")
    for letter, meanings in [("R", "AG"), ("n", "ACGU"), ("T", "U"), ("B", "CGU"), (None, "ACGU")]:
        expected = logsumexp(model.score_samples([f"AC{m}UAC" for m in meanings]))
        assert_allclose(model.score_samples([["A", "C", letter, *"UAC"]]), expected)
    assert model.align(["acNTAC", ["A", None, *"GUAC"]]).tolist() == ["ACNTAC", "ANGUAC"]
    protein = fitted()[0]
    assert_allclose(
        protein.score_samples(["WBW"]), logsumexp(protein.score_samples(["WDW", "WNW"]))
    )


def test_substitutions_follow_blosum62():
    composition, substitutes = alphabets._blosum()
    table = substitution_matrices.load("BLOSUM62")
    scores = [[table[a][b] for b in PROTEIN] for a in PROTEIN]
    assert_allclose(np.log(substitutes / composition) / 0.324, scores, atol=0.01)
    assert_allclose(substitutes.sum(axis=1), 1, atol=1e-3)


def test_other_alphabets():
    steps = ["log in", "search", "view", "add", "pay", "log out"]
    model = ProfileHMMEstimator().fit([steps] * 8 + [steps[:2] + steps[3:]])
    assert (model.alphabet_, model.consensus_) == ("other", steps)
    assert model.align([["help", *steps[:3], *steps[4:]]])[0] == [*steps[:3], None, *steps[4:]]
    assert set(model.sample(1, random_state=0)[0][0]) <= set(steps)
    words = ProfileHMMEstimator().fit(["bonjour", "Bonjour", "bonjou", "bonsoir", "bonjour"])
    assert words.align(["xxbonour"])[0] == "xxBON-OUR"
    morse = ProfileHMMEstimator(alphabet=".-").fit(["...---..."] * 3)
    assert morse.consensus_ == "...---..."


def test_from_alignment():
    rows = [
        "AC-GTA",
        "ACAGTA",
        "AC.GTA",
        "a--gta",
        "----T-",
        "----T-",
        "----T-",
        "----T-",
        "----T-",
    ]
    rows = rows[:4] * 4 + rows[4:] * 4  # the fragments are most of the rows
    model = ProfileHMMEstimator.from_alignment(rows)
    assert model.consensus_ == "ACGTA"
    records = MultipleSeqAlignment([SeqRecord(Seq(row)) for row in rows])
    assert_array_equal(ProfileHMMEstimator.from_alignment(records).entry_proba_, model.entry_proba_)
    assert ProfileHMMEstimator.from_alignment(rows, n_columns=6).consensus_ == "ACAGTA"
    for a2m in (["ACgg-T", "ACaa-T", "tAC-T", "ACGT"], [".ACgg-T", "tAC..-T", ".ACaaGT"]):
        assert ProfileHMMEstimator.from_alignment(a2m).consensus_ == "ACGT"


def test_it_serves_the_recognisers():
    families = [planted(seed, n=16, noise=0.4)[1] for seed in (3, 4)]
    X, y = np.concatenate(families), np.repeat([0, 1], 16)
    quick = ProfileHMMEstimator(n_init=1, max_iter=3)
    search = GridSearchCV(
        HMMClassifier(quick, random_state=0), {"estimator__n_columns": [30]}, cv=2
    )
    assert search.fit(X, y).best_score_ == 1
    labels = HMMClusterer(estimator=quick, n_init=2, random_state=0).fit_predict(X)
    assert adjusted_rand_score(y, labels) == 1
    detector = HMMOutlierDetector(quick, random_state=0).fit(X[:10])
    assert roc_auc_score(y[10:], -detector.score_samples(X[10:])) == 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fitted()[0].align(["MKV", "MK1"]), "Sequence 1 has '1' at position 2.*'protein'"),
        (lambda: ProfileHMMEstimator(alphabet="DNA").fit(["ACGE"]), "'E' at position 3.*'dna'"),
        (lambda: ProfileHMMEstimator(alphabet="proteinn").fit(["MKV"]), "alphabet must be"),
        (lambda: ProfileHMMEstimator().fit(["---", ".."]), "besides gaps"),
        (lambda: ProfileHMMEstimator(alphabet="dna").fit(["---"]), "no residue"),
        (lambda: ProfileHMMEstimator().fit(pd.DataFrame({"a": ["ACGT"] * 3})), r"df\['name'\]"),
        (lambda: ProfileHMMEstimator.from_alignment(["ACG", "AC"]), "row 1 has 2"),
        (lambda: ProfileHMMEstimator().fit([("a", "MKVLAWGH"), ("b", "MKVLW")]), "sequences alone"),
        (lambda: ProfileHMMEstimator(10_001).fit(["ACGT"]), "from 1 to 10,000"),
        (lambda: ProfileHMMEstimator().fit(["ACGT" * 3000]), "12,000 columns, over the limit"),
        (lambda: fitted()[0].align(["A" * 10**6]), "over the limit of 976,562"),
        (lambda: fitted()[0].log_odds(["A" * (10**7 + 1)]), "over the limit of 10,000,000"),
        (lambda: ProfileHMMEstimator().fit([list(range(2001))]), "2,000 distinct symbols"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_plot_profile():
    model = ProfileHMMEstimator.from_alignment([["$a^$", " ", "b"]] * 20)
    ax = plot_profile(model, start=1)
    ax.figure.canvas.draw()
    assert ax.get_xlim() == (0.5, 2.5)
    p, tallest = model.emissionprob_[2], ax.collections[0].get_paths()[3].get_extents()
    bits = p @ np.log2(p / model.background_)
    assert_allclose([tallest.y1, tallest.height, tallest.x0], [bits, bits * p.max(), 1.55])
    pyplot.close(ax.figure)


@pytest.mark.skipif(not real_data.FOLDER.exists(), reason="the real data sets are absent")
def test_a_real_family():
    sequences, references = real_data.protein_families()[2]
    model = ProfileHMMEstimator(random_state=0).fit(sequences)
    assert real_data.alignment_score(model.predict(sequences), references) > 0.9
