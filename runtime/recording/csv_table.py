"""A text log, however it was saved, as headings and columns.

A row is a line with a usual number of cells, and with numbers in the columns that are read.
"""

import itertools
import re
import sys
from collections import Counter
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from runtime.recording import cells
from runtime.recording.cells import BLANKS, LARGEST, is_number, plain, split_unit
from runtime.recording.lines import (
    MAX_CELLS,
    MAX_COLUMNS,
    MAX_LINES,
    NUL,
    SAMPLED_CELLS,
    USUAL_SHARE,
    Lines,
    read_lines,
    sampled,
    too_large,
)
from runtime.recording.table import Table
from runtime.util import BadInput
from runtime.util.arrays import Floats

HEAD_LINES = 200  # the header lies this near the first row
LEAST_RUN = 10  # fewer lines of numbers above a header are part of a title
BLOCK_ROWS = 256

_FILLED = re.compile(r"[^\s\0]")
_NUMERIC = re.compile(r"(?:^|\0)\s*[-+\u2212.,]*\d")


class CsvTable(Table):
    """`expected` are headings that tell the header from a title above it.

    A line that is no row is refused if it stands between rows, unless the table is `tolerant`.
    """

    def __init__(
        self,
        path: Path,
        expected: Collection[str],
        max_lines: int = MAX_LINES,
        *,
        tolerant: bool = False,
        lines: Lines | None = None,
    ) -> None:
        rows, stamps, labels = lines or read_lines(path, max_lines)
        kept = [index for index, row in enumerate(rows) if _FILLED.search(row)]
        if max((rows[index].count(NUL) for index in kept), default=0) >= MAX_COLUMNS:
            raise too_large(path, max_lines)
        some = [row for row in sampled([rows[index] for index in kept]) if _has_number(row)]
        if not some:
            raise BadInput(f"{path} has no rows of numbers; check the file, and the baud rate.")
        columns = itertools.zip_longest(*map(_first_cells, some), fillvalue="")
        self._marks = set[str]().union(*map(cells.decimal_marks, columns))
        shapes = Counter(row.count(NUL) + 1 for row in some)
        usual, most = shapes.most_common(1)[0]
        headings, self._units, first = labels, list[str](), 0
        if not labels:
            headings, self._units, first = _head(rows, kept, usual, set(map(plain, expected)), some)
        width = len(headings) or max(shape for shape, n in shapes.items() if 2 * n >= most)
        if (width - 1) * len(kept) > MAX_CELLS:  # once short rows are filled out
            raise too_large(path, max_lines)

        body = np.array([index for index in kept[first:] if rows[index][0] != "#"], np.intp)
        widths = np.array([_width(rows[index], width) for index in body.tolist()], np.intp)
        counts = np.bincount(widths, minlength=width + 1)
        # Whatever comes often is the log's own layout, as when a row leaves out its last blanks.
        common = (counts >= USUAL_SHARE * counts[1:].max()) & (counts > 2)
        common[0], common[width], common[width + 1 :] = False, True, False
        is_row = common[widths]
        header = NUL.join(headings)
        strays = [index for index in body[~is_row].tolist() if rows[index].strip() != header]
        super().__init__(path, headings, width, body[is_row] + 1)
        above = kept[: max(first - bool(headings) - bool(self._units), 0)]
        self.skipped = [index + 1 for index in (*above, *strays) if rows[index][0] not in "#%"]
        if len(wide := body[widths > width]) > len(self.lines):
            raise _misshapen(path, rows, wide[0], width)
        if not len(self.lines):
            raise BadInput(f"{path} has no rows of numbers; is it the right file?")
        # A capture begins and ends anywhere.
        inner = [index for index in strays if self.lines[0] <= index < self.lines[-1]]
        self.first_problem = _misshapen(path, rows, inner[0], width) if inner else None
        self._stamps = [stamps[line - 1] for line in self.lines.tolist()] if stamps else []
        self._columns = _columns([rows[line - 1] for line in self.lines.tolist()], width)
        self._tolerant = True
        if not tolerant:
            self.be_strict()

    def be_strict(self) -> None:
        self._tolerant = False
        if self.first_problem:
            raise self.first_problem

    def unit(self, column: int) -> str:
        """From a row of units under the header, or else from the cells, or the heading."""
        below = self._units[column] if column < len(self._units) else ""
        after = Counter(map(cells.unit_after, self._first_texts(column))).most_common(1)
        return plain(below or (after[0][0] if after else "")).strip("()[]") or super().unit(column)

    def texts(self, column: int) -> list[str]:
        return list(map(str.strip, self._columns[column].split(NUL)))

    def words(self, column: int) -> NDArray[np.object_]:
        """In lower case. Equal words are one object, to save memory."""
        return np.array([sys.intern(text.lower()) for text in self.texts(column)], object)

    def numbers(self, column: int) -> Floats:
        thousands = self._thousands(column)
        # Twice, since neighbouring blanks share a NUL.
        text = f"\0{self._columns[column]}\0".replace("\0\0", "\0nan\0").replace("\0\0", "\0nan\0")
        with suppress(ValueError):  # several times quicker, where every number is plain
            values = np.loadtxt([text[1:-1]], delimiter=NUL, comments=None, ndmin=1)
            if not thousands and not (np.abs(values) > LARGEST).any():
                return values
        parse = partial(cells.number, thousands=thousands)
        return self._parsed(self.texts(column), self.heading(column), parse, "a number")

    def levels(self, column: int) -> Floats:
        if any(map(is_number, self._first_texts(column))):
            return self.numbers(column)
        words = self.words(column)
        return np.where(words == "", np.nan, 1.0 + np.unique(words, return_inverse=True)[1])

    def clock_s(self, column: int | None) -> Floats | None:
        first = self._stamps[:HEAD_LINES] if column is None else self._first_texts(column)
        if 2 * sum(":" in text for text in first) <= len(first):
            return None
        texts = self._stamps if column is None else self.texts(column)
        heading = "time" if column is None else self.heading(column)
        return self._parsed(texts, heading, cells.clock_s, "a time like 2031-12-24 18:30:00.5")

    def _first_texts(self, column: int) -> list[str]:
        texts = self._columns[column].lstrip(NUL).split(NUL, HEAD_LINES)[:HEAD_LINES]
        return [text for text in map(str.strip, texts) if text]

    def _thousands(self, column: int) -> str:
        """The mark that groups the column's digits. The file's other numbers decide on 1,234."""
        for mark, other in (",.", ".,"):
            if mark not in self._columns[column] or (mark == "." and self._marks != {","}):
                continue
            texts = self.texts(column)
            marked = [text for text in texts if mark in text]
            if not all(cells.may_be_grouped(t, mark) or not is_number(t) for t in marked):
                continue
            marks = cells.decimal_marks(sampled(texts)) or self._marks
            if marks == {other}:
                return mark
            if marks != {mark} and is_number(marked[0]):
                raise self.refusal(
                    texts.index(marked[0]),
                    f"{marked[0][:40]!r} in column {self.heading(column)!r} may be in thousands or "
                    "have decimals; save it with decimal points, and nothing between thousands.",
                )
        return ""

    def _parsed(
        self, texts: list[str], heading: str, parse: Callable[[str], float], kind: str
    ) -> Floats:
        values = np.full(len(texts), np.nan)
        for row, text in enumerate(texts):
            if text.lower() in BLANKS:
                continue
            try:
                values[row] = parse(text)
            except (ValueError, OverflowError):
                self.damaged[row] = True
                if not self.first_problem and not row == len(texts) - 1 > 0:  # cut off as written
                    problem = f"{text[:40]!r} in column {heading!r} is not {kind}"
                    self.first_problem = self.refusal(row, f"{problem}; mend or delete the line.")
        if not self._tolerant:
            self.be_strict()
        return values


def _head(
    rows: list[str], kept: list[int], usual: int, wanted: set[str], some: list[str]
) -> tuple[list[str], list[str], int]:
    """The headings, any units under them, and the place among `kept` at which rows may begin."""
    starts = (n for n, i in enumerate(kept) if rows[i].count(NUL) + 1 == usual)
    start = next((n for n in starts if _has_number(rows[kept[n]])), 0)
    least = Counter(len(_filled(row)) for row in some).most_common(1)[0][0]
    merits = {}
    for n in range(max(start - HEAD_LINES, 0), min(start + HEAD_LINES, len(kept))):
        filled = _filled(rows[kept[n]])
        names = [plain(cell.lstrip("#% ")) for cell in filled if not is_number(cell)]
        words = [name for name in names if name not in BLANKS and not name[0].isdigit()]
        known = sum(word in wanted or split_unit(word)[0] in wanted for word in words)
        # A banner or a message has fewer cells than a row, or else comes after the first.
        fits = known > 1 or (len(filled) >= least and n <= start - (not known))
        if fits and len(words) > len(filled) - len(names):
            merits[n] = known, len(words)
    if not merits:
        return [], [], start
    header = max(merits, key=merits.__getitem__)
    headings = [cell.lstrip("#% ").strip() for cell in rows[kept[header]].split(NUL)]
    # A board's first bytes are often junk.
    if split_unit(tail := re.split("[^ -~]", headings[0])[-1])[0] in wanted:
        headings[0] = tail
    below = rows[kept[header + 1]] if header + 1 < len(kept) else ""
    has_units = NUL in below and not _has_number(below) and below != rows[kept[header]]
    units = below.split(NUL) if has_units and below.count(NUL) + 1 >= least else []
    return headings, units, start if header - start >= LEAST_RUN else header + 1 + bool(units)


def _first_cells(row: str) -> list[str]:
    return row.split(NUL, SAMPLED_CELLS)[:SAMPLED_CELLS]


def _filled(row: str) -> list[str]:
    return [cell for cell in row.split(NUL) if cell.strip()][:SAMPLED_CELLS]


def _has_number(row: str) -> bool:
    return any(map(is_number, _filled(row)))


def _width(row: str, width: int) -> int:
    """Without blanks beyond the table's width, and 0 for a line of words."""
    if not _NUMERIC.search(row):
        return 0
    count = row.count(NUL) + 1
    return count if count <= width else max(width, row.rstrip("\0 ").count(NUL) + 1)


def _misshapen(path: Path, rows: list[str], index: int, width: int) -> BadInput:
    count, place = rows[index].count(NUL) + 1, f"{path}, line {index + 1}"
    if not _NUMERIC.search(rows[index]):
        return BadInput(f"{place}: it holds no numbers; mend or delete the line.")
    marks = ", and write numbers without commas" * (count > width)
    return BadInput(f"{place}: it has {count} cells, not {width}; mend or delete the line{marks}.")


def _columns(rows: list[str], width: int) -> list[str]:
    """Each is one string, since a string for every cell would take ten times the memory."""
    blocks = []
    for first in range(0, len(rows), BLOCK_ROWS):
        split = (row.split(NUL) for row in rows[first : first + BLOCK_ROWS])
        # A row of blanks comes first, so that every block has every column.
        columns = itertools.zip_longest([""] * width, *split, fillvalue="")
        blocks.append([NUL.join(column[1:]) for column in itertools.islice(columns, width)])
    return [NUL.join(column) for column in zip(*blocks, strict=True)]
