"""Split animal tracks into encamped and travelling spells, and find what moves them between these.

The file is a CSV with a row for each fix, taken at a regular interval, and the columns "x" and "y".
An empty position is a missed fix. The columns "id" and "time", if there are any, tell the animals
apart and order their rows. A track is cut where two times are not the usual interval apart, and
where the covariate is missing. With no file, the tracks are simulated.
"""

import argparse
import re
from datetime import UTC

import numpy as np
import pandas as pd
from _files import (
    explained,
    read_column,
    read_table,
    sort_rows,
    to_date,
    to_label,
    to_number,
    without_blank_rows,
)

from skhmm import HMMEstimator, group_sequences
from skhmm.emissions import Gamma, VonMises, ZeroInflated

FEWEST_TURNS = 50
NAMES = ["encamped", "travelling"]  # states are sorted by their mean step
KM_A_DEGREE = 111.195
JITTER = 0.25  # of the interval; a collar takes a while to find its satellites


def simulate(n_animals=5, n_fixes=480):
    animals = HMMEstimator.from_parameters(
        startprob=[0.5, 0.5],
        transition_covariates=["temperature"],
        transition_intercept=[[0, 0], [-5, 0]],
        transition_coef=[[[0], [-0.15]], [[0.2], [0]]],
        emissions={"step": Gamma(), "angle": VonMises()},
        step__means=[0.2, 1.5],
        step__shapes=[1.5, 3],
        angle__means=[3, 0],
        angle__concentrations=[0.5, 4],
    )
    weather = {"temperature": 15 + 8 * np.sin(2 * np.pi * np.arange(n_fixes) / 24)}
    tracks, _ = animals.sample(n_animals, n_fixes, random_state=0, covariates=weather)
    fixes = []
    for number, track in enumerate(tracks):
        moves = (track["step"] * np.exp(1j * track["angle"].cumsum())).to_numpy()
        places = moves.cumsum() - moves  # a row's step leads away from its fix
        fixes.append(pd.DataFrame({"track": number, "x": places.real, "y": places.imag} | weather))
    return pd.concat(fixes, ignore_index=True)


def read_fixes(args):
    def to_seconds(cell):
        if not args.date_format and re.fullmatch(r"-?\d+(\.\d+)?", cell):
            return float(cell)
        time = to_date(cell, args.date_format)
        return time.replace(tzinfo=time.tzinfo or UTC).timestamp()

    def animals(table):
        if args.id or "id" in table:
            return read_column(table, args.id or "id", to_label)
        return [""] * len(table)

    table, times = read_table(args.file, args.delimiter), None
    if args.time or args.id or "time" in table or "id" in table:
        table = without_blank_rows(table)  # otherwise, a blank row is a missed fix
    if args.time or "time" in table:
        times = read_column(table, args.time or "time", to_seconds)
        keys = list(zip(animals(table), times, strict=True))
        table = sort_rows(table, keys)
        times = pd.Series([time for _, time in sorted(keys)])
    else:
        print("No time column (--time), so the rows are taken to be in order, with none left out.")
    fixes = pd.DataFrame({"track": animals(table)})
    fixes["x"], fixes["y"] = (read_column(table, name, to_number) for name in (args.x, args.y))
    if args.degrees and (fixes["y"].abs() > 90).any():
        raise ValueError(f"with --degrees, {args.y!r} is the latitude, from -90 to 90.")

    is_cut = pd.Series(False, fixes.index)
    if times is not None:
        gaps = times.groupby(fixes["track"]).diff()
        is_cut |= (gaps / gaps.median() - 1).abs() > JITTER
    if args.covariate:
        if args.covariate in ("track", "x", "y", "step", "angle"):
            raise ValueError(f"the covariate can't be called {args.covariate!r}. Rename it.")
        fixes[args.covariate] = read_column(table, args.covariate, to_number)
        is_cut |= fixes[args.covariate].isna()  # only a sequence's first row may lack it
    if is_cut.any():
        print(f"Tracks are cut in {is_cut.sum()} places")
    pieces = is_cut.groupby(fixes["track"]).cumsum()
    return fixes.assign(track=fixes.groupby(["track", pieces]).ngroup())


def with_steps_and_angles(fixes, in_degrees):
    """Add the length of the step that leaves each fix, and the turn that is made there."""
    east, north = (-fixes.groupby("track")[name].diff(-1) for name in "xy")
    if in_degrees:  # the earth is nearly flat over one step
        east = ((east + 180) % 360 - 180) * np.cos(np.radians(fixes["y"] + north / 2))
        east, north = KM_A_DEGREE * east, KM_A_DEGREE * north
    step = np.hypot(east, north)
    heading = np.arctan2(north, east).where(step > 0)
    turn = heading.groupby(fixes["track"]).diff()
    if turn.count() < FEWEST_TURNS:
        raise ValueError(
            f"expected at least {FEWEST_TURNS} turns, each from three fixes in a row at the usual "
            f"interval; got {turn.count()}."
        )
    return fixes.assign(step=step, angle=(turn + np.pi) % (2 * np.pi) - np.pi)


def draw(model, X, covariate, path):
    from matplotlib.figure import Figure

    from skhmm import plot

    figure = Figure(figsize=(11, 6.5), layout="constrained")
    axes = figure.subplots(2, 2).ravel()
    plot.plot_densities(model, X, "step", labels=NAMES, ax=axes[0])
    plot.plot_densities(model, X, "angle", labels=NAMES, ax=axes[1])
    plot.plot_residuals(model, X, "step", kind="autocorrelation", ax=axes[2])
    if covariate:
        plot.plot_transition_curves(model, covariate, labels=NAMES, ax=axes[3])
    else:
        plot.plot_durations(model, X, labels=NAMES, ax=axes[3])
    figure.savefig(path)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("file", nargs="?")
parser.add_argument("--x", default="x", help="the column of eastings (default: x)")
parser.add_argument("--y", default="y", help="the column of northings (default: y)")
parser.add_argument("--degrees", action="store_true", help="x is longitude and y is latitude")
parser.add_argument("--covariate", help="a column of numbers on which the moves may depend")
parser.add_argument("--id", help="the column that tells the animals apart")
parser.add_argument("--time", help="the column of numbers or dates that orders a track")
parser.add_argument("--date-format", help="such as '%%d/%%m/%%Y %%H:%%M' (default: ISO)")
parser.add_argument("--delimiter", default=",", choices=list(",;|\t"), metavar="CHARACTER")
parser.add_argument("--plot", metavar="FILE", help="save a picture, which needs matplotlib")
args = parser.parse_args()

with explained(args.file):
    fixes = read_fixes(args) if args.file else simulate()
    covariate = args.covariate if args.file else "temperature"
    steps = with_steps_and_angles(fixes, args.degrees)
    X = group_sequences(steps, "track")
    has_zeros = (steps["step"] == 0).any()
    model = HMMEstimator(
        2,
        emissions={"step": ZeroInflated(Gamma()) if has_zeros else Gamma(), "angle": VonMises()},
        transition_covariates=[covariate] if covariate else None,
        transition_prior=0,
        random_state=0,
    ).fit(X)

print(model.summary(X))
path = np.concatenate(model.predict(X))
lengths, turns = model.emissions_["step"].mean_and_variance()[0], model.emissions_["angle"].means_
for state, name in enumerate(NAMES):
    print(
        f"State {state}, {name}: {np.mean(path == state):.0%} of fixes, mean step "
        f"{lengths[state, 0]:.3g}{' km' * args.degrees}, mean turn "
        f"{np.degrees(turns[state, 0]):z.0f} degrees"
    )
for value in steps[covariate].quantile([0.1, 0.9]) if covariate else ():
    moves = model.transition_matrix(covariates={covariate: value})
    print(f"Where {covariate} is {value:.3g}: sets off {moves[0, 1]:.2f}, stops {moves[1, 0]:.2f}")

if args.plot:
    with explained(args.plot):
        draw(model, X, covariate, args.plot)
