"""What the plots draw, and what they refuse."""

import importlib
import subprocess
import sys

import matplotlib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib import dates, pyplot
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from skhmm import (
    ArcEmissionHMMEstimator,
    GaussianHMMEstimator,
    GaussianMixtureHMMEstimator,
    HMMTagger,
    KLPermutationSelector,
    MarkovChain,
    MultinomialHMMEstimator,
    PoissonHMMEstimator,
    plot,
)

matplotlib.use("Agg")

CHAIN = {"startprob": [0.5, 0.5], "transmat": [[0.9, 0.1], [0.3, 0.7]]}
AWKWARD = ["_hidden", r"$\nonsense{$"]
DAYS = pd.date_range("2024-03-01", periods=4)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def symbol_model(emissionprob=((0.8, 0.2), (0.4, 0.6)), **params):
    return MultinomialHMMEstimator.from_parameters(**CHAIN, emissionprob=emissionprob, **params)


def texts(artists):
    return [artist.get_text() for artist in artists]


def legend(ax):
    return texts(ax.get_legend().get_texts())


def shares_at(ax, x):
    """The share of the axes' height that each band covers at x."""
    points = np.column_stack([np.full(100, x), np.arange(0.005, 1, 0.01)])
    return [band.get_paths()[0].contains_points(points).mean() for band in ax.collections]


def test_importing_skhmm_leaves_matplotlib_alone():
    code = "import sys, skhmm; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_missing_matplotlib_is_explained(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    monkeypatch.delitem(sys.modules, "skhmm.plot")
    with pytest.raises(ImportError, match="pip install matplotlib"):
        importlib.import_module("skhmm.plot")


def test_each_step_is_shaded_by_its_state():
    ax = plot.plot_states([101, None, 103, 102], ["up", "up", "down", "up"])
    assert legend(ax) == ["down", "up"]
    assert [shares_at(ax, x) for x in (-0.4, 1.4, 1.6, 2.4, 3.4)] == [
        [0, 1], [0, 1], [1, 0], [1, 0], [0, 1],
    ]  # fmt: skip
    np.testing.assert_array_equal(ax.lines[0].get_ydata(), [101, np.nan, 103, 102])
    assert ax.get_ylim()[0] > 100


def test_a_state_has_one_colour_in_both_plots():
    shading = plot.plot_states([1.0, 2.0], [2, 2]).collections[0]
    band = plot.plot_posteriors(np.eye(3)).collections[2]
    np.testing.assert_array_equal(shading.get_facecolor()[0, :3], band.get_facecolor()[0, :3])


@pytest.mark.parametrize(
    "times",
    [DAYS, DAYS.to_period(), DAYS.tz_localize("UTC"), list(DAYS.date), pl.Series(DAYS.to_numpy())],
)
def test_dates_place_the_steps(times):
    ax = plot.plot_states(np.arange(4.0), [0, 0, 1, 1], times=times)
    np.testing.assert_array_equal(ax.lines[0].get_xdata(), dates.date2num(DAYS))
    assert shares_at(ax, dates.date2num(DAYS[2])) == [0, 1]
    assert isinstance(ax.xaxis.get_major_formatter(), dates.ConciseDateFormatter)


def test_a_frame_gives_its_local_times_and_names():
    hours = pd.date_range("2024-03-01 09:00", periods=8, freq="h", tz="Asia/Tokyo")
    ax = plot.plot_states(pd.DataFrame({"x": range(8), "y": 2.0}, hours), [0] * 8)
    assert legend(ax) == ["0", "x", "y"]
    assert texts(ax.get_xticklabels())[0] == "09:00"


def test_a_long_series_keeps_its_extremes_and_its_shares():
    series, states = np.zeros(1_000_000), np.arange(1_000_000) % 4 // 3
    series[[123_457, 700_001]] = 9, -5
    ax = plot.plot_states(series, states)
    drawn = ax.lines[0].get_ydata()
    assert (len(drawn), drawn.max(), drawn.min()) == (2000, 9, -5)
    assert shares_at(ax, 500_300) == [0.75, 0.25]


def test_rare_states_share_a_band():
    states = [*range(100), *range(50, 68)]
    ax = plot.plot_states(np.zeros(len(states)), states)
    assert legend(ax) == [*map(str, range(50, 68)), "82 more"]
    assert shares_at(ax, 3)[-1] == shares_at(ax, 50)[0] == 1


def test_posteriors_are_stacked():
    ax = plot.plot_posteriors(pd.DataFrame({"a": [0.9, 0.3], "b": [0.1, 0.7]}, index=[10, 20]))
    assert legend(ax) == ["a", "b"]
    assert [shares_at(ax, 10), shares_at(ax, 20)] == [[0.9, 0.1], [0.3, 0.7]]


def test_long_posteriors_are_averaged():
    ax = plot.plot_posteriors(np.tile([[1, 0], [0.2, 0.8]], (5000, 1)))
    assert shares_at(ax, 4002) == [0.6, 0.4]


def test_transitions_run_from_rows_to_columns():
    ax = plot.plot_transitions(symbol_model(), labels={1: "wet", 0: "dry"})
    np.testing.assert_array_equal(ax.images[0].get_array(), CHAIN["transmat"])
    assert texts(ax.get_xticklabels()) == texts(ax.get_yticklabels()) == ["dry", "wet"]
    assert {text.get_position(): text.get_text() for text in ax.texts}[1, 0] == "0.10"


def test_taggers_and_chains_name_their_states():
    tagger = HMMTagger().fit([["dogs", "bark"]], [["N", "V"]])
    ax = plot.plot_transitions(tagger)
    assert texts(ax.get_xticklabels()) == ["N", "V", "(end)"]
    np.testing.assert_array_equal(ax.images[0].get_array()[:, -1], tagger.hmm_.endprob_)
    ax = plot.plot_transitions(MarkovChain().fit(["a a\na"]))
    assert texts(ax.get_yticklabels()) == [r"'\n'", "' '", "a"]


def test_a_large_matrix_has_few_labels():
    ax = plot.plot_transitions(MarkovChain().fit([np.arange(300)]))
    assert texts(ax.get_yticklabels()) == list(map(str, range(0, 300, 10)))
    assert not ax.texts


def test_a_large_alphabet_shows_each_states_likeliest_symbols():
    table = np.ones((2, 50_000))
    table[0, [40_000, 7]], table[1, [123, 9]] = (9000, 5000), (30, 20)
    table /= table.sum(axis=1, keepdims=True)
    ax = plot.plot_emissions(symbol_model(table), max_columns=4)
    assert texts(ax.get_xticklabels()) == ["40000", "7", "123", "9"]
    np.testing.assert_array_equal(ax.images[0].get_array(), table[:, [40_000, 7, 123, 9]])
    assert "4 of 50,000" in ax.get_xlabel()


@pytest.mark.parametrize(
    ("family", "params"),
    [
        (GaussianHMMEstimator, {"means": [[1, 500], [3, 200]], "covariances": [1, 1]}),
        (PoissonHMMEstimator, {"rates": [[1, 500], [3, 200]]}),
        (
            GaussianMixtureHMMEstimator,
            {
                "weights": [[0.75, 0.25], [0.5, 0.5]],
                "means": [[[0, 500], [4, 500]], [[3, 100], [3, 300]]],
                "covariances": np.ones((2, 2, 2)),
            },
        ),
    ],
)
def test_numeric_emissions_show_means_shaded_by_channel(family, params):
    ax = plot.plot_emissions(family.from_parameters(**CHAIN, **params))
    assert texts(ax.texts) == ["1", "500", "3", "200"]
    np.testing.assert_array_equal(ax.images[0].get_array(), [[0, 1], [1, 0]])


def test_arc_emissions_have_a_row_for_each_possible_move():
    model = ArcEmissionHMMEstimator.from_parameters(
        startprob=[1, 0],
        transmat=[[0.5, 0.5], [0, 1]],
        emissionprob=[[[1, 0], [0.2, 0.8]], [[0, 0], [0, 1]]],
    )
    ax = plot.plot_emissions(model)
    assert texts(ax.get_yticklabels()) == ["0 → 0", "0 → 1", "1 → 1"]
    np.testing.assert_array_equal(ax.images[0].get_array(), [[1, 0], [0.2, 0.8], [0, 1]])


def test_history_is_drawn_on_the_given_axes():
    model = MultinomialHMMEstimator(2, random_state=0).fit(["aaaabbbbaaab"])
    given, other = pyplot.subplots(2)[1]
    assert plot.plot_history(model, ax=given) is given
    assert not other.lines
    np.testing.assert_array_equal(given.lines[0].get_xdata(), np.arange(model.n_iter_) + 1)
    np.testing.assert_array_equal(given.lines[0].get_ydata(), model.history_)


def test_densities_peak_at_each_class_despite_an_outlier():
    y = np.repeat(["a", "b"], 2000)
    column = np.append(1e12, np.random.default_rng(0).normal(5 * (y[1:] == "b")))
    ax = plot.plot_feature_densities(column, y)
    assert legend(ax) == ["a", "b"]
    for line, centre in zip(ax.lines, (0, 5), strict=True):
        grid, density = line.get_data()
        assert grid[density.argmax()] == pytest.approx(centre, abs=0.4)
        assert np.trapezoid(density, grid) == pytest.approx(1, abs=0.01)


def test_a_discrete_feature_gets_bars():
    ax = plot.plot_feature_densities(list("uuuvuvvv"), [0] * 4 + [1] * 4)
    assert texts(ax.get_xticklabels()) == ["u", "v"]
    assert [bar.get_height() for bar in ax.patches] == [0.75, 0.25, 0.25, 0.75]


@pytest.mark.parametrize("spread", [1.0, 0.0])
def test_the_null_is_the_selectors(spread):
    column, y = spread * np.random.default_rng(0).normal(size=60), np.arange(60) % 2
    options = {"n_permutations": 300, "random_state": 1}
    selector = KLPermutationSelector(k=1, **options).fit(column[:, np.newaxis], y)
    ax = plot.plot_permutation_null(column, y, **options)
    assert sum(bar.get_height() for bar in ax.patches) == 300
    assert ax.lines[0].get_xdata()[0] == selector.scores_[0]
    assert legend(ax)[1] == f"observed, p = {selector.pvalues_[0]:.2g}"


@pytest.mark.parametrize(
    "draw",
    [
        lambda: plot.plot_states(pd.Series([1.0, 2.0], name=AWKWARD[1]), AWKWARD),
        lambda: plot.plot_posteriors(np.eye(2), labels=AWKWARD, times=pd.Index([1, 2], name="$^$")),
        lambda: plot.plot_transitions(symbol_model(), labels=AWKWARD),
        lambda: plot.plot_emissions(symbol_model(symbols=AWKWARD)),
        lambda: plot.plot_feature_densities(pd.Series(AWKWARD * 4, name="$^$"), AWKWARD * 4),
    ],
)
def test_users_text_stays_text(draw):
    figure = draw().figure
    figure.canvas.draw()  # these labels would raise if they were parsed as mathematics
    assert set(AWKWARD) <= set(texts(figure.findobj(matplotlib.text.Text)))


def hybrid():
    return HMMTagger(LogisticRegression()).fit(np.arange(6.0)[:, np.newaxis], list("aaabbb"))


@pytest.mark.parametrize(
    ("draw", "error", "message"),
    [
        (lambda: plot.plot_states([], []), ValueError, "series is empty"),
        (lambda: plot.plot_states(None, [0]), TypeError, "list or an array"),
        (lambda: plot.plot_states(["a", "b"], [0, 1]), ValueError, "finite numbers"),
        (lambda: plot.plot_states([1, np.inf], [0, 1]), ValueError, "finite numbers"),
        (lambda: plot.plot_states([1, 2], [0]), ValueError, "each of the 2 steps"),
        (lambda: plot.plot_states([1, 2], [0, None]), ValueError, "no value at step 1"),
        (lambda: plot.plot_states([1, 2], symbol_model().predict([[0, 1]])), ValueError, "batch"),
        (lambda: plot.plot_states(np.ones((2, 3, 1)), [0, 1]), ValueError, "batch"),
        (lambda: plot.plot_states(np.ones((1, 50)), [0]), ValueError, "50 channels"),
        (lambda: plot.plot_states([1, 2], [0, 1], labels=["a"]), ValueError, "the state 1"),
        (lambda: plot.plot_states([1, 2], [0, 1], labels="ab"), TypeError, "list or a dict"),
        (lambda: plot.plot_states([1, 2], [0, 1], times=[1]), ValueError, "one a step"),
        (lambda: plot.plot_states([1, 2], [0, 1], times=["a", "b"]), TypeError, "dates or numbers"),
        (lambda: plot.plot_states([1, 2], [0, 1], times=[DAYS[0], pd.NaT]), ValueError, "missing"),
        (lambda: plot.plot_states(pd.Series(1, DAYS[::-1]), [0] * 4), ValueError, "oldest first"),
        (lambda: plot.plot_states([[1, 2], [3]], [0, 1]), ValueError, "must be one sequence"),
        (lambda: plot.plot_posteriors([np.eye(2), np.eye(2)]), ValueError, "batch"),
        (lambda: plot.plot_posteriors([[0.5, 0.9]]), ValueError, "sum to 1"),
        (lambda: plot.plot_posteriors([[np.nan, 1]]), ValueError, "sum to 1"),
        (lambda: plot.plot_posteriors(np.eye(2), labels=list("abc")), ValueError, "3 names"),
        (lambda: plot.plot_posteriors(np.eye(2), ax=pyplot), TypeError, "one matplotlib Axes"),
        (lambda: plot.plot_transitions(GaussianHMMEstimator()), NotFittedError, "not fitted"),
        (lambda: plot.plot_transitions(HMMTagger()), NotFittedError, "not fitted"),
        (lambda: plot.plot_transitions(make_pipeline(symbol_model())), TypeError, r"pipe\[-1\]"),
        (lambda: plot.plot_transitions(MarkovChain(2).fit(["abab"])), ValueError, "order 1"),
        (lambda: plot.plot_emissions(MarkovChain().fit(["abab"])), ValueError, "no emissions"),
        (lambda: plot.plot_emissions(hybrid()), ValueError, "no emissions"),
        (lambda: plot.plot_emissions(symbol_model(), max_columns=0), ValueError, "max_columns"),
        (lambda: plot.plot_history(symbol_model()), ValueError, "no training curve"),
        (lambda: plot.plot_feature_densities(range(40), [*range(20)] * 2), ValueError, "20 class"),
    ],
)
def test_bad_input_is_refused_before_a_figure_opens(draw, error, message):
    with pytest.raises(error, match=message):
        draw()
    assert not pyplot.get_fignums()


def test_an_explanation_is_drawn_against_the_likeliest_class():
    steps = [[-1.0, -2.0, -np.inf], [-4.0, -1.0, -1.0]]
    ax = plot.plot_explanation(steps, labels=[*AWKWARD, "impossible"], times=DAYS[:2])
    assert [line.get_ydata().tolist() for line in ax.lines] == [[0, 0], [1, -2]]
    assert [text.get_text() for text in ax.get_legend().get_texts()] == AWKWARD[::-1]
    ax.figure.canvas.draw()
    with pytest.raises(ValueError, match=r"batch.*explanation\[0\]"):
        plot.plot_explanation(np.zeros((3, 4, 2)))
    with pytest.raises(ValueError, match="no class"):
        plot.plot_explanation([[-np.inf, -np.inf]])
