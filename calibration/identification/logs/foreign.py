"""Other people's logs: from their layout of rows to segments of motion."""

from collections.abc import Iterator, Mapping

import numpy as np

from calibration.identification.logs import clock
from calibration.identification.logs.columns import (
    DIRECTION,
    TIME,
    command_of,
    find_columns,
    no_column,
)
from calibration.identification.logs.log import MAX_LOG_S, Log, Segment, milliseconds, unbroken
from runtime.recording.cells import is_number, plain
from runtime.recording.table import Table
from runtime.rig import Settings
from runtime.util import BadInput
from runtime.util.arrays import Flags, Floats, Integers

ALTERNATE_SHARE = 0.98
GLITCH_RATIO = 20
SHORTEST_STEP_S = 0.0004  # closer samples add nothing to a fit but its cost


def read_foreign(
    table: Table,
    settings: Settings,
    columns: Mapping[str, str],
    stated: Mapping[str, str],
    rate_hz: float | None,
    ignored: Flags | bool,
) -> Log:
    """`stated` are the units that the user gave, which count for more than the headings."""
    found = find_columns(table, settings, columns)
    positions = np.column_stack([table.numbers(found[n]) for n in settings.joints if n in found])
    commands = {m: command_of(table, m, found, columns) for m in settings.motors if m in found}
    stamps, time_unit = (None, "s") if rate_hz else _stamps(table, found, stated)
    for values in (positions, *commands.values()):
        values[table.damaged] = np.nan
    _blank_fillers(positions, list(commands.values()))
    _gather(positions)
    is_sample = np.isfinite(positions).all(axis=1) & ~np.asarray(ignored)
    damaged = table.damaged | (_lack_positions(positions, commands) & ~np.asarray(ignored))
    if stamps is not None:
        rows = np.flatnonzero(is_sample)
        damaged[rows[clock.strays(stamps[rows])]] = True
    table.refuse_if_mostly_skipped(int(damaged.sum()))
    rows = np.flatnonzero(is_sample & ~damaged)
    if len(rows) < 2:
        shown = ", ".join(table.heading(found[name]) for name in settings.joints if name in found)
        raise BadInput(f"{table.path} has no rows with positions in {shown}; check --columns.")

    counts = np.cumsum(is_sample | damaged)[rows]  # a damaged sample took its time too
    notes, guesses = list(_notes(table, found, settings, damaged)), {}
    if stamps is None:
        time_s = _row_times((counts - counts[0]) / (rate_hz or 1), rows, len(positions))
    else:
        found_clock = clock.clock_of(stamps[rows])
        unit = _time_unit(table, found_clock, time_unit)
        guesses, unit_s = {} if unit == time_unit else {TIME: unit}, clock.TIME_UNITS_S[unit]
        notes += _restarts(table, table.lines[rows[found_clock.restarts]])
        time_s = _stamped_s(stamps * unit_s, found_clock.elapsed * unit_s, rows, counts, positions)
        before_s = (stamps[rows[0]] - stamps[np.argmin(damaged)]) * unit_s
        time_s += before_s if 0 < before_s < MAX_LOG_S else 0.0  # from the first whole row
    if time_s[rows[-1]] > MAX_LOG_S:
        raise BadInput(f"{table.path} spans over {MAX_LOG_S // 3600} hours; keep a part of it.")
    rows = _thinned(rows, time_s)

    signals, glitches = [], 0
    for name in settings.motors:
        values = np.where(damaged, np.nan, commands[name]) if name in found else 0 * time_s
        if not (given := np.isfinite(values)).any():
            raise BadInput(f"{table.path}: the column of {name} is empty; name another, or none.")
        sound = ~_glitches(values[given])
        signals.append((time_s[given][sound], values[given][sound]))
        glitches += int((~sound).sum())
    # A joint that has no column stays at rest.
    whole = np.tile([joint.rest for joint in settings.joints.values()], (len(rows), 1))
    whole[:, [name in found for name in settings.joints]] = positions[rows]
    segments = [_segment(time_s[rows[run]], whole[run], signals) for run in unbroken(time_s[rows])]
    units = {n: table.unit(found[n]) for n in (*settings.joints, *settings.motors) if n in found}
    # The number in a heading such as motor_1 is no unit.
    units = {name: "" if is_number(unit) else unit for name, unit in units.items()}
    units |= {name: unit for name, unit in stated.items() if name.partition(".")[0] in units}
    return Log(table.path, segments, units, glitches=glitches, notes=notes, guesses=guesses)


def _segment(time_s: Floats, positions: Floats, signals: list[tuple[Floats, Floats]]) -> Segment:
    """Each motor's signal is the times of its commands, and their values."""
    grid_s = milliseconds(time_s[0], time_s[-1])
    held = [u[np.maximum(np.searchsorted(t, grid_s, "right") - 1, 0)] for t, u in signals]
    return Segment(time_s, positions, np.column_stack(held), time_s[0])


def _time_unit(table: Table, found: clock.Clock, stated: str) -> str:
    if unit := clock.likely_unit(found.usual_step, stated):
        return unit
    raise BadInput(
        f"{table.path}: its time grows by {found.usual_step:g} a row, which is no usable rate; "
        "print ten samples a second or more, name another column with --columns time=HEADING, "
        "or give --rate."
    )


def _restarts(table: Table, lines: Integers) -> Iterator[str]:
    if len(lines):
        more = f" and {len(lines) - 1:,} more" * (len(lines) > 1)
        yield (
            f"The clock of {table.path.name} starts again at line {lines[0]}{more}. The runs are "
            "kept apart, but all must have the same zeros."
        )


def _notes(
    table: Table, found: Mapping[str, int], settings: Settings, damaged: Flags
) -> Iterator[str]:
    if lines := sorted([*table.skipped, *table.lines[damaged].tolist()]):
        which = ", ".join(map(str, lines[:5])) + " and more" * (len(lines) > 5)
        count = f"{len(lines):,} line{'s' * (len(lines) > 1)}"
        yield f"Skipped {count} of {table.path.name}, for holding no whole row: {which}."
    for motor in settings.motors:
        if motor in found and (column := found.get(motor + DIRECTION)) is not None:
            yield f"Took the direction of {motor} from column {table.heading(column)!r}."


def _stamps(
    table: Table, found: Mapping[str, int], stated: Mapping[str, str]
) -> tuple[Floats, str]:
    """With their unit, if it is stated. A row without a stamp has that of the row above."""
    column, unit = found.get(TIME), "s"
    if (stamps := table.clock_s(column)) is None:
        if column is None:
            raise no_column(table, TIME, "name it with --columns time=HEADING, or give --rate.")
        stamps = table.numbers(column)
        unit = stated.get(TIME) or table.unit(column) or plain(table.heading(column))
    if not len(stamped := np.flatnonzero(np.isfinite(stamps))):
        return np.zeros(len(stamps)), unit
    return _row_times(stamps[stamped], stamped, len(stamps)), unit


def _row_times(times: Floats, rows: Integers, count: int) -> Floats:
    """The times of these rows, and for each other row that of the one above."""
    return times[np.maximum(np.searchsorted(rows, np.arange(count), side="right") - 1, 0)]


def _stamped_s(
    stamps_s: Floats, elapsed_s: Floats, rows: Integers, counts: Integers, positions: Floats
) -> Floats:
    """For every row. `rows` are the samples, at which the clock is known."""
    samples_s = clock.sample_times(elapsed_s, counts, positions[rows])
    time_s = _row_times(samples_s, rows, len(stamps_s))
    if samples_s is elapsed_s:  # so a command on a row of its own may be believed too
        later_s = stamps_s - _row_times(stamps_s[rows], rows, len(stamps_s))
        room_s = _row_times(np.diff(samples_s, append=samples_s[-1]), rows, len(stamps_s))
        time_s = time_s + np.where((later_s > 0) & (later_s <= room_s), later_s, 0)
    return np.maximum.accumulate(time_s)


def _thinned(rows: Integers, time_s: Floats) -> Integers:
    """The last of any samples that come all but together."""
    return rows[np.diff(time_s[rows] // SHORTEST_STEP_S, append=np.inf) > 0]


def _lack_positions(positions: Floats, commands: Mapping[str, Floats]) -> Flags:
    """Unless most rows have blanks, which are then the log's own layout."""
    known = np.isfinite(np.column_stack([positions, *commands.values()])).all(axis=1)
    return ~np.isfinite(positions).all(axis=1) & (known.mean() > 0.5)


def _gather(positions: Floats) -> None:
    """Where each joint has rows of its own, the first joint's get the nearest of the others."""
    first, *others = (np.flatnonzero(np.isfinite(column)) for column in positions.T)
    for j, rows in enumerate(others, 1):
        if len(rows) and not np.isfinite(positions[first, j]).any():
            nearest = np.floor(np.interp(first, rows, np.arange(len(rows))) + 0.5).astype(int)
            positions[first, j] = positions[rows[nearest], j]


def _glitches(commands: Floats) -> Flags:
    """Lone commands far beyond all the others, one of which would pass for full duty."""
    sizes = np.abs(commands)
    wild = sizes > GLITCH_RATIO * np.quantile(sizes[sizes > 0] if sizes.any() else sizes, 0.98)
    return wild & ~np.roll(wild, 1) & ~np.roll(wild, -1)


def _blank_fillers(positions: Floats, commands: list[Floats]) -> None:
    """Where states and commands alternate, a logger may fill in zeros, or repeat the last."""
    zero = (positions == 0).all(axis=1)
    repeated = np.append(True, (positions[1:] == positions[:-1]).all(axis=1))
    for filler in (zero, repeated):
        for parity in (0, 1):
            if _only_in_alternate_rows(filler, parity):
                positions[parity::2] = np.nan
                for values in commands:
                    if _only_in_alternate_rows(values == 0, 1 - parity):
                        values[1 - parity :: 2] = np.nan
                return


def _only_in_alternate_rows(flags: Flags, parity: int) -> bool:
    these, others = flags[parity::2], flags[1 - parity :: 2]
    return len(flags) > 20 and these.mean() > ALTERNATE_SHARE > 1.1 * others.mean()
