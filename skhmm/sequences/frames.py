"""All that is known of pandas, polars and pyarrow: their frames and Series, read by narwhals."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals import dependencies
from sklearn.utils import _safe_indexing

from .._typing import Array, Data
from .columns import LARGEST_EXACT_INTEGER, join_columns
from .packed import Sequences, as_batch

_POLARS_NUMBERS = {"Float64", "Float32", "Int64", "Int32"}


def is_frame(X: Data) -> bool:
    return not isinstance(X, np.ndarray) and (
        dependencies.is_pandas_dataframe(X)
        or dependencies.is_polars_dataframe(X)
        or dependencies.is_pyarrow_table(X)
    )


def is_series(X: Data) -> bool:
    return not isinstance(X, np.ndarray) and (
        dependencies.is_pandas_series(X)
        or dependencies.is_polars_series(X)
        or dependencies.is_pyarrow_chunked_array(X)
    )


def column_labels(frame: Any) -> tuple:
    """Return a frame's column labels. Wrapping each frame of a batch would double its cost."""
    if dependencies.is_pyarrow_table(frame):
        return tuple(frame.column_names)
    return tuple(frame.columns if isinstance(frame.columns, list) else frame.columns.tolist())


def as_names(labels: Sequence) -> tuple[str, ...] | None:
    """Labels are names if all are strings, as in scikit-learn."""
    return tuple(labels) if labels and all(isinstance(name, str) for name in labels) else None


def column_names(X: Data) -> tuple[str, ...] | None:
    return as_names(column_labels(X)) if is_frame(X) else None


def _wrap_series(X: Data) -> nw.Series | None:
    """Wrap a Series or a pandas index, and return None for anything else."""
    X = X.to_series() if dependencies.is_pandas_index(X) else X
    return nw.from_native(X, series_only=True) if is_series(X) else None


def series_name(X: Data) -> Any:
    return getattr(_wrap_series(X), "name", None)


def read_times(times: Any) -> tuple[Array, str | None]:
    """Return times as an array, in UTC if they have a time zone, and that zone."""
    if (series := _wrap_series(times)) is None:
        return np.asarray(times), None
    if str(getattr(times, "dtype", "")).startswith("period"):  # narwhals has no such type
        return read_times(series.to_native().dt.to_timestamp())
    return series.to_numpy(), getattr(series.dtype, "time_zone", None)


def index_of(X: Data) -> Any:
    """Return the index of a pandas frame or Series, and None for anything else."""
    if isinstance(X, np.ndarray | None):
        return None
    is_indexed = dependencies.is_pandas_dataframe(X) or dependencies.is_pandas_series(X)
    return X.index if is_indexed else None


def read_series(series: Any) -> Array:
    """Return a 1-D array, whose items are arrays if the Series holds lists or arrays."""
    values = _read_plain_numbers(series, [getattr(series, "dtype", None)])
    return _read_column(nw.from_native(series, series_only=True)) if values is None else values


def _read_plain_numbers(native: Any, dtypes: list) -> Array | None:
    """Read ordinary numbers at once, if that loses nothing.

    Wrapping costs more than a small job does, and so does reading a wide table by column.
    """
    distinct = set(dtypes)
    is_numpy = all(isinstance(dtype, np.dtype) and dtype.kind in "iufc" for dtype in distinct)
    if not (is_numpy or set(map(repr, distinct)) <= _POLARS_NUMBERS):
        return None
    values = native.to_numpy()
    is_exact = len(distinct) == 1 and (is_numpy or repr(dtypes[0]).startswith("Float"))
    return values if is_exact or not _may_be_rounded(values) else None


def _read_column(column: nw.Series) -> Array:
    dtype = column.dtype
    if dtype in (nw.Struct, nw.Int128, nw.UInt128):  # NumPy has nothing like these
        return as_batch(column.to_list())
    if _is_categorical(dtype) and column.null_count():  # pyarrow would fill the gaps with values
        return _with_gaps(column)
    values = column.to_numpy()
    if dtype.is_integer() and _may_be_rounded(values):
        return _with_gaps(column)
    return as_batch(values) if values.ndim > 1 else values


def _with_gaps(column: nw.Series) -> Array:
    values = np.full(len(column), None)
    values[~column.is_null().to_numpy()] = column.drop_nulls().to_numpy()
    return values


def _is_categorical(dtype: Any) -> bool:
    return isinstance(dtype, nw.Categorical | nw.Enum)


def _may_be_rounded(values: Array) -> bool:
    """Tell whether integers may have lost digits on their way into this array."""
    return values.dtype.kind == "f" and bool((abs(values) >= LARGEST_EXACT_INTEGER).any())


def read_frame(native: Any) -> Sequences:
    """Read a frame as one series, in which each column keeps its own type."""
    values, categorical = _read_columns(native)
    offsets, names = np.array([0, len(values)]), as_names(column_labels(native))
    data = Sequences(values, offsets, "series", False, names, values.shape[1], categorical)
    return replace(data, categories=_declared(native, categorical)) if categorical else data


def _declared(native: Any, positions: tuple[int, ...]) -> dict[int, tuple]:
    """The categories whose order a user may have chosen, as that of polars' Categorical is not."""
    frame, declared = nw.from_native(native, eager_only=True), {}
    for position in positions:
        column = frame[:, position]
        if index_of(native) is None:
            is_declared = nw.is_ordered_categorical(column)
        else:
            is_declared = column.to_native().dtype == "category"
        if is_declared:
            declared[position] = tuple(column.cat.get_categories().to_list())
    return declared


def _read_columns(native: Any) -> tuple[Array, tuple[int, ...]]:
    """Return a frame's values, and the positions of its categorical columns."""
    if (values := _read_plain_numbers(native, list(getattr(native, "dtypes", [None])))) is not None:
        return values, ()
    frame = nw.from_native(native, eager_only=True)
    dtypes = frame.schema.dtypes()
    if not dtypes:
        return np.empty(frame.shape), ()
    if set(dtypes) == {nw.Float64()}:
        return frame.to_numpy(), ()
    categorical = tuple(i for i, dtype in enumerate(dtypes) if _is_categorical(dtype))
    return join_columns([_read_column(column) for column in frame.iter_columns()]), categorical


def are_alike(batch: Sequence) -> bool:
    """Tell whether a batch is frames of one library with the same columns."""
    is_one_library = is_frame(batch[0]) and len(set(map(type, batch))) == 1
    return is_one_library and len(set(map(column_labels, batch))) == 1


def stack_frames(frames: Sequence) -> Any:
    """Concatenate frames that are alike. Unlike ``narwhals.concat``, this reconciles dtypes."""
    frames = [frame for frame in frames if len(frame)] or [frames[0]]
    if len(frames) == 1:
        return frames[0]
    if dependencies.is_pyarrow_table(frames[0]):
        return dependencies.get_pyarrow().concat_tables(frames, promote_options="permissive")
    if dependencies.is_polars_dataframe(frames[0]):
        return dependencies.get_polars().concat(frames, how="vertical_relaxed")
    stacked = dependencies.get_pandas().concat(frames, ignore_index=True)
    # Categoricals whose categories differ would become plain columns.
    categorical = [name for name, dtype in frames[0].dtypes.items() if dtype == "category"]
    return stacked.astype(dict.fromkeys(categorical, "category")) if categorical else stacked


def take_columns(frame: Any, positions: Array) -> Any:
    if dependencies.is_pyarrow_table(frame):  # which scikit-learn 1.6 can't index
        return frame.select(positions.tolist())
    return _safe_indexing(frame, positions, axis=1)


def keep_columns(frame: Any, names: Sequence[str]) -> Any:
    """Return those of the named columns that a frame has, in the order of ``names``."""
    wrapped = nw.from_native(frame, eager_only=True)
    return wrapped.select([name for name in names if name in wrapped.columns]).to_native()


def slice_rows(X: Data, bounds: Sequence[tuple[int, int]]) -> list[Any]:
    """Cut a frame, a Series, an array or a string by position."""
    rows = X if index_of(X) is None else X.iloc  # narwhals would cost several times as much
    return [rows[start:stop] for start, stop in bounds]


def split_frame(frame: Any, bounds: Sequence[tuple[int, int]]) -> list[Any]:
    """Cut a frame into ones whose rows are each numbered from 0."""
    pieces = slice_rows(frame, bounds)
    for piece in pieces if index_of(frame) is not None else ():
        piece.index = range(len(piece))
    return pieces


def read_column(frame: Any, name: Any) -> Array:
    return _read_column(nw.from_native(frame, eager_only=True).get_column(name))


def take_table(frame: Any, rows: Array, names: Sequence) -> Any:
    """Return some rows, by position, of some columns, by label."""
    labels = column_labels(frame)
    positions = [labels.index(name) for name in names]
    return nw.from_native(frame, eager_only=True)[:, positions][rows].to_native()


def ordered_categories(frame: Any, name: Any) -> list:
    """Return a column's categories, in order, if it declares an order."""
    column = nw.from_native(frame, eager_only=True).get_column(name)
    return column.cat.get_categories().to_list() if nw.is_ordered_categorical(column) else []


def library_of(X: Data) -> str | None:
    """Name the library of a frame, or of a batch's first frame."""
    is_batch = isinstance(X, list | tuple) or (isinstance(X, np.ndarray) and X.ndim == 1)
    frame = X[0] if is_batch else X
    return nw.get_native_namespace(frame).__name__ if is_frame(frame) else None


def make_frame(columns: dict[str, Array], library: str) -> Any:
    plain = {name: c.tolist() if c.dtype == object else c for name, c in columns.items()}
    return nw.from_dict(plain, backend=library).to_native()  # type: ignore[arg-type]
