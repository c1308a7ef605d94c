"""The table that ``summary`` returns, as text, HTML, LaTeX, a frame or plain data."""

import html
import math
import re
import textwrap
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from .._base import saveable
from .._checks import check_option
from ..sequences.frames import make_frame

_N_LABELS = 3  # the first columns hold text, and the rest numbers
_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
} | {special: "\\" + special for special in "&%$#_{}"}


@saveable
@dataclass(repr=False, eq=False)
class ModelSummary:
    """The estimates of an HMM with their uncertainty, as its ``summary`` method returns them.

    It prints as a table, and shows as one in a notebook.

    Attributes
    ----------
    model : str
        The name of the estimator's class.
    n_states, n_sequences, n_steps, n_parameters : int
        The size of the model and of the data. Steps that are wholly missing don't count.
    log_likelihood, aic, bic : float
        On the data, without the outliers that ``fit`` leaves out.
    level : float
        The confidence level of the intervals.
    rows : list of dict
        One for each estimate. ``parameter`` is its attribute, or "mean_stay" or "long_run_share",
        and ``index`` its place there; ``state`` and ``entry`` say the same in words. The numbers
        are ``estimate``, ``std_error``, ``lower`` and ``upper``, and the ``p_value`` against 0 of
        a slope or an intercept. ``scale`` is where the interval is symmetric: "linear", "log" or
        "logit". ``status`` is "estimated", "fixed", "boundary" or "undetermined".
    notes : list of str
        What a reader of the table should know.

    Examples
    --------
    >>> from skhmm import PoissonHMMEstimator
    >>> X = [[3], [5], [4], [4]]
    >>> row = PoissonHMMEstimator(1).fit(X).summary(X).rows[0]
    >>> row["parameter"], row["estimate"], round(row["std_error"], 3)
    ('rates_', 4.0, 1.0)
    """

    model: str
    n_states: int
    n_sequences: int
    n_steps: int
    n_parameters: int
    log_likelihood: float
    aic: float
    bic: float
    level: float
    rows: list[dict[str, Any]]
    notes: list[str]

    def to_dict(self) -> dict[str, Any]:
        """Give the attributes as plain Python data.

        Returns
        -------
        dict
            A copy of each attribute, by name.
        """
        return asdict(self)

    def to_frame(self, library: str = "pandas") -> Any:
        """Give ``rows`` as a frame.

        Parameters
        ----------
        library : {"pandas", "polars", "pyarrow"}, default="pandas"
            The kind of frame.

        Returns
        -------
        DataFrame
            A column for each key of ``rows`` but ``index``.
        """
        check_option("library", library, ("pandas", "polars", "pyarrow"))
        names = [name for name in self.rows[0] if name != "index"]
        return make_frame({n: np.array([row[n] for row in self.rows]) for n in names}, library)

    def to_latex(self) -> str:
        """Give the table as a LaTeX ``tabular``, which needs no package.

        Returns
        -------
        str
            The estimates, with the figures of the fit and the notes below them.
        """

        def escape(text: str) -> str:
            return re.sub(".", lambda found: _LATEX.get(found[0], found[0]), text)

        cells = self._cells()
        width = len(cells[0])
        # After braces, a bracket or a star is not read as an option of the line break before it.
        header, *rows = ("{}" + " & ".join(map(escape, row)) + r" \\" for row in cells)
        remarks = [", ".join(f"{name} {value}" for name, value in self._figures()), *self.notes]
        below = [
            rf"\multicolumn{{{width}}}{{p{{.9\linewidth}}}}{{{escape(r)}}} \\" for r in remarks
        ]
        begin = rf"\begin{{tabular}}{{{'l' * _N_LABELS}{'r' * (width - _N_LABELS)}}}"
        rule = r"\hline"
        return "\n".join([begin, rule, header, rule, *rows, rule, *below, r"\end{tabular}"])

    def __repr__(self) -> str:
        cells = self._cells()
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        formats = [f"{'<' if i < _N_LABELS else '>'}{width}" for i, width in enumerate(widths)]
        header, *rows = ("  ".join(map(format, row, formats)).rstrip() for row in cells)
        width, figures = len(header), self._figures()
        half = width // 2 - 2
        each = [name + " " + value.rjust(half - len(name) - 1) for name, value in figures]
        top = [a + b.rjust(width - len(a)) for a, b in zip(each[:4], each[4:], strict=True)]
        notes = [line for note in self.notes for line in textwrap.wrap(note, width)]
        return "\n".join([*top, "=" * width, header, "-" * width, *rows, "=" * width, *notes])

    def _repr_html_(self) -> str:
        def line(cells: tuple[str, ...] | list[str], tag: str = "td") -> str:
            sides = ["left"] * min(_N_LABELS, len(cells) - 1) + ["right"] * len(cells)
            each = (
                f'<{tag} style="text-align: {side}">{html.escape(cell)}</{tag}>'
                for cell, side in zip(cells, sides, strict=False)
            )
            return f"<tr>{''.join(each)}</tr>"

        header, *rows = self._cells()
        return (  # the classes keep a notebook from reading dollar signs as mathematics
            '<div class="tex2jax_ignore mathjax_ignore">'
            f"<table>{''.join(map(line, self._figures()))}</table>"
            f"<table><thead>{line(header, 'th')}</thead><tbody>{''.join(map(line, rows))}</tbody>"
            f"</table>{''.join(f'<p>{html.escape(note)}</p>' for note in self.notes)}</div>"
        )

    def _figures(self) -> list[tuple[str, str]]:
        return [
            ("Model", self.model),
            ("States", f"{self.n_states:,}"),
            ("Sequences", f"{self.n_sequences:,}"),
            ("Steps", f"{self.n_steps:,}"),
            ("Free parameters", f"{self.n_parameters:,}"),
            ("Log-likelihood", f"{self.log_likelihood:.3f}"),
            ("AIC", f"{self.aic:.3f}"),
            ("BIC", f"{self.bic:.3f}"),
        ]

    def _cells(self) -> list[list[str]]:
        """The header and the rows. A parameter is named only in its first row."""
        tail = (1 - self.level) / 2
        bounds = [f"{100 * share:.4g}%" for share in (tail, 1 - tail)]
        table, last = [["Parameter", "State", "Entry", "Estimate", "Std. error", *bounds, "p"]], ""
        for row in self.rows:
            name, error, p_value = row["parameter"], row["std_error"], row["p_value"]
            labels = ["" if name == last else name.removesuffix("_"), row["state"], row["entry"]]
            numbers = [_rounded(row["estimate"], error), row["status"], "", ""]
            if row["status"] == "boundary" and row["scale"] == "logit":
                numbers[0] = f"{row['estimate']:.4f}"
            if row["status"] == "estimated":
                numbers[1:] = (_rounded(row[key], error) for key in ("std_error", "lower", "upper"))
            p = "" if math.isnan(p_value) else "<0.001" if p_value < 0.001 else f"{p_value:.3f}"
            table.append([*map(_on_one_line, labels), *numbers, p])
            last = name
        return table if any(row[-1] for row in table[1:]) else [row[:-1] for row in table]


def _on_one_line(text: str) -> str:
    return text if text.isprintable() else repr(text)[1:-1]


def _rounded(value: float, error: float) -> str:
    """Write a number as far as the third digit of its standard error, whatever its units."""
    if not (0 < error < math.inf and math.isfinite(value)):
        return f"{value:.6g}"
    decimals = 2 - math.floor(math.log10(error))
    if decimals <= 8 and abs(value) < 1e15:
        return f"{value:.{max(decimals, 0)}f}"
    return f"{value:.{max(decimals + math.floor(math.log10(abs(value) or error)), 0)}e}"
