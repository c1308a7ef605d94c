"""skhmm's public calls beside its peers', in one run."""

from importlib.util import find_spec

import libraries
import numpy as np
from threadpoolctl import threadpool_limits
from timing import best_time
from workloads import N_PASSES, make

CALLS = ("pass", "score", "viterbi", "posteriors")
PEERS = [name for name in ("hmmlearn", "dynamax", "deeptime", "pomegranate") if find_spec(name)]
SLOW_PEER_STEPS = 2000  # pomegranate loops over steps in Python, so its long runs are scaled


def agree(call, ours, theirs):
    if theirs is None:
        return True
    if call == "viterbi":
        return np.mean(ours == theirs) > 0.999  # rounding settles exact ties differently
    return np.allclose(ours, theirs, rtol=1e-6, atol=1e-6)


def measure(function):
    """Return the best of three or more warm calls, and the answer. All libraries are timed so."""
    answer = function()
    return min(best_time(function, budget=0.2, warm_up=False) for _ in range(3)), answer


def time_peer(peer, work):
    """Return seconds for each call, marking those whose answer differs from skhmm's."""
    n_steps = work.lengths.max()
    scale = 1
    if peer == "pomegranate" and n_steps > SLOW_PEER_STEPS:
        work, scale = work.shortened(SLOW_PEER_STEPS), n_steps / SLOW_PEER_STEPS
    ours, times = libraries.skhmm(work), {}
    for call, function in getattr(libraries, peer)(work).items():
        seconds, answer = measure(function)
        times[call] = scale * seconds, peer + "?" * (not agree(call, ours[call](), answer))
    return times


def table(workloads, peers, n_jobs):
    print("ns a step for skhmm, and how many times slower the fastest peer is (?: answers differ)")
    print(f"{'':48}" + "".join(f"{call:30}" for call in CALLS))
    ratios = []
    for work in workloads:
        ours = {call: measure(f)[0] for call, f in libraries.skhmm(work, n_jobs).items()}
        theirs = [time_peer(peer, work) for peer in peers]
        fastest = {call: min(times[call] for times in theirs if call in times) for call in CALLS}
        ratios.append([fastest[call][0] / ours[call] for call in CALLS])
        ours["pass"] /= N_PASSES
        cells = (
            f"{1e9 * ours[call] / work.lengths.sum():.1f} ns {ratio:.1f}x {fastest[call][1]}"
            for call, ratio in zip(CALLS, ratios[-1], strict=True)
        )
        print(f"{work.name:48}" + "".join(f"{cell:30}" for cell in cells), flush=True)
    means = np.exp(np.log(ratios).mean(axis=0))
    print(f"{'geometric mean':48}" + "".join(f"{f'{mean:.1f}x':30}" for mean in means))


def hmmlearn():
    """One thread, the default, beside hmmlearn."""
    workloads = [make(1000, 200, n_states) for n_states in (4, 8, 64)]
    workloads += [
        make(3000, 30, 5, kind, left_right=left_right)
        for kind in ("diag", "full")
        for left_right in (False, True)
    ]
    table(workloads, ["hmmlearn"], n_jobs=None)


def peers():
    """Every core, beside every peer that is installed."""
    print("peers:", ", ".join(PEERS))
    workloads = [
        make(10_000, 20, 4),
        make(1000, 200, 8),
        make(1000, 200, 11),
        make(150, 200, 64),
        make(2000, range(10, 200), 8),
        make(1, 1_000_000, 2),
        make(1, 1_000_000, 8),
        make(3000, 30, 5, "diag"),
        make(3000, 30, 5, "full"),
        make(1, 500_000, 3, "diag", n_channels=1),
    ]
    table(workloads, PEERS, n_jobs=-1)


def odd_sizes():
    """Small, awkward and never-mixing cases, beside hmmlearn."""
    workloads = [
        make(1, 50, 3),
        make(1, 50, 3, "diag", n_channels=2),
        make(1, 3000, 5),
        make(1, 3000, 64),
        make(3, 20_000, 30),
        make(40, 100, 3, "full", n_channels=40),
        make(100_000, 3, 2),
        make(200, 500, 100, left_right=True),
        make(1, 200_000, 5, left_right=True),
    ]
    table(workloads, ["hmmlearn"], n_jobs=-1)


def multiply_adds():
    """Scoring at 64 states is a matrix product a step, so NumPy's own product bounds its speed."""
    work, square = make(1000, 200, 64), np.random.default_rng(0).random((1000, 1000))
    model, product = work.model(), np.empty_like(square)
    with threadpool_limits(1):
        numpy = len(square) ** 3 / measure(lambda: np.matmul(square, square, out=product))[0]
    ours = work.lengths.sum() * 64**2 / measure(lambda: model.score(work.X))[0]
    print(f"Billions a second: {ours / 1e9:.1f}, {ours / numpy:.0%} of NumPy's {numpy / 1e9:.1f}")
