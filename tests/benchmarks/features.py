"""Whole fits, start-up, growth with size, and the estimators that have no peer."""

import tempfile

import numpy as np
from hmmlearn import hmm
from planted import planted_model
from sklearn.model_selection import GridSearchCV
from timing import best_time, once, run_python, time_and_memory
from workloads import make

import skhmm
from skhmm.sequences.reading import read_sequences


def fits():
    """Default fits, restarts included, beside hmmlearn's default of ten passes."""
    pairs = {
        skhmm.MultinomialHMMEstimator: hmm.CategoricalHMM,
        skhmm.GaussianHMMEstimator: hmm.GaussianHMM,
    }
    for family, peer in pairs.items():
        for seed, kind in ((8, "persistent"), (11, "cyclic")):
            for n_sequences in (1, 1000):
                truth = planted_model(family, seed)
                X, _ = truth.sample(n_sequences, 200_000 // n_sequences, random_state=0)
                family(5, random_state=0).fit(X[:1, :100])
                ours, model = once(lambda: family(5, random_state=0).fit(X))  # noqa: B023
                stacked = X.reshape(200_000, -1), [X.shape[1]] * len(X)
                theirs, _ = once(lambda: peer(5, random_state=0, tol=-np.inf).fit(*stacked))  # noqa: B023
                gap = model.log_likelihood(X) - truth.log_likelihood(X)
                print(
                    f"{family.__name__}, {kind}, {n_sequences} x {X.shape[1]}: {ours:.2f} s, "
                    f"{ours / theirs:.2f} of hmmlearn's time; {gap:+.1f} over the planted model"
                )
    work = make(2000, 100, 4)
    X, y = ["".join(chr(97 + s) for s in x) for x in work.X], np.arange(2000) % 2
    classifier = skhmm.HMMClassifier(skhmm.MultinomialHMMEstimator(n_init=1, max_iter=20))
    search = GridSearchCV(classifier, {"estimator__n_states": [2, 4]})
    whole = best_time(lambda: search.fit(X, y))
    model = skhmm.MultinomialHMMEstimator()

    def read():
        data = read_sequences(X, "sequences")
        model._fit_encoder([model._summarise(data, np.ones(len(X)))], continuing=False)
        model._encode(data)

    print(
        f"GridSearchCV on strings, 20 passes a fit: reading is {11 * best_time(read) / whole:.0%}"
    )


def start_up():
    code = """
        import time, sklearn.base
        start = time.perf_counter()
        import numpy as np, skhmm
        X = np.random.default_rng(0).{draw}
        skhmm.{family}(random_state=0).fit(X).predict(X)
        print(time.perf_counter() - start)
    """
    for family, draw in (
        ("MultinomialHMMEstimator", "integers(4, size=(5, 20))"),
        ("GaussianHMMEstimator", "normal(size=(100, 2))"),
    ):
        with tempfile.TemporaryDirectory() as cache:
            job = code.format(family=family, draw=draw)
            first, *later = (float(run_python(job, NUMBA_CACHE_DIR=cache)) for _ in range(4))
        print(f"{family}: import, fit and predict take {first:.1f} s, then {min(later):.2f} s")


def scale():
    for call in ("fit", "score", "predict"):
        times = []
        for n_states in (100, 500):
            work = make(100, 1000, n_states, left_right=True)
            method = getattr(work.model(max_iter=3, tol=0), call)
            times.append(best_time(lambda: method(work.X)))  # noqa: B023
        print(f"left-right {call}: 500 states take {times[1] / times[0]:.1f}x the time of 100")
    setup = """
        import numpy as np, skhmm
        from planted import planted_model
        model = planted_model(skhmm.{family}, 1).set_params(max_iter=1, tol=0)
        X = model.sample(1, {n_steps}, random_state=0)[0]
        model.fit(X[:, :10_000]).score(X[:, :10_000])
        model = planted_model(skhmm.{family}, 1).set_params(max_iter=1, tol=0)
    """
    for family in ("MultinomialHMMEstimator", "GaussianHMMEstimator"):
        for job in ("model.fit(X)", "model.score(X)"):
            for n_steps in (1_000_000, 10_000_000):
                seconds, added, _ = time_and_memory(
                    setup.format(family=family, n_steps=n_steps), job
                )
                print(f"{family}, {job}, {n_steps:,} steps: {seconds:.3f} s, +{added:.0f} MB")


def toolbox():
    """Every other public call, on a small and on a large input."""
    print(f"{'':34}{'1 x 50 steps':>16}{'500 x 400 steps':>22}")
    rows = {}
    for shape in ((1, 50), (500, 400)):
        for name, call in _toolbox_calls(*shape).items():
            rows.setdefault(name, []).append(best_time(call, budget=0.2))
    for name, (small, large) in rows.items():
        print(f"{name:34}{1e6 * small:13.0f} us{1e9 * large / 200_000:12.1f} ns a step")
    setup = """
        import numpy as np, skhmm
        X = [np.random.default_rng(0).choice(np.frombuffer(b"ACGT", "u1"), {n}).tobytes().decode()]
        skhmm.MarkovChain(5).fit([X[0][:99]])
    """
    for n in (1_000_000, 10_000_000):
        seconds, added, _ = time_and_memory(setup.format(n=n), "skhmm.MarkovChain(5).fit(X)")
        print(f"MarkovChain(order=5).fit on {n:,} bases: {seconds:.2f} s, +{added:.0f} MB")


def _toolbox_calls(n_sequences, n_steps):
    symbols, numbers = make(n_sequences, n_steps, 5), make(n_sequences, n_steps, 5, "diag", 4)
    X, Z, model = symbols.X, numbers.X, symbols.model()
    one, counts, holed = X.ravel(), np.abs(Z).round(), np.where(Z > 3, np.nan, Z)
    y = np.arange(n_sequences) % 3
    short = {"n_states": 5, "n_init": 1, "max_iter": 10, "tol": 0, "random_state": 0}
    calls = {}
    for name, learner, data in (
        ("order-3 chain", skhmm.MarkovChain(3), X),
        ("arcs", skhmm.ArcEmissionHMMEstimator(**short), X),
        ("viterbi training", skhmm.MultinomialHMMEstimator(algorithm="viterbi", **short), X),
        ("Poisson", skhmm.PoissonHMMEstimator(**short), counts),
        ("mixture", skhmm.GaussianMixtureHMMEstimator(**short), Z),
        ("full with gaps", skhmm.GaussianHMMEstimator(covariance_type="full", **short), holed),
    ):
        learner.fit(data)
        calls[f"{name}: fit"] = lambda learner=learner, data=data: learner.fit(data)
        calls[f"{name}: score"] = lambda learner=learner, data=data: learner.score(data)
    classifier = skhmm.HMMClassifier(skhmm.MultinomialHMMEstimator(**short), n_templates=2).fit(
        X, y
    )
    quantizer, stream = skhmm.VectorQuantizer(random_state=0).fit(Z), model.stream()
    return calls | {
        "two templates: fit": lambda: classifier.fit(X, y),
        "two templates: predict": lambda: classifier.predict(X),
        "quantizer: fit": lambda: quantizer.fit(Z),
        "quantizer: transform": lambda: quantizer.transform(Z),
        "partial_fit": lambda: symbols.model().partial_fit(X),
        "filter_proba": lambda: model.filter_proba(X),
        "posterior decoding": lambda: model.decode(X, "posterior"),
        "forecast": lambda: model.forecast(X, 5),
        "stream update": lambda: stream.update(one),
        "sample": lambda: model.sample(n_sequences, n_steps),
        "forward_backward": lambda: model.forward_backward(one),
        "n_best, 5 paths": lambda: model.n_best(one, 5),
        "sample_paths, 5 paths": lambda: model.sample_paths(one, 5),
        "hmm_divergence": lambda: skhmm.hmm_divergence(
            model, model, n_sequences=max(n_sequences, 2), n_steps=n_steps
        ),
    }
