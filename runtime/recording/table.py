"""Headings and columns, whatever kind of file they came from."""

from abc import ABC, abstractmethod
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from runtime.recording.cells import plain, split_unit
from runtime.util import BadInput
from runtime.util.arrays import Floats


class Table(ABC):
    def __init__(
        self, path: Path, headings: list[str], width: int, lines: NDArray[np.intp]
    ) -> None:
        """`lines` has each row's number in the file. There may be no headings."""
        self.path, self.headings, self.width, self.lines = path, headings, width, lines
        self.names = list(map(plain, headings))
        self.skipped: list[int] = []  # the lines that are no rows
        self.damaged = np.zeros(len(lines), bool)  # rows in which a number could not be read
        self.first_problem: BadInput | None = None  # of either kind, between the rows

    @abstractmethod
    def numbers(self, column: int) -> Floats:
        """NaN where a cell is blank or damaged."""

    def levels(self, column: int) -> Floats:
        """Of a column that may hold words: its numbers, or else a number for each word."""
        return self.numbers(column)

    def clock_s(self, column: int | None) -> Floats | None:
        """If the column holds times of day. Column None is a terminal's stamps."""
        return None

    def heading(self, column: int) -> str:
        return self.headings[column][:40] if self.headings else str(column + 1)

    def unit(self, column: int) -> str:
        return split_unit(self.heading(column))[1]

    def refuse_if_mostly_skipped(self, damaged: int) -> None:
        """What stands above the first row does not count."""
        skipped = damaged + int((np.array(self.skipped) > self.lines[0]).sum())
        if skipped > (rows := len(self.lines) - damaged):
            example = f"\n{self.first_problem}" if self.first_problem else ""
            raise BadInput(
                f"{self.path} has only {rows:,} whole rows, and {skipped:,} lines that would be "
                f"skipped; check --columns and the baud rate, and print fewer messages.{example}"
            )

    def refusal(self, row: int, problem: str) -> BadInput:
        return BadInput(f"{self.path}, line {self.lines[row]}: {problem}")

    def refuse_any(self, rows: NDArray[np.intp], problem: str) -> None:
        if len(rows):
            raise self.refusal(rows[0], problem)
