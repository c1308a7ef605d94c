"""Every example runs and prints the right thing, on its own data and on a user's file."""

import gzip
import re
import runpy
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import real_data
from PIL import Image
from scipy.io import wavfile

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"
ANALYSES = "reaction_times", "animal_movement", "interest_rate_rule"


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    """Run an example in an empty folder, and return what it prints."""
    monkeypatch.syspath_prepend(EXAMPLES)
    monkeypatch.chdir(tmp_path)

    def run_example(name, *arguments):
        script = str(EXAMPLES / f"{name}.py")
        monkeypatch.setattr(sys, "argv", [script, *map(str, arguments)])
        runpy.run_path(script, run_name="__main__")
        return capsys.readouterr().out

    return run_example


def write(text, name="input.txt"):
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return name


def as_windows_saves(text):
    return "\ufeff" + text.replace("\n", "\r\n") + "\r\n"


def number(label, output):
    return float(re.search(label + r":? ([-+]?\d+(\.\d+)?)", output)[1])


def test_every_example_is_tested_and_listed():
    page = (EXAMPLES.parent / "docs" / "examples.rst").read_text(encoding="utf-8")
    for script in EXAMPLES.glob("[!_]*.py"):
        assert f"test_{script.stem}" in globals()
        assert f"``{script.name}``" in page


def test_only_reading_a_table_needs_an_optional_package(run, monkeypatch):
    for script in EXAMPLES.glob("*.py"):
        imported = re.findall(r"^(?:from (\w+).* import|import (\w+))", script.read_text(), re.M)
        packages = set(map("".join, imported)) - sys.stdlib_module_names
        if script.stem in ANALYSES:  # even their simulated data is a table
            packages.remove("pandas")
        assert packages <= {"_files", "joblib", "numpy", "scipy", "skhmm", "sklearn"}, script.name
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(SystemExit, match="pip install pandas"):
        run("market_regimes", write("date,close\n2024-01-01,1"))


def test_digits(run):
    output = run("digits")
    assert number("Held-out accuracy", output) >= 97
    read, true = (np.array(row.split()) for row in re.findall(r"\[([\d ]+)\]", output))
    assert np.mean(read == true) > 0.8
    assert not list(Path().iterdir())


def test_speech_to_text(run):
    assert number("Held-out word errors", run("speech_to_text")) < 3


def test_speech_to_text_reads_any_wav_and_names_a_bad_one(run):
    rng, pitches = np.random.default_rng(0), {"low": 300, "high": 1500}
    for n in range(16):
        rate, words = [8000, 22050][n % 2], rng.choice(list(pitches), 3)
        times = np.arange(rate // 8) / rate
        sound = np.ravel([[np.sin(2 * np.pi * pitches[w] * times), 0 * times] for w in words])
        forms = [
            (2e4 * sound).astype("i2"),
            np.c_[sound, -sound] / 9,
            (128 + 99 * sound).astype("u1"),
        ]
        wavfile.write(f"{n:02}.WAV", rate, forms[n % 3])
        if n < 15:
            write(as_windows_saves(", ".join(words).capitalize() + "."), f"{n:02}.TXT")
    write("what macOS leaves on a memory stick", "._15.WAV")
    assert run("speech_to_text", ".").endswith(f"15.WAV: {' '.join(words)}\n")
    write(100 * "low ", "06.TXT")
    with pytest.raises(SystemExit, match="06.WAV is too short"):
        run("speech_to_text", ".")
    write("no sound", "02.WAV")
    with pytest.raises(SystemExit, match="02.WAV: File format"):
        run("speech_to_text", ".")
    write(Path("01.WAV").read_bytes()[:30], "02.WAV")
    with pytest.raises(SystemExit, match="02.WAV: the file ends"):
        run("speech_to_text", ".")


def test_image_segmentation(run):
    output = run("image_segmentation")
    assert number("by the field", output) > 98 > 65 > number("pixel by pixel", output)


@pytest.mark.parametrize("mode", ["L", "I;16", "P", "RGB", "RGBA"])
def test_image_segmentation_reads_images(run, mode):
    truth = np.tile(np.arange(30) >= 10, (20, 1))
    grey = np.random.default_rng(0).normal(80 + 90 * truth, 20).astype(np.uint8)
    image = Image.fromarray(200 * grey.astype(np.uint16) if mode == "I;16" else grey).convert(mode)
    is_shown = np.indices(truth.shape)[0] >= (5 if mode == "RGBA" else 0)
    if mode == "RGBA":
        image.putalpha(Image.fromarray(is_shown))
    image.save("in.png")
    run("image_segmentation", "in.png", "--states", 2, "--output", "out.png")
    shades, opacity = np.asarray(Image.open("out.png")).transpose(2, 0, 1)
    assert np.array_equal(opacity > 0, is_shown)
    assert np.mean((shades > 0)[is_shown] == truth[is_shown]) > 0.99
    with pytest.raises(SystemExit, match="cannot identify image"):
        run("image_segmentation", write("no image"))


def test_multi_user_detection(run):
    rates = np.array(re.findall(r"([\d.]+)% +([\d.]+)%", run("multi_user_detection")), float)
    by_filter, by_viterbi = rates.T.reshape(2, 3, 3)
    assert (by_viterbi <= by_filter).all()
    assert by_viterbi[0].max() < 0.05 and by_filter[0].max() > 10  # interference outlasts noise


def test_market_regimes(run):
    output = run("market_regimes")
    assert number("calm.*volatility", output) == pytest.approx(0.7, abs=0.05)
    assert number("turbulent:.*volatility", output) == pytest.approx(2.0, abs=0.2)
    assert 0.65 < number("The trading day after.*volatility", output) < 2.2


def test_market_regimes_on_a_file(run):
    days = np.datetime64("2024-01-01") + np.arange(121)
    returns = np.random.default_rng(0).normal(0, 0.002, 121)
    returns[81:] *= 25
    returns[81] = -0.08  # so that the turbulence starts on a known day
    pairs = list(zip(days.tolist(), 100 * np.exp(returns.cumsum()), strict=True))
    rows = [f"{day},{price}\n" for day, price in pairs]
    output = run("market_regimes", write("date,close\n" + "".join(rows)))
    assert f"{days[81]} to {days[-1]}  turbulent" in output
    assert number("turbulent with probability", output) > 0.9

    newest_first = as_windows_saves("Date,Close\n2024-12-25,\n" + "".join(rows[::-1]))
    assert run("market_regimes", write(gzip.compress(newest_first.encode()), "a.gz")) == output
    european = "Tag;Kurs\n" + "".join(f"{day:%d.%m.%Y};{price}\n" for day, price in pairs)
    options = ["--date=Tag", "--close=Kurs", "--date-format=%d.%m.%Y", "--delimiter=;"]
    assert run("market_regimes", write(european), *options) == output
    quoted = "".join(f'"{day:%Y/%m/%d}"\t{price}\n' for day, price in pairs)
    assert run("market_regimes", write('"date"\t"close"\n' + quoted)) == output
    assert run("market_regimes", write(european), *options[:-1]) == output


def estimates(parameter, output):
    """The estimates in the rows of a summary's parameter."""
    rows = re.search(rf"^{parameter} .*(\n .*)*", output, re.M)[0]
    return np.array(re.findall(r"^.*? (-?\d+\.\d+) ", rows, re.M), float)


def test_reaction_times(run):
    output = run("reaction_times", "--plot", "fit.png")
    np.testing.assert_allclose(estimates("transition_coef", output), [5, -6], atol=1)
    assert number("fast: median time", output) == pytest.approx(250, abs=5)
    assert number("slow: .* correct", output) == pytest.approx(90, abs=2)
    assert Image.open("fit.png").width > 1000


def test_reaction_times_on_a_file(run):
    rng, is_slow = np.random.default_rng(0), np.arange(240) // 10 % 2
    table = pd.DataFrame({"subject": np.repeat(["a", "b"], 120), "trial": np.arange(240) % 120})
    table["rt"] = np.exp(rng.normal(5 + 2 * is_slow, 0.1))
    table["correct"], table["payoff"] = rng.random(240) < 0.5 + 0.4 * is_slow, rng.random(240)
    table.loc[3, "rt"] = np.nan
    output = run("reaction_times", write(table.to_csv(index=False)))
    means = np.log(table["rt"]).groupby(is_slow).mean()
    np.testing.assert_allclose(estimates("log_rt__means", output), means, atol=1e-4)
    shuffled = table.sample(frac=1, random_state=0).astype({"correct": int})
    assert run("reaction_times", write(as_windows_saves(shuffled.to_csv(index=False)))) == output


def test_animal_movement(run):
    output = run("animal_movement", "--plot", "fit.png")
    np.testing.assert_allclose(estimates("step__means", output), [0.2, 1.5], 0.05)
    np.testing.assert_allclose(estimates("angle__means", output), [3, 0], atol=0.15)
    np.testing.assert_allclose(estimates("transition_coef", output), [-0.15, 0.2], atol=0.04)


def test_animal_movement_in_degrees_across_the_date_line_and_a_gap(run):
    rng, is_far = np.random.default_rng(0), np.arange(400) // 20 % 2 == 1
    steps = rng.gamma(20, np.where(is_far, 0.1, 0.005)) * (np.arange(400) != 5)
    places = np.cumsum(steps * np.exp(1j * rng.vonmises(0, 1, 400))) / 111.195
    table = pd.DataFrame({"time": pd.date_range("2024", periods=400, freq="h")})
    table["y"], table["heat"] = 60 + places.imag, rng.random(400)
    table["x"] = 359 + np.cumsum(np.diff(places.real, prepend=0) / np.cos(np.radians(table["y"])))
    table["x"] = table["x"] % 360 - 180
    table.loc[30, "heat"] = np.nan
    text = table.drop(range(100, 200))[::-1].to_csv(index=False)
    output = run("animal_movement", write(text), "--degrees", "--covariate", "heat")
    assert "cut in 2 places" in output
    assert number("encamped.*mean step", output) == pytest.approx(0.1, 0.05)
    assert number("travelling.*mean step", output) == pytest.approx(2, 0.05)


def test_interest_rate_rule(run):
    output = run("interest_rate_rule", "--plot", "fit.png")
    truth = [0.8, 0.1, 0.1, 0.6, 0.65, 0.2]
    np.testing.assert_allclose(estimates("rate__coef", output), truth, atol=0.04)
    assert number("State 1: .*? rate by", output) == pytest.approx(0.65 / 0.4, abs=0.1)


def test_interest_rate_rule_takes_an_absent_quarter_for_a_missing_one(run):
    quarters, names = pd.period_range("1990Q1", periods=80, freq="Q"), ["rate", "inflation", "gap"]
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(80, 3)), quarters, names)
    table["rate"] += 5 * (np.arange(80) // 10 % 2)
    table.iloc[33] = np.nan
    output = run("interest_rate_rule", write(table.to_csv(index_label="date")))
    assert "80 periods, from 1990Q1 to 2009Q4" in output
    by_day = table.dropna().to_timestamp()[::-1].to_csv(index_label="Date")
    assert run("interest_rate_rule", write(by_day)) == output


@pytest.mark.skipif(not real_data.FOLDER.is_dir(), reason="needs the real data sets")
@pytest.mark.parametrize(
    ("name", "file", "options", "published"),
    [
        (ANALYSES[0], "speed", "--is-log --correct corr --payoff Pacc --subject series", -247.892),
        (ANALYSES[1], "haggis_simulated", "", -3462.487),
        (
            ANALYSES[2],
            "fedfunds",
            "--date quarter --rate fedfunds --gap ogap --inflation inf",
            -229.256,
        ),
    ],
)
def test_the_analyses_reach_the_published_fits(run, name, file, options, published):
    output = run(name, real_data.FOLDER / "series" / f"{file}.csv", *options.split())
    assert number("Log-likelihood *", output) == pytest.approx(published, abs=0.01)


def test_machine_fault(run):
    output = run("machine_fault")
    assert number("faulty", output) == pytest.approx(11.5, abs=0.2)
    assert number("Filter accuracy", output) > number("Threshold accuracy", output) + 10


def readings():
    signal = np.random.default_rng(0).normal(50, 1, 200)
    signal[np.r_[30:50, 150:170]] -= 10
    signal[[0, 70, 71, 160]] = np.nan
    return [str(value).replace("nan", "") for value in signal]


def alarms(output):
    return re.findall(r"(\d+): alarm (\w+)", output)


ALARMS = [("151", "raised"), ("171", "cleared")]


@pytest.mark.parametrize("direction", [1, -1])
def test_machine_fault_on_a_file(run, direction):
    rows = [f"{step},{value}\n" for step, value in enumerate(readings())]
    rows.insert(90, "\n")
    assert (
        alarms(run("machine_fault", write("time,signal\n" + "".join(rows[::direction])))) == ALARMS
    )


@pytest.mark.parametrize(("names", "row"), [("signal", "{}"), ("\nsignal,copy", "{0},{0}")])
def test_readings_without_times_keep_their_gaps(run, names, row):
    text = "\n".join([names, *map(row.format, readings()), ""])
    output = run("machine_fault", write(as_windows_saves(text)))
    assert "200 readings, of which 4 were missed" in output
    assert alarms(output) == ALARMS


@pytest.fixture
def in_new_york():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "EST5EDT,M3.2.0,M11.1.0")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.skipif(not hasattr(time, "tzset"), reason="needs to set the time zone")
@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.parametrize(
    ("start", "minutes", "zone"),
    [
        ("2024-03-10", 10, "UTC"),  # these times include the hour that New York skips
        ("2024-03-10", 10, "America/New_York"),
        ("2024-11-02 12:00", 60, "America/New_York"),
        ("2024-10-26 23:20", 1, "Europe/Berlin"),
        ("2024-10-26 09:00", 7, "Europe/Berlin"),  # an hour repeats, but no time does
    ],
)
def test_naive_times_on_a_daylight_saving_day(run, in_new_york, start, minutes, zone, direction):
    times = pd.date_range(start, periods=200, freq=f"{minutes}min", tz=zone).tz_localize(None)
    rows = [f"{when},{value}\n" for when, value in zip(times, readings(), strict=True)]
    assert (
        alarms(run("machine_fault", write("time,signal\n" + "".join(rows[::direction])))) == ALARMS
    )


def test_spoken_words(run):
    output = run("spoken_words")
    assert number("n_states=1, diag", output) < 35  # the words differ in order alone
    assert number("Held-out accuracy of the best", output) > 95


def test_spoken_words_on_a_file(run):
    y, lengths = np.arange(30) % 2, 10 + np.arange(30) % 7
    X = np.random.default_rng(0).normal(size=(lengths.sum(), 2)) + 5 * y.repeat(lengths)[:, None]
    y[-1] = 0  # one of the five held-out labels is wrong
    np.savez("words.npz", X=X, lengths=lengths, y=y, is_test=np.arange(30) >= 25)
    assert "80.0% of 5 recordings" in run("spoken_words", "words.npz")
    for arrays, message in [
        ({"y": y}, r"\['lengths'\] are missing"),
        ({"y": y, "lengths": lengths + 1}, "lengths sums to"),
        ({"y": y[1:], "lengths": lengths}, "each of the 30 recordings"),
        ({"y": y, "lengths": lengths, "is_test": [1, 2]}, "True or False"),
    ]:
        np.savez("words.npz", X=X, **arrays)
        with pytest.raises(SystemExit, match=message):
            run("spoken_words", "words.npz")


def test_parts_of_speech(run):
    output = run("parts_of_speech")
    assert number("Held-out accuracy", output) > 90
    assert "They/PRON watch/VERB the/DET watch/NOUN closely/ADV" in output


def test_parts_of_speech_on_files(run):
    train = write(as_windows_saves('"\tQ\tx\nNA\tN\tx\n#\tH\tx\n\n' * 3), "train.tsv")
    test = write('"\tQ\nNA\tN\n#\tN', "test.tsv")
    output = run("parts_of_speech", train, test, "--text", '" NA #')
    assert "3 sentences, 9 words, 3 tags" in output
    assert "66.7% of 3 words" in output
    assert '"/Q NA/N #/H' in output


def test_an_accent_is_one_symbol_however_it_is_typed(run):
    output = run("parts_of_speech", write("a\tcaf\u00e9\nb\tcafe\u0301\n\n" * 5))
    assert "Tags: caf\u00e9\n" in output


def test_word_segmentation(run):
    output = run("word_segmentation")
    assert number("Held-out word F1", output) > 85
    assert "我们 / 今天 / 在 / 图书馆 / 学习" in output


def test_word_segmentation_on_files(run):
    train = write("a\tB\nb\tE\nc\tS\nd\tS\n\n" * 3, "train.tsv")
    output = run("word_segmentation", train, write("a\tB\nb\tE\nc\tB\nd\tE\n"))
    assert "ab / c / d" in output
    assert "40.0% of 2 words" in output  # precision 1/3, recall 1/2


def test_disease_course(run):
    output = run("disease_course")
    best = number("Accuracy of the true model", output)
    assert number("Held-out accuracy", output) == pytest.approx(best, abs=2)
    chances = re.findall(r"\d\.\d+", output.split("A week later")[1])
    assert sum(map(float, chances)) == pytest.approx(1, abs=0.02)


def test_hybrid_tagger(run):
    output = run("hybrid_tagger")
    rivals = number("step by step", output), number("Gaussian HMM", output)
    assert number("Hybrid", output) > max(rivals) + 10


def test_slot_filling(run):
    output = run("slot_filling")
    assert number("CRF span F1", output) > 99 > 90 > number("HMM span F1", output)
    assert "home: Friday\ngoal: Buenos Aires\norigin: Oslo\n" in output


def test_slot_filling_on_a_file(run):
    text = "Ask\tO\nAnn\tB-PER\nLee\tI-PER\n\nin\tO\nRome\tB-LOC\n\n" * 5
    output = run("slot_filling", write(as_windows_saves(text)), "--text", "Ask Ann Lee")
    assert number("CRF span F1", output) == 100 and "PER: Ann Lee" in output
    with pytest.raises(SystemExit, match="got 'NOUN'"):
        run("slot_filling", write(text.replace("B-LOC", "NOUN")))


def test_own_family(run):
    short, long = map(float, re.findall(r"\d+\.\d*", run("own_family")))
    assert short == pytest.approx(1, rel=0.1) and long == pytest.approx(8, rel=0.1)


def test_three_urns(run):
    assert run("three_urns").splitlines() == [
        "urn 1: likelihood 0.085854, posterior 0.6481",
        "urn 2: likelihood 0.031250, posterior 0.2359",
        "urn 3: likelihood 0.015360, posterior 0.1160",
        "Most probable: urn 1",
    ]


def test_language_identification(run):
    output = run("language_identification")
    assert number("Cross-validated accuracy", output) > 75
    assert "'the garden is very quiet' is en" in output
    pairs = re.findall(r"(\w+ and \w+): .* confused (\d+)", output)
    assert pairs[0] == max(pairs, key=lambda pair: int(pair[1]))
    assert pairs[0][0] == "es and pt"


def labelled_file():
    rows = [f'{"ab" * n}\tswap\n"{"a" * n}{"b" * n}\tstay\n' for n in range(5, 25)]
    return write(as_windows_saves("sequence\tlabel\n" + "".join(rows)))


def test_language_identification_on_a_file(run):
    output = run("language_identification", labelled_file(), "--text", "aaabbb")
    assert "40 texts in 2 languages" in output
    assert "'aaabbb' is stay" in output


def test_a_very_long_sequence(run):
    with open(labelled_file(), "a") as file:
        file.write("ab" * 70_000 + "\tswap\n")
    assert "41 texts" in run("language_identification", "input.txt", "--text", "ab")


def test_model_comparison(run):
    output = run("model_comparison")
    assert "BIC picks n_states=3" in output
    assert number("HMMs", output) > 90
    assert number("Baseline", output) < 65


def test_model_comparison_on_a_file(run):
    output = run("model_comparison", labelled_file(), "--states", 1, 2)
    assert "40 sequences, 2 classes, 3 symbols" in output
    assert "BIC picks n_states=2" in output
    assert number("HMMs", output) == 100


def test_family_alignment(run):
    rows = run("family_alignment").split()[1::2]
    assert len(rows) == 30
    assert len(set(map(len, rows))) == 1
    conserved = [max(map(column.count, set(column) - {"-"})) for column in zip(*rows, strict=True)]
    assert sum(count >= 15 for count in conserved) >= 48


def test_family_alignment_on_a_file(run):
    whole = "".join(f">gene {n}\nGATTACAGGC\ncatgcttagc\n\n" for n in range(12))
    fasta = f"{whole}>short\nGATTAC-GCCATGCTTAGC\n>long\nTTGATTACAGGCAAACATGCTTAGC\n"
    arguments = "--output", "out.fasta", "--plot", "logo.png"
    output = run("family_alignment", write(as_windows_saves(fasta)), *arguments)
    assert "14 dna sequences, 20 columns" in output
    assert Path("out.fasta").read_text().splitlines()[-6:] == [
        ">gene 11",
        "--GATTACAGGC---CATGCTTAGC",
        ">short",
        "--GATTAC--GC---CATGCTTAGC",
        ">long",
        "ttGATTACAGGCaaaCATGCTTAGC",
    ]
    assert Image.open("logo.png").width > 300


def test_genome_segmentation(run):
    stops, gc = np.array(re.findall(r"to (\d+): .* (\d+)%", run("genome_segmentation")), int).T
    np.testing.assert_allclose(stops, [8000, 13_000, 22_000, 25_000, 30_000], atol=100)
    np.testing.assert_allclose(gc, [38, 60, 38, 60, 38], atol=2)


def test_genome_segmentation_on_a_file(run):
    rng = np.random.default_rng(0)
    weak, strong = ("".join(rng.choice(list(bases), 300)) for bases in ("AT", "GC"))
    fasta = f">one a cat\n{weak.lower()}\nn-RY\n{weak}\n{strong}\n\n>two\n{strong}\n"
    output = run("genome_segmentation", write(as_windows_saves(fasta)))
    assert re.findall(r"(\w+): (\d+) bases", output) == [("one", "904"), ("two", "300")]
    assert re.findall(r"(\d+ to \d+): .* (\d+)%", output) == [
        ("1 to 604", "0"),
        ("605 to 904", "100"),
        ("1 to 300", "100"),
    ]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("market_regimes", "", "a row of column names"),
        ("market_regimes", "date,close\n2024-01-01,1".encode("utf-16"), "not UTF-8"),
        ("market_regimes", "date|close\n2024-01-01|1", "one column 'date'.*delimiter"),
        ("market_regimes", "date,close\n01/02/2024,1", "line 2.*--date-format"),
        ("market_regimes", "date,close\n2024-01-01,1,5", "name all the columns.*line 2, saw 3"),
        ("market_regimes", 'date,close\n2024-01-01,"1,5"', "line 2.*'1,5' is not a plain number"),
        ("market_regimes", "date,close\n2024-01-01,0", "line 2.*above 0"),
        ("market_regimes", "date,close\n2024-01-01,1\n2024-01-01,2", "lines 2 and 3"),
        ("market_regimes", "date,close\n2024-01-01,1", "at least 50 prices"),
        ("machine_fault", "time,signal\n2024-11-04 01:00,1\n2024-11-04 01:00,2", "lines 2 and 3"),
        ("machine_fault", "\n\nsignal\n1\n\nx", "line 6.*not a plain number"),
        ("machine_fault", "signal\n1\ninf", "line 3.*not a plain number"),
        ("machine_fault", "signal\n1\nsignal", "line 3 repeats the column names"),
        ("reaction_times", "rt,correct,payoff\n-1,1,0", "line 2.*above 0"),
        ("reaction_times", "rt,correct,payoff\n300,2,0", "line 2.*neither right nor wrong"),
        ("reaction_times", "rt,correct,payoff\n300,1,", "line 2, column 'payoff'.*Fill it in"),
        ("animal_movement", "id,time,x,y\na,1,0,0\na,1,2,2", "lines 2 and 3"),
        ("animal_movement", "x,y\n0,0\n1,1\n1,2", "at least 50 turns.*got 1"),
        ("interest_rate_rule", "date,rate,inflation,gap\n1990Q5,1,1,1", "line 2.*not a date"),
        ("spoken_words", "1,2,3", "not a zip file"),
        ("parts_of_speech", "the\tDET\ndog NOUN", "line 2 must be a token, a tab and a tag"),
        ("parts_of_speech", "word\ttag\nthe\tDET", "line 1 is a header"),
        ("parts_of_speech", '"the"\t"DET"', "in quotes"),
        ("parts_of_speech", "1\tthe\tDET\n2\tdog\tNOUN", "numbers the tokens"),
        ("parts_of_speech", "N\tdog\nN\tcat", "Put the tokens first"),
        ("parts_of_speech", "the\tDET\n\ndog\tNOUN", "every sentence has one token"),
        ("parts_of_speech", "the\tDET\ndog\tNOUN", "5 sentences"),
        ("word_segmentation", "a\tB\nb\tI", "sentence 1 must spell words"),
        ("language_identification", "label\tsequence\nen\thi\n\tho", "line 3.*empty"),
        ("model_comparison", "label\tsequence\na\txy\nb\tyx", "at least 10 sequences"),
        ("family_alignment", "MKVLE\nMKILE", "two sequences or more"),
        ("family_alignment", ">one\nMKVLE\n>two\n1 MKILE", "line 4 holds '1'"),
        ("family_alignment", "My proteins\n>one\nMKVLE\n>two\nMKILE", "text above the first"),
        ("genome_segmentation", ">protein\nMKVLE", "line 2 holds 'L'"),
        ("genome_segmentation", ">nothing\nNNNN", "no DNA"),
    ],
)
def test_a_bad_file_gets_a_message(run, name, text, message):
    with pytest.raises(SystemExit, match=f"input.txt: .*{message}"):
        run(name, write(text))


def test_an_absent_file_gets_a_message(run):
    with pytest.raises(SystemExit, match="absent.tsv: No such file"):
        run("parts_of_speech", EXAMPLES / "data" / "parts_of_speech.tsv", "absent.tsv")
