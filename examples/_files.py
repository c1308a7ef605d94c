"""Reading the examples' files. A problem ends the program with one line that names its cause."""

import csv
import fileinput
import io
import math
import re
import sys
import unicodedata
import zlib
from collections import Counter
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

SAMPLES = Path(__file__).parent / "data"
MISSING = {"", "na", "n/a", "nan", "null"}


@contextmanager
def explained(path):
    """Turn what can go wrong with a user's data into a message."""
    try:
        yield
    except ModuleNotFoundError as error:
        sys.exit(f"Reading {path} needs {error.name}: pip install {error.name}")
    except UnicodeError:
        sys.exit(f"{path}: this is not UTF-8 text. Save it as UTF-8.")
    except OSError as error:
        sys.exit(f"{error.filename or path}: {error.strerror or error}")
    except (ValueError, TypeError, EOFError, zlib.error, BadZipFile) as error:
        sys.exit(f"{path}: {error}".strip())


def read_lines(path):
    """Read UTF-8 text, which may be compressed as .gz or .bz2."""
    with fileinput.hook_compressed(path, "r", encoding="utf-8-sig") as file:
        # An accented letter can be one code point or two; make it always the same symbol.
        return [unicodedata.normalize("NFC", line) for line in file]


def read_fasta(path, letters, kind):
    """Return the title and the upper-case letters of each record that has any."""
    records, strangers = [("sequence", [])], re.compile(f"[^{letters}]")
    for number, line in enumerate(read_lines(path), 1):
        if line.lstrip().startswith(">"):
            records.append((line.strip()[1:].strip() or f"line_{number}", []))
        elif not line.startswith(";"):
            text = "".join(line.split()).upper()
            if stranger := strangers.search(text):
                raise ValueError(
                    f"line {number} holds {stranger[0]!r}, which is not {kind}. Expected FASTA."
                )
            records[-1][1].append(text)
    if any(records[0][1]) and len(records) > 1:
        raise ValueError("there is text above the first line that starts with '>'. Remove it.")
    return [(title, "".join(lines)) for title, lines in records if any(lines)]


def read_table(path, delimiter=","):
    """Return a frame of text, with lower-case column names and line numbers as its index."""
    import pandas as pd

    text = "".join(read_lines(path)).rstrip("\n")
    n_above = text[: len(text) - len(text.lstrip(f"\n {delimiter}"))].count("\n")
    if text.count("\n") <= n_above:
        raise ValueError("expected a row of column names, and rows of data under it.")
    header = text.split("\n", n_above + 1)[n_above]
    delimiter = next((mark for mark in (delimiter, *"\t;,") if mark in header), delimiter)
    # Tab-separated text may hold stray quotes, unless its header shows that fields are quoted.
    is_plain = delimiter == "\t" and not header.startswith('"')
    try:
        table = pd.read_csv(
            io.StringIO(text),
            sep=delimiter,
            header=None,  # or pandas takes a row's surplus field for an index
            skiprows=n_above,
            dtype=str,
            na_filter=False,
            skip_blank_lines=False,  # in one column, a blank line is an empty cell
            quoting=csv.QUOTE_NONE if is_plain else csv.QUOTE_MINIMAL,
        ).map(str.strip)
    except pd.errors.ParserError as error:
        raise ValueError(
            f"the first row must name all the columns, with {delimiter!r} between them, and quotes "
            f"must be closed. Remove any lines above the names. {error}"
        ) from None
    table.index += n_above + 1
    table.columns = table.iloc[0].str.lower().tolist()
    return table.iloc[1:]


def without_blank_rows(table):
    return table[(table != "").any(axis=1)]


def read_column(table, name, convert):
    if list(table).count(name.lower()) != 1:
        raise ValueError(
            f"the first row must name one column {name!r}; it has {list(table)[:12]}. Check the "
            "names and the delimiter between them, and remove any lines above them."
        )
    values = []
    for line, cell in table[name.lower()].items():
        if cell.lower() == name.lower() and table.loc[line].str.lower().tolist() == list(table):
            raise ValueError(f"line {line} repeats the column names. Remove it.")
        try:
            values.append(convert(cell))
        except ValueError as error:
            raise ValueError(f"line {line}, column {name!r}: {error}") from None
    return values


def sort_rows(table, times):
    """Put the rows oldest first, whichever way the file runs."""
    lines = {}
    for line, time in zip(table.index, times, strict=True):
        if lines.setdefault(time, line) != line:
            raise ValueError(f"lines {lines[time]} and {line} are both for {time}. Keep one.")
    return table.loc[[lines[time] for time in sorted(lines)]]


def to_number(cell):
    if cell.lower() in MISSING:
        return math.nan
    try:
        return float(np.asarray_chkfinite(float(cell)))
    except ValueError:
        raise ValueError(f"{cell!r} is not a plain number, such as 1234.5.") from None


def to_date(cell, pattern=None):
    """Only dates that start with the year are read unasked, as 01/02/2024 could be two days."""
    if pattern:
        return datetime.strptime(cell, pattern)
    try:
        return datetime.fromisoformat(cell.replace("/", "-"))
    except ValueError:
        raise ValueError(
            f"{cell!r} is not a date like 2024-01-31. Give its form, as in --date-format %d/%m/%Y."
        ) from None


def to_label(cell):
    if not cell:
        raise ValueError("the cell is empty.")
    return cell


def read_labelled_sequences(path):
    """Read the columns ``sequence`` and ``label`` of a tab-separated file."""
    table = without_blank_rows(read_table(path, "\t"))
    sequences, labels = (read_column(table, name, to_label) for name in ("sequence", "label"))
    counts = Counter(labels).most_common()
    if len(counts) < 2:
        raise ValueError("expected at least two different labels.")
    rarest, count = counts[-1]
    if count < 10:
        raise ValueError(f"each label needs at least 10 sequences; {rarest!r} has {count}.")
    return sequences, labels


def read_tagged(path):
    """Read lines of token, tab, tag, with a blank line after each sentence and no header."""
    tokens, tags = [[]], [[]]
    for number, line in enumerate(read_lines(path), 1):
        fields = [field.strip() for field in line.split("\t")]
        if not any(fields):
            tokens.append([])
            tags.append([])
        elif len(fields) < 2 or not all(fields[:2]):
            raise ValueError(f"line {number} must be a token, a tab and a tag; got {line!r:.60}.")
        elif fields[0].lower() in ("token", "word") and fields[1].lower() in ("tag", "label"):
            raise ValueError(f"line {number} is a header. Remove it.")
        elif len(fields[1]) > 2 and fields[1][0] == fields[1][-1] == '"':
            raise ValueError(f"line {number} has its tag in quotes. Save the file without them.")
        else:
            tokens[-1].append(fields[0])
            tags[-1].append(fields[1])
    tokens, tags = list(filter(None, tokens)), list(filter(None, tags))
    if not tokens:
        raise ValueError("the file has no tagged token.")
    if all(sentence[0] == "1" for sentence in tokens):
        raise ValueError("the first column numbers the tokens. Keep only the token and its tag.")
    if len(set().union(*tags)) > len(set().union(*tokens)):
        raise ValueError("there are more kinds of tag than of token. Put the tokens first.")
    spellings = {}
    for tag in sorted(set().union(*tags)):
        plain = unicodedata.normalize("NFKC", tag).casefold().removesuffix(".") or tag
        if spellings.setdefault(plain, tag) != tag:  # in some tag sets, that is meant
            print(f"{path}: {spellings[plain]!r} and {tag!r} count as two tags.", file=sys.stderr)
    if max(map(len, tokens)) == 1:
        raise ValueError("every sentence has one token. Leave blank lines only between sentences.")
    return tokens, tags


def read_train_and_test(train_path, test_path, read=read_tagged):
    """Read two tagged files, or hold out every fifth sentence of one."""
    with explained(train_path):
        X, y = read(train_path)
        if test_path is None and len(X) < 5:
            raise ValueError(f"expected 5 sentences or more, between blank lines; got {len(X)}.")
    if test_path is not None:
        with explained(test_path):
            return X, y, *read(test_path)
    X_test, y_test = X[4::5], y[4::5]
    del X[4::5], y[4::5]
    return X, y, X_test, y_test
