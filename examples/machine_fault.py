"""Follow a machine's hidden fault state from a noisy signal, one reading at a time.

The first half of the readings trains a two-state model, so it must include a fault. The rarer
state is taken to be the fault. The second half is filtered as if it were arriving live.

The file is a CSV with a column of readings; an empty cell is a missed one. Rows are sorted by the
column "time", if there is one; without it, a blank row is a missed reading too. With no file, the
signal is simulated.
"""

import argparse
import re
from datetime import datetime
from itertools import pairwise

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

from skhmm import GaussianHMMEstimator

FEWEST_READINGS = 40
RAISE_ABOVE, CLEAR_BELOW = 0.95, 0.05  # two thresholds, so that an alarm doesn't flicker


def simulate():
    machine = GaussianHMMEstimator.from_parameters(
        startprob=[1, 0],
        transmat=[[0.995, 0.005], [0.02, 0.98]],
        means=[10.0, 11.5],
        covariances=[1.0, 1.0],
    )
    signal, states = machine.sample(1, 3000, random_state=0)
    return signal.ravel(), states[0] == 1


def is_repeated_hour(before, after):
    """Whether a step back in time is the end of daylight saving, early on a Sunday."""
    is_naive = isinstance(after, datetime) and after.tzinfo is None
    is_early_sunday = is_naive and after.isoweekday() == 7 and after.hour < 4
    return is_early_sunday and (before.date(), before.hour) == (after.date(), after.hour)


def oldest_first(table, times):
    """Sort the rows, unless only the clocks' going back puts them out of order."""
    for direction in (1, -1):
        steps_back = [(a, b) for a, b in pairwise(times[::direction]) if b <= a]
        days = {b.date() for a, b in steps_back if is_repeated_hour(a, b)}
        if days and len(days) == len(steps_back):
            print("The clocks are taken to have gone back on", *sorted(days))
            return table.iloc[::direction]
    return sort_rows(table, times)


def read_signal(args):
    def to_time(cell):
        if not args.date_format and re.fullmatch(r"-?\d+(\.\d+)?", cell):
            return float(cell)
        return to_date(cell, args.date_format)

    table = read_table(args.file, args.delimiter)
    if args.time or "time" in table:
        table = without_blank_rows(table)
        table = oldest_first(table, read_column(table, args.time or "time", to_time))
    else:
        print("No time column (--time), so the first row is taken as the oldest.")
    signal = np.array(read_column(table, args.signal, to_number))
    if (n_known := np.count_nonzero(~np.isnan(signal))) < FEWEST_READINGS:
        raise ValueError(f"expected at least {FEWEST_READINGS} readings; got {n_known}.")
    print(f"{len(signal)} readings, of which {len(signal) - n_known} were missed")
    return signal


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("file", nargs="?")
parser.add_argument("--signal", default="signal", help="the column of readings (default: signal)")
parser.add_argument("--time", help="the column of numbers or dates that orders the rows")
parser.add_argument("--date-format", help="such as '%%d/%%m/%%Y %%H:%%M' (default: ISO)")
parser.add_argument("--delimiter", default=",", choices=list(",;|\t"), metavar="CHARACTER")
args = parser.parse_args()

with explained(args.file):
    signal, is_faulty = (read_signal(args), None) if args.file else simulate()
    half = len(signal) // 2
    past = signal[:half, np.newaxis]
    model = GaussianHMMEstimator(n_states=2, random_state=0).fit(past)
fault = model.predict_proba(past).sum(axis=0).argmin()
healthy_level, faulty_level = model.means_[[1 - fault, fault], 0]
print(f"Learned from {half} readings: healthy {healthy_level:.4g}, faulty {faulty_level:.4g}")

stream = model.stream()
stream.update(past)
is_raised, chances = False, []
for number, reading in enumerate(signal[half:], half + 1):
    chance = stream.update(reading)[0, fault]
    chances.append(chance)
    if chance < CLEAR_BELOW if is_raised else chance > RAISE_ABOVE:
        is_raised = not is_raised
        print(f"  reading {number}: alarm {'raised' if is_raised else 'cleared'}")
print(f"Chance of a fault 10 readings from now: {stream.forecast(10).state_proba[-1, fault]:.2f}")

if is_faulty is not None:
    is_nearer = abs(signal[half:] - faulty_level) < abs(signal[half:] - healthy_level)
    print(f"Filter accuracy: {np.mean((np.array(chances) > 0.5) == is_faulty[half:]):.1%}")
    print(f"Threshold accuracy: {np.mean(is_nearer == is_faulty[half:]):.1%}")
