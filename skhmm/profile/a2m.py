"""Aligned rows: reading which of their columns are matches, and writing them."""

from itertools import pairwise

import numpy as np

from .._typing import Array
from ..sequences.packed import Sequences, as_batch
from ..sequences.steps import plain_values
from .alphabets import Codebook, is_letter
from .parameters import UNMATCHED


def read_columns(data: Sequences) -> tuple[Array, bool]:
    """Return the column of each step, and whether the rows are A2M, which marks insertions."""
    steps = plain_values(data)[:, 0]
    is_lower = np.array([is_letter(step) and step.islower() for step in steps.tolist()], bool)
    is_upper = np.array([is_letter(step) and step.isupper() for step in steps.tolist()], bool)
    is_match = ~is_lower & (steps != ".") if is_lower.any() and is_upper.any() else None
    for marks in ([] if is_match is None else [is_match]) + [np.ones(len(steps), bool)]:
        so_far = np.append(0, marks.cumsum())
        widths = np.diff(so_far[data.offsets])
        if (widths == widths[0]).all():
            columns = so_far[:-1] - so_far[data.offsets[:-1]].repeat(data.lengths)
            return np.where(marks, columns, UNMATCHED), marks is is_match
    odd = int(np.argmax(widths != widths[0]))
    raise ValueError(
        f"The rows are not aligned: row 0 has {widths[0]} characters, but row {odd} has "
        f"{widths[odd]}. Pass unaligned sequences to fit."
    )


def write_rows(
    data: Sequences, is_residue: Array, columns: Array, n_columns: int, codebook: Codebook
) -> Array:
    """Return A2M strings or, where symbols have no case, lists of each column's symbol."""
    symbols, steps = codebook.symbols.tolist(), plain_values(data)[:, 0].tolist()
    has_case = all(map(is_letter, symbols)) and len(set(map(str.upper, symbols))) == len(symbols)
    unknown = "N" if codebook.name in ("dna", "rna") else "X"
    rows: list = []
    for start, stop in pairwise(data.offsets.tolist()):
        mine = start + np.flatnonzero(is_residue[start:stop])
        residues = zip((steps[step] for step in mine.tolist()), columns[mine].tolist(), strict=True)
        if has_case:
            letters = [(s if is_letter(s) else unknown, column) for s, column in residues]
            rows.append(_spell(letters, n_columns))
        else:
            matches = {column: symbol for symbol, column in residues}
            rows.append([matches.get(column) for column in range(n_columns)])
    return as_batch(rows)


def _spell(residues: list[tuple[str, int]], n_columns: int) -> str:
    """Insertions follow their match, and flanks lie outside all the columns."""
    parts, n_filled = [], 0
    last = max((i for i, (_, column) in enumerate(residues) if column != UNMATCHED), default=-1)
    for letter, column in residues[: last + 1]:
        if column == UNMATCHED:
            parts.append(letter.lower())
        else:
            parts.append("-" * (column - n_filled) + letter.upper())
            n_filled = column + 1
    flank = "".join(letter for letter, _ in residues[last + 1 :])
    return "".join(parts) + "-" * (n_columns - n_filled) + flank.lower()
