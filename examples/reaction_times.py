"""Find when people guess fast and when they answer with care, and whether a pay-off moves them.

The file is a CSV with a row for each trial: its reaction time, whether it was correct, and the
pay-off for accuracy that was known before it. An empty time or answer is a missed one. The columns
"subject" and "trial", if there are any, tell the series apart and order their rows. With no file,
the trials are simulated.
"""

import argparse

import numpy as np
import pandas as pd
from _files import (
    MISSING,
    explained,
    read_column,
    read_table,
    sort_rows,
    to_label,
    to_number,
    without_blank_rows,
)
from scipy import stats
from sklearn.base import clone

from skhmm import HMMEstimator, group_sequences
from skhmm.emissions import Bernoulli, Gaussian

FEWEST_TRIALS = 50
NAMES = ["fast", "slow"]  # states are sorted by their mean
RIGHT = {"1", "1.0", "true", "t", "yes", "y", "correct", "cor", "right"}
WRONG = {"0", "0.0", "false", "f", "no", "n", "incorrect", "inc", "wrong", "error"}
EMISSIONS = {"log_rt": Gaussian(), "correct": Bernoulli()}


def simulate(n_subjects=12, n_trials=160):
    people = HMMEstimator.from_parameters(
        startprob=[0.5, 0.5],
        transition_covariates=["payoff"],
        transition_intercept=[[0, -4], [1, 0]],
        transition_coef=[[[0], [5]], [[-6], [0]]],
        emissions=EMISSIONS,
        log_rt__means=np.log([250, 600]),
        log_rt__covariances=[0.2**2, 0.25**2],
        correct__probabilities=[0.5, 0.9],
    )
    payoff = abs(np.arange(n_trials) % 40 - 20) / 20  # down from 1 to 0, and up again
    series, _ = people.sample(n_subjects, n_trials, random_state=0, covariates={"payoff": payoff})
    return pd.concat(list(series)).assign(subject=np.arange(n_subjects).repeat(n_trials))


def to_log_time(cell):
    if (time := to_number(cell)) <= 0:
        raise ValueError(f"a time must be above 0; got {cell}. Leave a missed one empty.")
    return np.log(time)


def to_answer(cell):
    if cell.lower() not in RIGHT | WRONG | MISSING:
        raise ValueError(f"{cell!r} is neither right nor wrong. Write 1 or 0.")
    return np.nan if cell.lower() in MISSING else float(cell.lower() in RIGHT)


def to_known_number(cell):
    if np.isnan(number := to_number(cell)):
        raise ValueError("every trial needs a number here. Fill it in.")
    return number


def read_trials(args):
    def subjects(table):
        if args.subject or "subject" in table:
            return read_column(table, args.subject or "subject", to_label)
        return [""] * len(table)

    table = without_blank_rows(read_table(args.file, args.delimiter))
    if args.trial or "trial" in table:
        numbers = read_column(table, args.trial or "trial", to_known_number)
        table = sort_rows(table, list(zip(subjects(table), numbers, strict=True)))
    trials = pd.DataFrame(
        {
            "log_rt": read_column(table, args.rt, to_number if args.is_log else to_log_time),
            "correct": read_column(table, args.correct, to_answer),
            "payoff": read_column(table, args.payoff, to_known_number),
            "subject": subjects(table),
        }
    )
    if (n_known := trials["log_rt"].count()) < FEWEST_TRIALS:
        raise ValueError(f"expected at least {FEWEST_TRIALS} reaction times; got {n_known}.")
    if trials["payoff"].nunique() == 1:
        raise ValueError("the pay-off never changes, so its effect can't be measured.")
    return trials


def draw(model, X, payoffs, path):
    from matplotlib.figure import Figure

    from skhmm import plot

    figure = Figure(figsize=(13, 3.5), layout="constrained")
    axes = figure.subplots(1, 3)
    plot.plot_densities(model, X, "log_rt", labels=NAMES, ax=axes[0])
    plot.plot_residuals(model, X, "log_rt", ax=axes[1])
    plot.plot_transition_curves(model, "payoff", payoffs, labels=NAMES, ax=axes[2])
    figure.savefig(path)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("file", nargs="?")
parser.add_argument("--rt", default="rt", help="the column of times, in any unit (default: rt)")
parser.add_argument("--is-log", action="store_true", help="the times are logarithms already")
parser.add_argument("--correct", default="correct", help="the column of 1 or 0 (default: correct)")
parser.add_argument("--payoff", default="payoff", help="the column of pay-offs (default: payoff)")
parser.add_argument("--subject", help="the column that tells the series apart")
parser.add_argument("--trial", help="the column of numbers that orders a series")
parser.add_argument("--delimiter", default=",", choices=list(",;|\t"), metavar="CHARACTER")
parser.add_argument("--plot", metavar="FILE", help="save a picture, which needs matplotlib")
args = parser.parse_args()

with explained(args.file):
    trials = read_trials(args) if args.file else simulate()
    X = group_sequences(trials, "subject")
    constant = HMMEstimator(2, emissions=EMISSIONS, transition_prior=0, random_state=0).fit(X)
    model = clone(constant).set_params(transition_covariates=["payoff"]).fit(X)

print(model.summary(X))
times = np.exp(model.emissions_["log_rt"].means_[:, 0])
accuracies = model.emissions_["correct"].probabilities_[:, 0]
for state, name in enumerate(NAMES):
    print(f"State {state}, {name}: median time {times[state]:.4g}, correct {accuracies[state]:.0%}")
for payoff in trials["payoff"].min(), trials["payoff"].max():
    moves = model.transition_matrix(covariates={"payoff": payoff})
    print(f"At a pay-off of {payoff:g}: slows down {moves[0, 1]:.2f}, speeds up {moves[1, 0]:.2f}")

ratio = 2 * (model.log_likelihood(X) - constant.log_likelihood(X))
p_value = stats.chi2.sf(ratio, model.n_parameters_ - constant.n_parameters_)
print(f"Against a pay-off without effect: likelihood ratio {ratio:.1f}, p = {p_value:.2g}")

if args.plot:
    with explained(args.plot):
        draw(model, X, trials["payoff"], args.plot)
