"""A log of either kind, cut to the part that is wanted."""

import math
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from calibration.identification.logs.columns import (
    DIRECTION,
    REVERSE,
    TIME,
    TIME_HEADINGS,
    ZERO,
    checked_names,
)
from calibration.identification.logs.conventions import checked_units
from calibration.identification.logs.files import open_table
from calibration.identification.logs.foreign import read_foreign
from calibration.identification.logs.log import MIN_SAMPLES, Log
from calibration.identification.logs.recording import log_of
from runtime.recording.csv_table import CsvTable
from runtime.recording.reader import RecordedColumns
from runtime.recording.schema import MARKS
from runtime.rig import Rig
from runtime.rig.loader import as_real
from runtime.util import BadInput

MIN_RATE_HZ, MAX_RATE_HZ = 1, 100_000


def read_log(
    path: Path,
    rig: Rig,
    columns: Mapping[str, str] | None = None,
    rate_hz: float | None = None,
    from_s: float | None = None,
    to_s: float | None = None,
    units: Mapping[str, str] | None = None,
) -> Log:
    """`from_s` and `to_s` count from the log's first row."""
    names = [TIME, *rig.settings.joints, *rig.settings.motors]
    columns = checked_names(columns or {}, "--columns", rig.settings, [DIRECTION, REVERSE])
    units = checked_units(checked_names(units or {}, "--units", rig.settings, [ZERO]), rig.settings)
    if rate_hz is not None and not MIN_RATE_HZ <= rate_hz <= MAX_RATE_HZ:
        raise BadInput(f"--rate must be from {MIN_RATE_HZ} to {MAX_RATE_HZ:,} samples a second.")
    if rate_hz is not None and TIME in columns:
        raise BadInput("--rate takes the place of a time column; give one or the other.")
    from_s, to_s = from_s or 0.0, math.inf if to_s is None else to_s
    if not 0 <= from_s < to_s:
        raise BadInput("--from must be 0 or more, and come before --to.")

    table, recorded = open_table(path, [*columns.values(), *names, *TIME_HEADINGS, *MARKS]), None
    if isinstance(table, CsvTable) and set(MARKS) <= set(table.names):
        recorded = RecordedColumns(table)
    virtual = bool(recorded and recorded.virtual)
    rig = rig if virtual else as_real(rig)
    if recorded and not columns and not units and rate_hz is None:
        log = log_of(recorded, rig)
    else:  # which may be a recording whose columns have been named all the same
        ignored = ~recorded.is_driven() if recorded else False
        log = read_foreign(table, rig.settings, columns, units, rate_hz, ignored)
    if not log.segments:
        notes = "\n" * bool(log.notes) + " ".join(log.notes)
        raise BadInput(f"{path} has no {MIN_SAMPLES} samples in a row; record for longer.{notes}")
    cut = [segment.between(from_s, to_s) for segment in log.segments]
    if kept := [segment for segment in cut if len(segment.time_s) >= MIN_SAMPLES]:
        return replace(log, segments=kept, virtual=virtual)
    first_s, last_s = log.segments[0].time_s[0], log.segments[-1].time_s[-1]
    raise BadInput(
        f"--from and --to leave nothing of {path}; counted from its first row, "
        f"its motion lies between {first_s:.1f} and {last_s:.1f} s."
    )
