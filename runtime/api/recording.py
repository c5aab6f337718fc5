"""A recording from Python."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from runtime.recording import schema
from runtime.recording.cells import plain
from runtime.recording.reader import Recording
from runtime.ui.html import Shown, table, tag
from runtime.util import suggestion


class Columns(Mapping[str, NDArray[Any]], Shown):
    """An array for each column of a recording, with an element for each tick."""

    def __init__(self, recorded: Recording) -> None:
        self._recorded, table = recorded, recorded.table
        ours = {*recorded.columns, schema.VIRTUAL}
        self._headings = [h.strip() for h in table.headings if plain(h) in ours]

    def __getitem__(self, heading: str) -> NDArray[Any]:
        if plain(str(heading)) not in map(plain, self._headings):
            raise KeyError(f"{heading!r} is no column; {suggestion(str(heading), self._headings)}")
        column = self._recorded[heading]
        return column.astype(str) if plain(heading) in schema.WORDS else column

    def __iter__(self) -> Iterator[str]:
        return iter(self._headings)

    def __len__(self) -> int:
        return len(self._headings)

    def summary(self) -> str:
        recorded = self._recorded
        faults = ", ".join(dict.fromkeys(recorded.faults().values())) or "none"
        ticks = f"{len(recorded.ticks):,} ticks in {recorded.time_s[-1]:.1f} s"
        return f"{recorded.path}: {ticks}. Faults: {faults}."

    def __repr__(self) -> str:
        return f"<{self.summary()} Columns: {', '.join(self)}>"

    def _repr_html_(self) -> str:
        rows = [(heading, _span(column)) for heading, column in self.items()]
        return tag("p", self.summary()) + table(["Column", "Values"], rows)


def _span(column: NDArray[Any]) -> str:
    if column.dtype.kind == "U":
        return ", ".join(filter(None, dict.fromkeys(column.tolist())))
    known = column[np.isfinite(column)]
    return f"{known.min():.4g} to {known.max():.4g}" if len(known) else ""


def load_recording(path: str | os.PathLike[str]) -> Columns:
    """Reads the file of `poise record` or `poise run --log`. A blank number is NaN."""
    return Columns(Recording(Path(path)))
