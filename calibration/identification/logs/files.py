"""A log as a table, from text, a spreadsheet, or the arrays of MATLAB or NumPy."""

import io
import struct
import warnings
import zipfile
import zlib
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from runtime.recording.cells import LARGEST, plain, split_unit
from runtime.recording.csv_table import HEAD_LINES, CsvTable
from runtime.recording.lines import MAX_COLUMNS, MAX_LINES, MAX_LOG_BYTES, NUL, Lines, too_large
from runtime.recording.table import Table
from runtime.util import MIB, BadInput, one_line, read_bytes
from runtime.util.arrays import Floats

MAX_SHEET_CELLS = 5_000_000  # a spreadsheet is twenty times as slow to read as text
MAX_NESTING = 8
MAT_HEADER_BYTES, MAT_COMPRESSED = 128, 15


def open_table(path: Path, expected: Collection[str]) -> Table:
    """`expected` are headings that tell the header from a title, and one sheet from another."""
    kind = path.suffix.lower()
    if kind in (".xls", ".ods", ".numbers"):
        raise BadInput(f"Poise cannot read {path}; save it as .xlsx or CSV.")
    if kind not in (".xlsx", ".mat", ".npz", ".npy"):
        return CsvTable(path, expected, tolerant=True)
    data = read_bytes(path, MAX_LOG_BYTES)
    try:
        if _unpacked_bytes(data, kind) > MAX_LOG_BYTES:
            limit = f"the limit of {MAX_LOG_BYTES // MIB} MiB"
            raise BadInput(f"{path} is over {limit} once unpacked; keep a part of it.")
        with warnings.catch_warnings(action="ignore"):  # of styles and classes that are left out
            if kind == ".xlsx":
                lines = Lines(_sheet(path, data, set(map(plain, expected))), [], [])
                return CsvTable(path, expected, tolerant=True, lines=lines)
            return ArrayTable(path, _variables(data, kind))
    except (BadInput, ModuleNotFoundError):
        raise
    except NotImplementedError as error:
        raise BadInput(f"{path} is of MATLAB's version 7.3; save it again with '-v7'.") from error
    except Exception as error:  # each library has many
        cause = "it holds Python objects" if "pickle" in str(error) else one_line(error, 80)
        raise BadInput(f"Cannot read {path} ({cause}); save the log again, or as CSV.") from error


class ArrayTable(Table):
    """A vector is a column. A matrix named x has the columns x.1, x.2 and so on."""

    def __init__(self, path: Path, variables: Mapping[str, Any]) -> None:
        matrices = dict(_matrices(variables))
        if not matrices:
            raise BadInput(f"{path} has no arrays of numbers; save each column as a plain vector.")
        rows = max(map(len, matrices.values()))
        # There may be one command fewer than there are states.
        matrices = {name: each for name, each in matrices.items() if len(each) >= rows - 1}
        if rows > MAX_LINES or sum(each.shape[1] for each in matrices.values()) > MAX_COLUMNS:
            raise too_large(path)
        self._columns = {
            name if each.shape[1] == 1 else f"{name}.{n}": column
            for name, each in matrices.items()
            for n, column in enumerate(each.T, 1)
        }
        super().__init__(path, list(self._columns), len(self._columns), np.arange(rows) + 1)

    def numbers(self, column: int) -> Floats:
        given, values = self._columns[self.headings[column]], np.full(len(self.lines), np.nan)
        values[: len(given)] = given
        self.damaged |= (wild := np.abs(values) > LARGEST)
        return np.where(wild, np.nan, values)


def _unpacked_bytes(data: bytes, kind: str) -> int:
    if kind in (".xlsx", ".npz"):
        return sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist())
    total, at = 0, MAT_HEADER_BYTES
    tag = struct.Struct(">II" if data[at - 2 : at] == b"MI" else "<II")
    while kind == ".mat" and at + tag.size <= len(data):  # a variable's tag gives its size
        stored_as, size = tag.unpack_from(data, at)
        if stored_as == MAT_COMPRESSED:
            packed = data[at + tag.size : at + tag.size + min(size, 4096)]
            total += tag.unpack(zlib.decompressobj().decompress(packed, tag.size))[1]
        at += tag.size + (size or len(data))
    return total


def _variables(data: bytes, kind: str) -> Mapping[str, Any]:
    if kind == ".mat":
        from scipy.io import loadmat

        found = loadmat(io.BytesIO(data), simplify_cells=True)
        return {name: value for name, value in found.items() if not name.startswith("__")}
    loaded = np.load(io.BytesIO(data), allow_pickle=False)
    return {"data": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)


def _matrices(variables: Mapping[str, Any], within: str = "") -> Iterator[tuple[str, Any]]:
    """With a row for each sample. A structure's fields are named as in log.time."""
    for name, value in variables.items():
        if isinstance(value, np.ndarray) and value.dtype.names:
            value = {field: value[field] for field in value.dtype.names}
        if isinstance(value, Mapping) and within.count(".") < MAX_NESTING:
            # The fields of a lone structure are the log's columns.
            yield from _matrices(value, f"{within}{name}." if len(variables) > 1 else within)
        elif isinstance(value, np.ndarray) and value.dtype.kind in "biuf" and value.size > 1:
            matrix = value.squeeze()
            if matrix.ndim <= 2:
                matrix = matrix.reshape(len(matrix), -1)
                yield within + name, matrix if len(matrix) >= matrix.shape[1] else matrix.T


def _sheet(path: Path, data: bytes, wanted: set[str]) -> list[str]:
    """The rows of the sheet that has most of the wanted headings, or else of the longest."""
    from openpyxl import load_workbook

    sheets, cells = [], 0
    for sheet in load_workbook(io.BytesIO(data), read_only=True, data_only=True).worksheets:
        sheet.reset_dimensions()  # some programs state them wrongly
        rows, width = list[str](), 1
        for row in sheet.iter_rows(values_only=True):
            width = max(width, len(row))
            if cells + width * len(rows) > MAX_SHEET_CELLS:
                limit = f"the limit of {MAX_SHEET_CELLS:,} cells"
                raise BadInput(f"{path} is over {limit} for a spreadsheet; save it as CSV.")
            rows.append(NUL.join("" if cell is None else str(cell) for cell in row))
        cells += width * len(rows)
        sheets.append([row + NUL * (width - 1 - row.count(NUL)) for row in rows])

    def merit(rows: list[str]) -> tuple[int, int]:
        words = {plain(cell) for row in rows[:HEAD_LINES] for cell in row.split(NUL)}
        stems = {split_unit(word)[0] for word in words}
        return len({name for name in (words | stems) & wanted if not name.isdigit()}), len(rows)

    return max(sheets, key=merit)
