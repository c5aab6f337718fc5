"""Reading a recording, as Poise wrote it or as a spreadsheet saved it again."""

import itertools
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from firmware_protocol.protocol.messages import Status
from runtime.recording import schema
from runtime.recording.cells import plain
from runtime.recording.csv_table import CsvTable
from runtime.rig import Settings
from runtime.util import BadInput
from runtime.util.arrays import Flags, Floats

NEEDED = (*schema.MARKS, schema.EPISODE, schema.FAULT)
MAX_ROWS = 3_000_000  # more than the largest file holds of the shortest rows
# Seeking an end stop trips a guard on purpose.
SEEKING_GUARDS, SEEKING_PHASES = ("stall", "limit_switch"), ("calibrate", "homing", "reset")
KNOWN_WORDS = {
    schema.PHASE: list(get_args(schema.Phase)),
    schema.STATUS: [status.name.lower() for status in Status],
}


class Span(NamedTuple):
    word: str
    first: int
    end: int  # the row after its last


class RecordedColumns:
    """Each is parsed when it is first used, so damage to the others does not matter."""

    def __init__(self, table: CsvTable) -> None:
        table.be_strict()
        self.table, self.path = table, table.path
        self.columns: dict[str, NDArray[Any]] = {}

    def __getitem__(self, heading: str) -> NDArray[Any]:
        name = plain(heading)
        if name not in self.table.names:
            raise BadInput(f"{self.path} has no column {heading}; is it a recording of this rig?")
        if name not in self.columns:
            parse = self.table.words if name in schema.WORDS else self.table.numbers
            column = parse(self.table.names.index(name))
            if known := KNOWN_WORDS.get(name):
                unknown = np.flatnonzero(~np.isin(column, known))
                self.table.refuse_any(
                    unknown, f"its {name} is none of {', '.join(known)}; mend it."
                )
            self.columns[name] = column
        return self.columns[name]

    def stacked(self, headings: Mapping[str, str], rows: slice = slice(None)) -> Floats:
        """A column for each of a group of `Layout`'s headings, of which there may be none."""
        columns = [self[heading][rows] for heading in headings.values()]
        return np.reshape(columns, (len(headings), len(self.table.lines[rows]))).T

    def in_phase(self, *phases: schema.Phase) -> Flags:
        return np.isin(self[schema.PHASE], phases)

    def has_status(self, *statuses: Status) -> Flags:
        return np.isin(self[schema.STATUS], [status.name.lower() for status in statuses])

    def is_driven(self) -> Flags:
        return self.in_phase(*schema.DRIVEN_PHASES) & self.has_status(Status.ARMED)

    @property
    def virtual(self) -> bool | None:
        """Whether it is of a virtual rig. None if it does not say, as in format 1."""
        return (
            bool((self[schema.VIRTUAL] == 1).any()) if schema.VIRTUAL in self.table.names else None
        )

    def check_format(self) -> None:
        if (self[schema.FORMAT] > schema.RECORDING_FORMAT).any():
            raise BadInput(f"{self.path} is a recording of a newer format; upgrade Poise.")


class Recording(RecordedColumns):
    """One run, checked from its first row to its last. It needs no rig."""

    def __init__(self, path: Path) -> None:
        super().__init__(table := CsvTable(path, NEEDED, MAX_ROWS))
        ours = [name for name in table.names if name in NEEDED or name.endswith(schema.ENDINGS)]
        self.columns = {name: self[name] for name in ours}
        if missing := [name for name in NEEDED if name not in self.columns]:
            raise BadInput(
                f"{path} has no column {missing[0]}, so it is no recording of Poise's; "
                "make one with `poise run --log` or `poise record`."
            )
        self.check_format()
        self.time_s: Floats = self[schema.TIME] - self[schema.TIME][0]
        self.ticks: Floats = self[schema.TICK]
        if len(self.ticks) < 2:
            raise BadInput(f"{path} has only one row; record for longer.")
        table.refuse_any(
            1 + np.flatnonzero(~((np.diff(self.time_s) > 0) & (np.diff(self.ticks) > 0))),
            "its time_s or tick is missing, or not after the last; "
            "keep the rows in order, the numbers unformatted, and each run in its own file.",
        )
        fractions = np.flatnonzero(self.ticks % 1)
        table.refuse_any(fractions, "its tick is no whole number; save it without separators.")
        self.period_s = float(self.time_s[-1] / (self.ticks[-1] - self.ticks[0]))
        self.layout = schema.Layout.of_headings(self.columns)
        if not self.layout.units or not self.layout.motors:
            raise BadInput(f"{path} lacks the columns of its joints or motors; use the original.")

    def spans(self, heading: str) -> Iterator[Span]:
        """Each run of rows that hold the same word."""
        words = self[heading]
        cuts = 1 + np.flatnonzero(words[1:] != words[:-1])
        for first, end in itertools.pairwise([0, *cuts.tolist(), len(words)]):
            yield Span(words[first], first, end)

    def faults(self) -> dict[int, str]:
        """By first row, and without those of seeking an end stop, unless the run ended there."""
        return {
            span.first: span.word
            for span in self.spans(schema.FAULT)
            if span.word
            and not (
                span.word in SEEKING_GUARDS
                and self[schema.PHASE][span.first] in SEEKING_PHASES
                and span.end < len(self.ticks)
            )
        }

    def is_of(self, settings: Settings) -> bool:
        units = {plain(name): joint.unit for name, joint in settings.joints.items()}
        motors = set(map(plain, settings.motors))
        return units == self.layout.units and motors == set(self.layout.motors)
