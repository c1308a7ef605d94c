"""The code in the README, the manual and the docstrings runs, and prints what they show."""

import doctest
import inspect
import re
from pathlib import Path

import matplotlib
import pytest
from matplotlib import pyplot

import skhmm
import skhmm.emissions
import skhmm.plot
import skhmm.testing
from skhmm import _checks, preprocessing
from skhmm.markov_chain import estimator as markov_chain
from skhmm.models import hmm
from skhmm.profile import estimator as profile
from skhmm.profile import passes
from skhmm.selection import columns
from skhmm.sequences import alphabet
from skhmm.tagging import crf, features, likelihood
from skhmm.transcription import alignment, transcriber
from skhmm.transitions import logistic, stays
from skhmm.uncertainty import surface

matplotlib.use("Agg")

ROOT = Path(__file__).resolve().parents[1]
README = ROOT / "README.md"
MANUAL = sorted((ROOT / "docs").glob("*.rst"))
MODULES = (skhmm, skhmm.emissions, skhmm.plot, skhmm.testing)
PUBLIC = {name: getattr(module, name) for module in MODULES for name in module.__all__}


def read(path):
    return path.read_text(encoding="utf-8")


def texts_with_code():
    texts = {path.name: read(path) for path in [README, *MANUAL]}
    for name, item in PUBLIC.items():
        texts[name] = item.__doc__
        for member, value in inspect.getmembers(item) if inspect.isclass(item) else ():
            if (getattr(value, "__module__", None) or "").startswith("skhmm"):
                texts[f"{name}.{member}"] = value.__doc__
    return {name: text for name, text in texts.items() if ">>>" in (text or "")}


TEXTS = texts_with_code()


@pytest.mark.parametrize("name", TEXTS)
def test_code_prints_what_is_shown(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    test = doctest.DocTestParser().get_doctest(TEXTS[name], {}, name, name, 0)
    report = []
    result = doctest.DocTestRunner(verbose=False).run(test, out=report.append)
    pyplot.close("all")
    assert not result.failed, "".join(report)
    assert result.attempted == len(test.examples) > 0


def test_every_estimator_and_function_has_an_example():
    results = {name for name, item in PUBLIC.items() if hasattr(item, "_fields")}
    assert set(PUBLIC) - results - set(TEXTS) == set()


def test_no_python_block_escapes_doctest():
    for path in [README, *MANUAL]:
        assert not re.search(r"```py(thon)?\n|code(-block)?:: py", read(path)), path.name


def test_api_page_lists_the_public_names():
    listed = re.findall(r"^   (\w+)$", read(ROOT / "docs" / "api.rst"), re.MULTILINE)
    assert sorted(listed) == sorted(PUBLIC)


def test_readme_links_every_page():
    linked = set(re.findall(r"\]\(docs/(.+?)\)", read(README)))
    assert linked == {path.name for path in MANUAL} - {"index.rst"}


@pytest.mark.parametrize(
    ("row", "limit"),
    [
        ("States of an HMM", hmm.MOST_STATES),
        (r"``n_states\*\*3", logistic.MOST_INFORMATION),
        ("Steps of the longest stay", stays.LONGEST_STAY),
        ("Columns of a profile", profile.MOST_COLUMNS),
        ("Symbols in a profile", profile.MOST_SYMBOLS),
        ("Residues of a sequence that a profile scores", profile.MOST_RESIDUES),
        ("Residues of a sequence that a profile aligns", passes.MOST_CELLS),
        ("Words in a transcriber", transcriber.MOST_WORDS),
        ("Steps of a recording that a transcriber", alignment.MOST_CELLS),
        ("Labels of the CRF", crf.MOST_LABELS),
        ("The CRF tagger's ``window``", crf.MOST_WINDOW),
        ("Weights of the CRF", likelihood.MOST_WEIGHTS),
        ("Features of all the steps", features.MOST_FEATURE_VALUES),
        ("Values in a field's tables", _checks.MOST_VALUES),
        ("Free parameters, for", surface.MOST_PARAMETERS),
        ("Order of a Markov chain", markov_chain.HIGHEST_ORDER),
        ("Values in the emission parameters", _checks.MOST_VALUES),
        ("Distinct non-integer values", alphabet.MOST_FRACTIONAL_SYMBOLS),
        ("Symbols of a", preprocessing.quantizer._MOST_SYMBOLS),
        ("Classes in feature selection", columns.MAX_CLASSES),
    ],
)
def test_documented_limits_are_the_codes(row, limit):
    page = read(ROOT / "docs" / "troubleshooting.rst")
    assert re.search(rf"\* - {row}.*?\n +- (\S+)", page, re.DOTALL)[1] == f"{limit:,}"
