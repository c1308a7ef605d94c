"""Find a market's calm and turbulent regimes, and forecast the next day.

The file is a CSV with a column of dates and a column of closing prices, in any order of rows.
Days without a price are left out. With no file, the prices are simulated.
"""

import argparse

import numpy as np
from _files import (
    explained,
    read_column,
    read_table,
    sort_rows,
    to_date,
    to_number,
    without_blank_rows,
)

from skhmm import GaussianHMMEstimator, find_segments

FEWEST_DAYS = 50


def simulate():
    market = GaussianHMMEstimator.from_parameters(
        startprob=[1, 0],
        transmat=[[0.99, 0.01], [0.03, 0.97]],
        means=[0.06, -0.1],
        covariances=[0.7**2, 2.0**2],
    )
    returns = market.sample(1, 1500, random_state=0)[0].ravel()
    return np.busday_offset("2018-01-01", range(len(returns))), 100 * np.exp(returns.cumsum() / 100)


def to_price(cell):
    if (price := to_number(cell)) <= 0:
        raise ValueError(f"a price must be above 0; got {cell}.")
    return price


def read_prices(args):
    def to_day(cell):
        return to_date(cell, args.date_format).date()

    table = without_blank_rows(read_table(args.file, args.delimiter))
    dates = read_column(table, args.date, to_day)
    prices = np.array(read_column(sort_rows(table, dates), args.close, to_price))
    dates = np.array(sorted(dates), "datetime64[D]")
    is_known = ~np.isnan(prices)
    if is_known.sum() < FEWEST_DAYS:
        raise ValueError(f"expected at least {FEWEST_DAYS} prices; got {is_known.sum()}.")
    return dates[is_known], prices[is_known]


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("file", nargs="?")
parser.add_argument("--date", default="date", help="the column of dates (default: date)")
parser.add_argument("--close", default="close", help="the column of prices (default: close)")
parser.add_argument("--date-format", help="such as %%d/%%m/%%Y (default: ISO, 2024-01-31)")
parser.add_argument("--delimiter", default=",", choices=list(",;|\t"), metavar="CHARACTER")
args = parser.parse_args()

with explained(args.file):
    dates, prices = read_prices(args) if args.file else simulate()
    returns = 100 * np.diff(np.log(prices))[:, np.newaxis]  # one column is one series
    model = GaussianHMMEstimator(n_states=2, random_state=0).fit(returns)

print(f"{len(prices)} days, from {dates[0]} to {dates[-1]}")
path = model.predict(returns)
volatility = np.sqrt(model.covariances_[:, 0])
names = dict(zip(np.argsort(volatility), ["calm", "turbulent"], strict=True))
for state, name in names.items():
    print(
        f"{name}: {np.mean(path == state):.0%} of days, mean return {model.means_[state, 0]:+.2f}%,"
        f" volatility {volatility[state]:.2f}%"
    )

print("Latest regimes, with hindsight:")
for start, stop, state in find_segments(path)[-4:]:
    print(f"  {dates[start + 1]} to {dates[stop]}  {names[state]}")  # return t ends on day t + 1

forecast = model.forecast(returns)
print(
    f"The trading day after {dates[-1]}: turbulent with probability "
    f"{forecast.state_proba[0, volatility.argmax()]:.2f}, expected return "
    f"{forecast.mean[0, 0]:+.2f}%, volatility {np.sqrt(forecast.variance[0, 0]):.2f}%"
)
