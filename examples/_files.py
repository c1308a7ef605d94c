"""Reading the examples' files. A problem ends the program with one line that names its cause."""

import csv
import fileinput
import math
import sys
import unicodedata
import zlib
from contextlib import contextmanager
from datetime import datetime
from itertools import pairwise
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
    except UnicodeError:
        sys.exit(f"{path}: this is not UTF-8 text. Save it as UTF-8.")
    except OSError as error:
        sys.exit(f"{error.filename or path}: {error.strerror or error}")
    except (ValueError, TypeError, EOFError, csv.Error, zlib.error, BadZipFile) as error:
        sys.exit(f"{path}: {error}")


def read_lines(path):
    """Read UTF-8 text, which may be compressed as .gz or .bz2."""
    with fileinput.hook_compressed(path, "r", encoding="utf-8-sig") as file:
        # An accented letter can be one code point or two; make it always the same symbol.
        return [unicodedata.normalize("NFC", line) for line in file]


class Table:
    """A delimited file whose first row names its columns, in any case. Blank rows are skipped."""

    def __init__(self, path, delimiter=","):
        # Quotes are ordinary characters in tab-separated text.
        quoting = csv.QUOTE_NONE if delimiter == "\t" else csv.QUOTE_MINIMAL
        reader = csv.reader(read_lines(path), delimiter=delimiter, quoting=quoting, strict=True)
        rows = [(reader.line_num, row) for row in reader if "".join(row).strip()]
        if len(rows) < 2:
            raise ValueError("expected a row of column names, and rows of data under it.")
        self.delimiter = delimiter
        self.names = [name.strip().lower() for name in rows[0][1]]
        self.rows = rows[1:]

    def column(self, name, convert=str):
        if self.names.count(name.lower()) != 1:
            raise ValueError(
                f"the first row must name one column {name!r}, with {self.delimiter!r} between "
                f"columns; it has {self.names[:12]}."
            )
        position, values = self.names.index(name.lower()), []
        for line, row in self.rows:
            if len(row) != len(self.names):
                raise ValueError(
                    f"line {line} has {len(row)} fields, but the first row has {len(self.names)}."
                )
            if [cell.strip().lower() for cell in row] == self.names:
                raise ValueError(f"line {line} repeats the column names. Remove it.")
            try:
                values.append(convert(row[position].strip()))
            except ValueError as error:
                raise ValueError(f"line {line}, column {name!r}: {error}") from None
        return values

    def sort_by(self, name, convert):
        """Put the rows oldest first, whichever way the file runs."""
        timed = sorted(zip(self.column(name, convert), self.rows, strict=True))
        for (time, (line, _)), (next_time, (next_line, _)) in pairwise(timed):
            if time == next_time:
                raise ValueError(f"lines {line} and {next_line} have the same {name}. Keep one.")
        self.rows = [row for _, row in timed]


def to_number(cell):
    if cell.lower() in MISSING:
        return math.nan
    try:
        return float(np.asarray_chkfinite(float(cell)))
    except ValueError:
        raise ValueError(f"{cell!r} is not a plain number, such as 1234.5.") from None


def to_date(cell, pattern=None):
    """Only ISO dates are read unasked, since 01/02/2024 could be either of two days."""
    if pattern:
        return datetime.strptime(cell, pattern)
    try:
        return datetime.fromisoformat(cell)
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
    table = Table(path, "\t")
    sequences, labels = table.column("sequence", to_label), table.column("label", to_label)
    classes, counts = np.unique(labels, return_counts=True)
    if len(classes) < 2:
        raise ValueError("expected at least two different labels.")
    if counts.min() < 10:
        raise ValueError(
            f"each label needs at least 10 sequences; {str(classes[counts.argmin()])!r} has "
            f"{counts.min()}."
        )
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
