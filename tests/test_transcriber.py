"""The transcriber: exact on small networks, and right by default on planted words."""

import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
import real_data
from numpy.testing import assert_allclose
from scipy.special import logsumexp
from scipy.stats import norm
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skhmm import (
    ArcEmissionHMMEstimator,
    Deltas,
    GaussianHMMEstimator,
    GaussianMixtureHMMEstimator,
    HMMEstimator,
    HMMTranscriber,
    MarkovChain,
    MultinomialHMMEstimator,
    PerStep,
    PoissonHMMEstimator,
)
from skhmm.emissions import Gaussian, StudentT, VonMises
from skhmm.transcription import alignment
from skhmm.transcription.grammar import learn_bigram
from skhmm.transcription.networks import WordLoop

pytestmark = pytest.mark.filterwarnings("error")
WORDS = ["down", "left", "up"]


def planted(n, seed, lengths=(2, 5), pause=0.0, words=WORDS):
    """Recordings of words of three sounds each, their transcripts and their true runs."""
    sounds = np.random.default_rng(0).normal(0, 3, (len(words), 3, 4))
    rng, X, runs = np.random.default_rng(seed), [], []
    for _ in range(n):
        steps, mine = [], []
        for word in [*rng.integers(len(words), size=rng.integers(*lengths)), None]:
            steps += [np.zeros(4)] * (rng.integers(3, 12) * (rng.random() < pause))
            if word is not None:
                start = len(steps)
                steps += list(sounds[word].repeat(rng.integers(2, 6, 3), axis=0))
                mine.append((start, len(steps), words[word]))
        X.append(rng.normal(steps, 0.4))
        runs.append(mine)
    return X, [[word for *_, word in mine] for mine in runs], runs


@pytest.fixture(scope="module")
def fitted():
    return HMMTranscriber(random_state=0).fit(*planted(30, 1)[:2])


def random_network(seed):
    """A transcriber that is put together by hand, from words of one, two and three states."""
    rng = np.random.default_rng(seed)

    def word(n):
        moves = np.triu(rng.uniform(0.2, 1, (n, n)))
        moves /= moves.sum(axis=1, keepdims=True)
        moves[-1, -1] = rng.uniform(0.2, 0.8)
        return GaussianHMMEstimator.from_parameters(
            startprob=np.eye(n)[0],
            transmat=moves,
            endprob=1 - moves.sum(axis=1).clip(0, 1),
            means=rng.normal(0, 1.5, n),
            covariances=np.ones(n),
        )

    model, bigram = HMMTranscriber(), rng.dirichlet(np.ones(3), 4)
    bigram[1] = [0.3, 0.7, 0.0]
    model.words_, model.estimators_ = np.arange(3), [word(n) for n in (1, 2, 3)]
    model.pause_, model.pause_prob_ = (word(1), 0.3) if seed % 2 else (None, 0.0)
    model.grammar_ = MarkovChain.from_parameters(startprob=bigram[-1], transmat=bigram[:-1])
    model.grammar_weight_, model.insertion_penalty_ = rng.uniform(0.3, 1.5), rng.uniform(-3, 1)
    model.delta_scale_ = None
    return model, rng.normal(0, 1.5, 5)


def every_path(model, x):
    """List each path's log probability, without the grammar, and its runs of words."""
    p, hmms = model.pause_prob_, {**dict(enumerate(model.estimators_)), None: model.pause_}

    def through(hmm, steps):
        for path in itertools.combinations_with_replacement(range(hmm.n_states), len(steps)):
            if path[0] == 0 and path[-1] == hmm.n_states - 1:
                moves = np.log(hmm.transmat_[path[:-1], path[1:]]).sum() + np.log(hmm.endprob_[-1])
                yield moves + norm.logpdf(steps, hmm.means_[path, 0]).sum()

    scores = {
        (word, start, stop): list(through(hmm, x[start:stop])) if hmm else []
        for word, hmm in hmms.items()
        for start, stop in itertools.combinations(range(len(x) + 1), 2)
    }

    def onward(start, has_paused):
        no_pause = 0.0 if has_paused else np.log(1 - p)
        if start == len(x):
            yield no_pause, []
        for word, stop in itertools.product(hmms, range(start + 1, len(x) + 1)):
            for score in [] if word is None and has_paused else scores[word, start, stop]:
                for rest, runs in onward(stop, word is None):
                    if word is None:
                        yield np.log(p) + score + rest, runs
                    else:
                        yield no_pause + score + rest, [(start, stop, word), *runs]

    return list(onward(0, False))


@pytest.mark.parametrize("seed", range(12))
def test_decoding_and_alignment_match_enumeration(seed):
    model, x = random_network(seed)
    paths = [(score, runs, [w for *_, w in runs]) for score, runs in every_path(model, x)]
    bigram = np.vstack([model.grammar_.transmat_, model.grammar_.startprob_])

    def total(path):
        score, _, words = path
        with np.errstate(divide="ignore"):
            grammar = np.log(bigram[[-1, *words][:-1], words]).sum()
        return score + model.grammar_weight_ * grammar - model.insertion_penalty_ * len(words)

    assert model.predict([x]) == [max(paths, key=total)[2]]
    lexicon, batch = model._prepare([x])
    for words in ([0, 0], [2, 1], [1], [0, 1, 0]):
        mine = [path for path in paths if path[2] == words]
        best = max(mine)[0]
        ties = [runs for score, runs, _ in mine if score > best - 1e-9]
        assert model.align([x], [words])[0] in ties
        likelihood = alignment.Transcribed(batch, [np.array(words)]).expect(lexicon)[0]
        assert_allclose(likelihood, logsumexp([path[0] for path in mine]))


@pytest.mark.parametrize("lengths", [(2, 5), (1, 2)], ids=["connected", "isolated"])
@pytest.mark.parametrize("pause", [0.0, 0.5, 1.0])
def test_words_and_pauses_are_found_by_default(lengths, pause):
    model = HMMTranscriber(random_state=0).fit(*planted(40, 1, lengths, pause)[:2])
    X, y, runs = planted(15, 2, pause=pause)
    assert any(a == b for words in y for a, b in itertools.pairwise(words))
    assert model.predict(X) == y
    assert model.align(X, y) == runs
    assert model.pause_prob_ == pytest.approx(pause, abs=0.15)
    assert (model.pause_ is None) == (pause == 0)


def test_an_empty_transcript_teaches_the_pause():
    X, y, _ = planted(30, 1, (1, 2))
    quiet = list(np.random.default_rng(0).normal(0, 0.4, (3, 20, 4)))
    model = HMMTranscriber(random_state=0).fit([*X, *quiet, np.empty((0, 4))], y + 4 * [""])
    X, y, _ = planted(10, 2, pause=0.7)
    assert model.predict([*X, quiet[0], np.empty((0, 4))]) == [*y, [], []]
    assert model.align(quiet[:1], [[]]) == [[]]


def test_one_word_is_counted_and_words_seen_once_are_learned():
    model = HMMTranscriber(random_state=0).fit(*planted(20, 1, words=["go"])[:2])
    X, y, _ = planted(10, 2, words=["go"])
    assert model.predict(X) == y
    X, y, _ = planted(12, 1, (1, 2))
    once = [y.index([word]) for word in WORDS]
    model = HMMTranscriber(random_state=0).fit([X[i] for i in once], WORDS)
    assert model.score(*planted(20, 2)[:2]) > 0.95


def test_the_penalty_is_learned_from_isolated_words():
    """Each word is three waves, so a loop without a penalty hears it again at each of them."""
    rng = np.random.default_rng(0)
    y, waves = np.arange(60) % 2, np.tile(np.repeat([0, 1], 5), 3)
    X = [rng.normal(np.c_[waves, np.full(30, 3 * word)], 0.1) for word in y]
    test = np.reshape(X[40:], (10, 60, 2)), y[40:].reshape(10, 2)
    model = HMMTranscriber(GaussianHMMEstimator(2, n_init=1), pauses=False, random_state=0)
    assert model.fit(X[:40], y[:40]).score(*test) == 1
    assert model.set_params(insertion_penalty=0).fit(X[:40], y[:40]).score(*test) < 0


@pytest.mark.parametrize(
    ("estimator", "convert"),
    [
        (GaussianHMMEstimator(3, covariance_type="full"), np.asarray),
        (GaussianMixtureHMMEstimator(5, topology="left-right-skip", tol=0.01), np.asarray),
        (HMMEstimator(3, emissions=StudentT(), n_init=1, tol=0.01), np.asarray),
        (PoissonHMMEstimator(3, n_init=1), lambda x: (3 * x + 30).round().clip(0)),
        (MultinomialHMMEstimator(3), lambda x: [tuple(row) for row in np.sign(x).tolist()]),
        (None, lambda x: "".join(chr(97 + n) for n in (x > 0) @ [1, 2, 4, 8])),
        (None, lambda x: pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "c": x[:, 2] > 0})),
        (
            HMMEstimator(3, emissions={("a", "b"): Gaussian()}, n_init=1),
            lambda x: pd.DataFrame({"id": "x", "a": x[:, 0], "b": x[:, 1]}),
        ),
        (None, lambda x: np.where(x.round(3) * 1000 % 7 < 1, np.nan, x * 1e-6).astype("f4")),
    ],
)
def test_any_family_and_any_data(estimator, convert):
    (X, y, _), (X_test, y_test, _) = planted(30, 1), planted(15, 2)
    model = HMMTranscriber(estimator, random_state=0).fit(list(map(convert, X)), y)
    assert model.score(list(map(convert, X_test)), y_test) > 0.93
    if estimator is not None:
        assert {(type(m), m.n_states) for m in model.estimators_} == {
            (type(estimator), estimator.n_states)
        }


def test_a_grammar_tells_apart_words_that_sound_alike():
    sounds = {"go": "ggoo", "to": "ttuu", "buy": "bbaaii", "two": "ttuu"}
    y = [["go", "to"], ["buy", "two"], ["go", "to", "buy", "two"]] * 4
    X = ["".join(sounds[word] for word in words) for words in y]
    assert HMMTranscriber(random_state=0).fit(X, y).predict(X[:3]) == y[:3]

    odd = [["go", "two"], ["buy", "to"]]
    given = HMMTranscriber(grammar=MarkovChain().fit([*odd, ["unheard"]]), random_state=0)
    assert clone(given).fit(list(sounds.values()), list(sounds)).predict(X[:2]) == odd
    unfitted = HMMTranscriber(grammar=MarkovChain(transition_prior=0), random_state=0).fit(X, y)
    assert unfitted.grammar_.transmat_[1].tolist() == [0, 0, 1, 0]
    assert not hasattr(unfitted.grammar, "symbols_")


def test_the_learned_grammar_is_as_smooth_as_the_transcripts_warrant():
    rng = np.random.default_rng(0)
    chance = learn_bigram(list(rng.integers(20, size=(100, 5))), np.ones(100), 20)
    assert chance.max() < 0.1
    counting = learn_bigram(
        list((rng.integers(20, size=(100, 1)) + range(5)) % 20), np.ones(100), 20
    )
    assert counting[3, 4] > 0.8
    assert counting.min() > 0
    assert_allclose(counting.sum(axis=1), 1)


def test_a_large_loop_has_only_its_arcs(fitted):
    lexicon = fitted._prepare(planted(1, 0)[0])[0]
    chain = WordLoop(lexicon._replace(models=100 * lexicon.models)).chain(np.zeros((301, 300)))
    assert len(chain.arc_source) < 300**2 + 3 * chain.n_states


def test_one_long_recording(fitted):
    X, y, runs = planted(1, 3, (300, 301))
    assert fitted.predict(X) == y
    assert fitted.align(X, y) == runs


def test_score_counts_each_kind_of_error(fitted):
    X, y, _ = planted(1, 5, (4, 5))
    a, b, c, d = y[0]
    assert fitted.score(X, [[a, b, "unheard", d]]) == 3 / 4
    assert fitted.score(X, [[a, c, d]]) == pytest.approx(2 / 3)
    assert fitted.score(2 * X, [[a, b, c, d, a], y[0]], sample_weight=[2, 1]) == 1 - 2 / 14
    with pytest.warns(UserWarning, match="Check their type"):
        assert fitted.score(X, [[1, 2]]) == -1


def test_every_form_of_transcript_means_the_same(fitted):
    X, y, runs = planted(4, 2, (3, 4))
    texts = [" " + "  ".join(words) + "\n" for words in y]
    for form in (texts, np.array(y), pd.DataFrame(y), pd.Series(texts, [7, 5, 3, 1]), pd.Series(y)):
        assert fitted.align(X, form) == runs


def test_weights_threads_and_saving(fitted):
    X, y, _ = planted(30, 1)
    weights = [0, *np.ones(30)]
    model = HMMTranscriber(n_jobs=2, random_state=0).fit([X[0][:1], *X], ["a b", *y], weights)
    model = pickle.loads(pickle.dumps(model))
    assert model.words_.tolist() == WORDS
    assert model.insertion_penalty_ == fitted.insertion_penalty_
    assert np.array_equal(*(m.estimators_[0].emissions_.means_ for m in (model, fitted)))

    X, y = [np.array([0.0, 1.0]), np.array([3.0, 4.0])], ["a", "a"]
    model = HMMTranscriber(GaussianHMMEstimator(1), pauses=False).fit(X, y, sample_weight=[2, 1])
    assert_allclose(model.estimators_[0].means_, 1.5)


def test_stock_tools():
    X, y, _ = planted(24, 1)
    model = HMMTranscriber(GaussianHMMEstimator(n_init=1), pauses=False, insertion_penalty=5)
    grid = {"hmmtranscriber__estimator__n_states": [1, 3]}
    search = GridSearchCV(make_pipeline(Deltas(1), model), grid, cv=2, error_score="raise")
    assert search.fit(X, y).best_params_ == {"hmmtranscriber__estimator__n_states": 3}
    assert search.best_score_ > 0.95
    scaled = make_pipeline(PerStep(StandardScaler()), HMMTranscriber(random_state=0))
    assert scaled.fit(X[:12], y[:12]).predict(X[12:]) == y[12:]


def test_the_scale_of_small_weights_does_not_matter(fitted):
    small = clone(fitted).fit(*planted(30, 1)[:2], sample_weight=np.full(30, 1e-6))
    assert_allclose(*(m.estimators_[0].emissions_.covariances_ for m in (small, fitted)))


def test_raw_sound_and_a_lone_recording_are_pointed_out(fitted):
    with pytest.raises(UserWarning, match="4,000 steps a word, as raw sound"):
        HMMTranscriber().fit([np.sin(np.arange(8000))], ["a b"])
    with pytest.raises(ValueError, match=r"HMMTranscriber is expecting 4 .* pass \[X\]"):
        fitted.predict(planted(1, 0)[0][0])


@pytest.mark.parametrize("estimator", [None, GaussianHMMEstimator(3)])
def test_a_short_recording_is_named(estimator, fitted):
    X, y, _ = planted(20, 1, (3, 4))
    X[7] = X[7][:4]
    model = HMMTranscriber(estimator)
    with pytest.raises(ValueError, match="Recording 7 is too short.*4 steps, and its 3 word"):
        model.fit(X, y, sample_weight=np.arange(20))
    assert not hasattr(model, "words_")
    with pytest.raises(ValueError, match="Recording 7 is too short"):
        fitted.align(X, y)
    with pytest.warns(UserWarning, match=r"No words were found in the recordings \[1\]"):
        assert fitted.predict([X[0], X[0][:1]]) == [y[0], []]


@pytest.mark.parametrize(
    ("params", "y", "message"),
    [
        ({}, ["a"], "2 recordings, but y has 1"),
        ({}, "a b", "a transcript for each"),
        ({}, ["a", None], "transcript 1 holds None"),
        ({}, [["a", ["b"]], "a"], "transcript 0 holds"),
        ({}, [[], ""], "from 1 to 1,000 distinct words"),
        ({}, [range(1001), [0]], "from 1 to 1,000 distinct words"),
        ({"pauses": False}, ["a", ""], "Transcript 1 is empty"),
        ({"pauses": "yes"}, ["a", "b"], "pauses"),
        ({"insertion_penalty": np.inf}, ["a", "b"], "insertion_penalty"),
        ({"grammar_weight": -1}, ["a", "b"], "grammar_weight"),
        ({"grammar": MarkovChain(2)}, ["a", "b"], "order 1"),
        ({"grammar": MarkovChain().fit(["ac", "ca"])}, ["a", "b"], r"lacks the words \['b'\]"),
        ({"estimator": MarkovChain()}, ["a", "b"], "must be an skhmm HMM"),
        ({"estimator": ArcEmissionHMMEstimator()}, ["a", "b"], "states must emit"),
        ({"estimator": GaussianHMMEstimator(2, topology=np.ones((2, 2)))}, ["a", "b"], "move back"),
        ({"estimator": GaussianHMMEstimator(durations="poisson")}, ["a", "b"], "durations"),
    ],
)
def test_mistakes_are_named(params, y, message):
    with pytest.raises(ValueError, match=message):
        HMMTranscriber(**params).fit(planted(2, 0)[0], y)


def test_alignment_refuses_unknown_words_and_huge_trellises(fitted):
    with pytest.raises(ValueError, match="Transcript 0 has the word 'right'"):
        fitted.align(planted(1, 0)[0], ["up right"])
    with pytest.raises(ValueError, match="Recording 0 is too long to align"):
        fitted.align([np.random.default_rng(0).normal(size=(30_000, 4))], [2000 * ["up"]])


@pytest.mark.parametrize("n_words", [1, 5])
def test_spoken_digits(data_folder, n_words):
    """A third of the training data is enough for 4% errors; ``make bench`` uses it all."""
    X, y, X_test, y_test = real_data.recordings("fsdd_mfcc.npz")
    model = HMMTranscriber(random_state=0).fit(*real_data.strings(X[::3], y[::3], n_words))
    assert model.score(*real_data.strings(X_test, y_test, 5)) > 0.96


@pytest.mark.parametrize("value", [25.0, -9999.0])
def test_a_wild_reading_in_a_new_recording_changes_no_word(fitted, value):
    X, y, _ = planted(20, 2)
    gaps = [x.copy() for x in X]
    for number, (x, gap) in enumerate(zip(X, gaps, strict=True)):
        x[number % len(x), number % 4], gap[number % len(x), number % 4] = value, np.nan
    with pytest.warns(UserWarning, match=f"20 reading.*{value:g} in row 0 of recording 0"):
        found, runs = fitted.predict(X), fitted.align(X, y)
    assert found == y
    assert runs == fitted.align(gaps, y)
    assert X[0][0, 0] == value


def test_a_wild_reading_in_training_does_not_excuse_later_ones():
    def frames(seed):
        X, y, _ = planted(20, seed)
        for x in X[::2]:
            x[5, 0] = -9999
        tables = [pd.DataFrame(x, columns=list("abcd")) for x in X]
        return [t.assign(sign=np.where(t["b"] > 0, "+", "-")) for t in tables], y

    with pytest.warns(UserWarning, match="Training left out"):
        model = HMMTranscriber(random_state=0).fit(*frames(1))
    with pytest.warns(UserWarning, match="10 reading"):
        assert model.score(*frames(2)) == 1


def test_an_angle_is_not_wild_for_being_given_a_turn_later():
    (X, y, _), (later, words, _) = planted(20, 1), planted(5, 2)
    model = HMMTranscriber(HMMEstimator(3, emissions=VonMises()), random_state=0)
    model.fit([x / 8 for x in X], y)
    assert model.predict([x / 8 % (2 * np.pi) for x in later]) == words
