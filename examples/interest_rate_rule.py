"""Find the regimes of a central bank's rule: how its rate follows inflation and the output gap.

The file is a CSV with a row for each month, quarter or year, in any order, and the columns "date",
"rate", "inflation" and "gap". A date may also be written as 1990Q1, 1990-01 or 1990. An empty cell
or an absent period is a missing value. With no file, the economy is simulated.
"""

import argparse
import re

import numpy as np
import pandas as pd
from _files import (
    explained,
    read_column,
    read_table,
    sort_rows,
    to_date,
    to_number,
    without_blank_rows,
)
from scipy.signal import lfilter

from skhmm import HMMEstimator, find_segments
from skhmm.emissions import Gaussian

FEWEST_PERIODS = 50
DRIVERS = ["inflation", "gap"]
RULE = {"rate": Gaussian("tied", lags=1, covariates=DRIVERS)}  # "tied": one variance in all states


def simulate(n_quarters=260):
    bank = HMMEstimator.from_parameters(
        transmat=[[0.96, 0.04], [0.04, 0.96]],
        stationary_start=True,
        emissions=RULE,
        rate__intercept=[0.3, 0.4],
        rate__coef=[[0.8, 0.1, 0.1], [0.6, 0.65, 0.2]],
        rate__covariances=[[0.3**2]],
    )
    shocks = np.random.default_rng(0).normal(0, 0.7, (n_quarters, 2))
    economy = pd.DataFrame(lfilter([1], [1, -0.9], shocks, axis=0), columns=DRIVERS)
    economy["inflation"] += 4
    series = bank.sample(1, n_quarters, random_state=0, covariates=economy)[0][0]
    return series.set_index(pd.period_range("1960Q1", periods=n_quarters, freq="Q"))


def read_economy(args):
    def to_month(cell):
        if args.date_format:
            return pd.Period(to_date(cell, args.date_format), "M")
        if found := re.fullmatch(r"(\d{4})[ :-]?[Qq]([1-4])", cell):
            return pd.Period(year=int(found[1]), month=3 * int(found[2]), freq="M")
        if found := re.fullmatch(r"(\d{4})(?:[-Mm](0?[1-9]|1[0-2]))?", cell):
            return pd.Period(year=int(found[1]), month=int(found[2] or 1), freq="M")
        return pd.Period(to_date(cell).replace(tzinfo=None), "M")

    table = without_blank_rows(read_table(args.file, args.delimiter))
    months = read_column(table, args.date, to_month)
    table, months = sort_rows(table, months), pd.PeriodIndex(sorted(months), freq="M")
    names = {"rate": args.rate, "inflation": args.inflation, "gap": args.gap}
    economy = pd.DataFrame({n: read_column(table, names[n], to_number) for n in names}, months)
    if (n_whole := len(economy.dropna())) < FEWEST_PERIODS:
        raise ValueError(f"expected at least {FEWEST_PERIODS} whole rows; got {n_whole}.")
    spacings = np.diff(months.asi8)
    usual = int(np.median(spacings))
    if usual not in (1, 3, 12):
        raise ValueError(f"expected months, quarters or years; got rows {usual} months apart.")
    if (is_odd := spacings % usual > 0).any():
        raise ValueError(
            f"line {table.index[is_odd.argmax() + 1]} is out of step: most rows are {usual} months "
            "apart. Check its date."
        )
    periods = months.asfreq({1: "M", 3: "Q", 12: "Y"}[usual])
    # An absent period becomes an empty row, or the next one's lag would reach too far back.
    return economy.set_index(periods).reindex(pd.period_range(periods[0], periods[-1]))


def draw(model, X, path):
    from matplotlib.figure import Figure

    from skhmm import plot

    figure = Figure(figsize=(11, 6.5), layout="constrained")
    axes = figure.subplot_mosaic("AA;BC")
    plot.plot_states(X["rate"], model.predict(X), ax=axes["A"])
    plot.plot_residuals(model, X, ax=axes["B"])
    plot.plot_residuals(model, X, kind="autocorrelation", ax=axes["C"])
    figure.savefig(path)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("file", nargs="?")
for name in "date", "rate", "inflation", "gap":
    parser.add_argument(f"--{name}", default=name, help=f"its column (default: {name})")
parser.add_argument("--date-format", help="such as %%d/%%m/%%Y (default: ISO, 2024-01-31)")
parser.add_argument("--delimiter", default=",", choices=list(",;|\t"), metavar="CHARACTER")
parser.add_argument("--plot", metavar="FILE", help="save a picture, which needs matplotlib")
args = parser.parse_args()

with explained(args.file):
    X = read_economy(args) if args.file else simulate()
    model = HMMEstimator(
        2, emissions=RULE, stationary_start=True, transition_prior=0, random_state=0
    ).fit(X)

print(f"{len(X)} periods, from {X.index[0]} to {X.index[-1]}")
print(model.summary(X))
for state, (inertia, inflation, gap) in enumerate(model.emissions_["rate"].coef_[:, 0]):
    if abs(inertia) < 1:
        print(
            f"State {state}: in the long run, a point of inflation moves the rate by "
            f"{inflation / (1 - inertia):.2f}, and a point of the gap by {gap / (1 - inertia):.2f}"
        )
    else:
        print(f"State {state}: the rate would not settle, so it has no long-run response")

print("Latest regimes, with hindsight:")
for start, stop, state in find_segments(model.predict(X))[-4:]:
    print(f"  {X.index[start]} to {X.index[stop - 1]}  state {state}")

forecast = model.forecast(X, horizon=4, covariates=X[DRIVERS].dropna().tail(1))
print("The rate ahead, if inflation and the gap stay as they last were:")
for ahead, (mean, variance) in enumerate(np.hstack([forecast.mean, forecast.variance]), 1):
    print(f"  {X.index[-1] + ahead}  {mean:.2f}, with a deviation of {np.sqrt(variance):.2f}")

if args.plot:
    with explained(args.plot):
        draw(model, X, args.plot)
