"""Small calls: one sequence at a time, one step of a stream, and one utterance."""

import itertools
import time

import numpy as np
import workloads
from libraries import hmmlearn_model, skhmm
from scipy.stats import gmean

from skhmm import GaussianHMMEstimator, HMMClassifier, MarkovChain, MultinomialHMMEstimator

KINDS = {"symbols": ("symbols", 1), "normal x 1": ("diag", 1), "normal x 13": ("diag", 13)}
N_STEPS, N_STATES = (20, 200, 3000), (3, 16, 64)


def microseconds(*calls, budget=0.05):
    """The best CPU time of each call. They take turns, so that a busy moment slows all alike."""
    times = np.full(len(calls), np.inf)
    for _, (number, call) in itertools.product(range(3), enumerate(calls)):
        stop = time.process_time() + budget / 3
        while (start := time.process_time()) < stop:
            call()
            times[number] = min(times[number], time.process_time() - start)
    return 1e6 * times


def hmmlearn_calls(work, implementation):
    X = work.X[0].reshape(len(work.X[0]), -1)
    model = hmmlearn_model(work, implementation)
    return {
        "pass": lambda: hmmlearn_model(work, implementation).fit(X),
        "score": lambda: model.score(X),
        "viterbi": lambda: model.predict(X),
        "posteriors": lambda: model.predict_proba(X),
    }


def works(call):
    """hmmlearn's scaled implementation fails where a sequence underflows."""
    try:
        call()
    except ValueError:
        return False
    return True


def grid():
    print("One sequence: microseconds, and speed relative to hmmlearn's faster implementation")
    ratios = {}
    for (name, kind), n_steps, n_states in itertools.product(KINDS.items(), N_STEPS, N_STATES):
        work = workloads.make(1, n_steps, n_states, *kind)
        peers = [hmmlearn_calls(work, implementation) for implementation in ("scaling", "log")]
        line = f"{name:12}{n_steps:5} steps{n_states:3} states"
        for job, call in skhmm(work, n_jobs=None).items():
            rivals = [peer[job] for peer in peers if works(peer[job])]
            call()
            ours, *theirs = microseconds(call, *rivals)
            ratios.setdefault(job, []).append(min(theirs) / ours)
            each = ours / workloads.N_PASSES if job == "pass" else ours
            line += f"  {job} {each:7.0f} {ratios[job][-1]:5.1f}x"
        print(line, flush=True)
    for job, found in (ratios | {"all": np.concatenate(list(ratios.values()))}).items():
        print(f"{job:12} geometric mean {gmean(found):.1f}x, least {min(found):.1f}x")


def stream_step(name, model, peer, step):
    stream, row = model.stream(), np.reshape(step, (1, -1))
    stream.update(step)
    ours, theirs = microseconds(lambda: stream.update(step), lambda: peer.score(row))
    print(f"{name:28}{ours:6.1f} us a step; hmmlearn's score {theirs:.0f} us, {theirs / ours:.1f}x")


def streams():
    rng = np.random.default_rng(0)
    for n_states in (4, 32):
        work = workloads.make(1, 1, n_states)
        for n_symbols in (4, 50_000):
            work.params["emissionprob"] = rng.dirichlet(np.ones(n_symbols), n_states)
            peer = hmmlearn_model(work).set_params(n_features=n_symbols)
            model = MultinomialHMMEstimator.from_parameters(**work.params)
            stream_step(f"{n_symbols:,} symbols, {n_states} states", model, peer, 3)
        for n_channels in (1, 13):
            work = workloads.make(1, 1, n_states, "diag", n_channels)
            name = f"normal x {n_channels}, {n_states} states"
            stream_step(name, work.model(), hmmlearn_model(work), work.X[0, 0])


def markov_chain():
    rng = np.random.default_rng(0)
    X = [rng.integers(50, size=100)]
    for n_steps in (10**3, 10**6):
        chain = MarkovChain(3).fit([rng.integers(50, size=n_steps)])
        (taken,) = microseconds(lambda chain=chain: chain.score(X), budget=0.3)
        print(f"MarkovChain(3) of {n_steps:,} steps scores 100 steps in {taken:.0f} us")


def classifier():
    rng, y = np.random.default_rng(0), np.arange(50) % 10
    X = [rng.normal(label, size=(40, 13)) for label in y]
    fitted = HMMClassifier(GaussianHMMEstimator(5, topology="left-right")).fit(X, y)
    fitted.predict(X[:1])
    calls = (lambda: fitted.predict(X[:1])), (lambda: fitted.estimators_[0].score(X[:1]))
    every, one = microseconds(*calls, budget=0.3)
    print(f"One utterance under 10 classes takes {every:.0f} us; under one model, {one:.0f} us")


def main():
    grid()
    streams()
    markov_chain()
    classifier()
