"""A designed controller in integers: exactly what sketch/policy/law.h computes.

It follows trainer/designing/law.py and swing_up.py, which give each step's reasons. Every value
is a 16-bit number in a unit of its own, and the registers lie end to end: the inputs, the duties
that acted, the readings and the memory.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.int64]

HALF_TURN = 4096  # of an angle; any other input has this at the end of its range
DUTY_SHIFT = 3  # a duty has so many bits more than thousandths
GAIN_BITS, FIRMNESS_SHIFT, PLACE_SHIFT, PACE_SHIFT = 8, 20, 14, 10
LARGEST = 32767
MOST_ROUGH = 3 << GAIN_BITS
SINE_TO_ANGLE = 5215  # 65536 times HALF_TURN over pi, over the sine's own 1
MOST_REGISTERS, MOST_TABLE = 96, 16_000


class Affine(NamedTuple):
    """(bias + the sum of weights times registers) >> shift, saturating."""

    shift: int
    bias: int
    weights: tuple[int, ...]


class Drive(NamedTuple):
    """For one motor, in duties. A pair is for backwards and forwards."""

    wasted: tuple[int, int]
    extra: tuple[int, int]
    band: tuple[int, int]
    span: int
    onset_gain: int  # these three have GAIN_BITS
    step_gain: int
    rough_gain: int
    least_step: int


class Channel(NamedTuple):
    """For one reading."""

    is_pole: int
    calm: int  # the most error at which a swing-up begins
    calming: int  # the most that calming answers to
    turns_with: int  # 1 + the reading whose cosine multiplies this one when calming, or 0


class Entry(NamedTuple):
    """A column of the table that multiplies one of the swing's terms, for one of its sums."""

    sum: int
    term: int


class Swing(NamedTuple):
    """A row: the planned readings and inputs, the duties, the expected surprises, and the entries.

    The terms are the errors of those readings and inputs, the estimates, and the readings' changes.
    The sums are the feedback on each duty and on the pace, and then each estimate's surprise.
    """

    table: tuple[tuple[int, ...], ...]
    entries: tuple[Entry, ...]
    shifts: tuple[int, ...]  # for each sum
    inputs: int  # that are remembered
    stride: int  # of the place, in a tick at the usual pace
    last_place: int
    paces: tuple[int, int]
    most_estimate: int
    astray: int
    onset_gain: int


class Law(NamedTuple):
    channels: tuple[Channel, ...]
    drives: tuple[Drive, ...]
    readings: tuple[Affine, ...]
    followed: tuple[Affine, ...]
    fresh: tuple[Affine, ...]
    wanted: tuple[Affine, ...]  # from registers whose memory is within its limits
    asking: tuple[Affine, ...]  # what it would want afresh, which says whether to catch the pole
    limits: tuple[int, ...]
    firming: int
    firmnesses: tuple[int, int]
    linear: int  # these three are leans
    caught: int
    fallen: int
    caught_duty: int
    swing: Swing | None

    @property
    def costs_in_weights(self) -> tuple[int, int, int]:
        """The time that reading, thinking and deciding take, as so many of a network's weights."""

        def of_rows(*rows: Affine) -> int:
            return sum(9 + 2 * int(np.count_nonzero(row.weights)) for row in rows)

        following, choosing = of_rows(*self.followed), of_rows(*self.wanted) + 45 * len(self.drives)
        swinging = 4 * len(self.swing.table[0]) + 110 if self.swing else 0
        reading = of_rows(*self.readings, *self.asking) + 20 * len(self.drives)
        return reading, max(following, swinging), choosing + 30 * len(self.drives)


def check_law(law: Law, inputs: int, motors: int) -> None:
    """Raises ValueError unless its parts fit each other, and no input can make a sum overflow."""
    size, memory, swing = len(law.readings), len(law.followed), law.swing
    registers, rows = (
        inputs + motors + size + memory,
        law.readings + law.followed + law.fresh + law.wanted + law.asking,
    )
    fits = (
        0 < size == len(law.channels)
        and 0 < memory == len(law.fresh) == len(law.limits)
        and motors == len(law.drives) == len(law.wanted) == len(law.asking)
        and all(len(row.weights) == registers <= MOST_REGISTERS for row in rows)
        and not any(any(row.weights[inputs + motors :]) for row in law.readings)
        and not any(any(row.weights[-memory:]) for row in law.fresh + law.asking)
        and all(0 <= channel.turns_with <= size for channel in law.channels)
    )
    sums = [(row.shift, row.bias, row.weights) for row in rows]
    small = [
        *law.channels,
        law.limits,
        law.linear,
        law.caught,
        law.fallen,
        law.caught_duty,
        law.firming,
    ]
    small += [np.hstack(drive) for drive in law.drives]
    if fits and swing:
        first = size + swing.inputs + 2 * motors + 1
        fits = (
            {len(row) for row in swing.table} == {first + len(swing.entries)}
            and len(swing.table) > 2
            and len(swing.table) * len(swing.table[0]) <= MOST_TABLE
            and motors <= swing.inputs <= MOST_REGISTERS
            and len(swing.shifts) == 2 * motors + 2
            and all(0 <= each.sum < len(swing.shifts) for each in swing.entries)
            and all(0 <= each.term <= 2 * size + swing.inputs + motors for each in swing.entries)
            and 0 < swing.last_place < 1 << 30
        )
        small += [swing.stride, swing.paces, swing.most_estimate, swing.astray, swing.onset_gain]
        for s, shift in enumerate(swing.shifts if fits else ()):
            columns = [first + e for e, each in enumerate(swing.entries) if each.sum == s]
            sums.append((shift, 0, tuple(max(abs(row[c]) for row in swing.table) for c in columns)))
        small += [tuple(2 * abs(value) for value in row) for row in swing.table]  # so steps fit too
    if not fits:
        raise ValueError("the parts of its controller do not fit each other")
    numbers = [int(number) for part in small for number in np.ravel(np.array(part, object))]
    is_safe = all(0 <= number <= LARGEST for number in numbers) and all(
        0 <= shift <= 24
        and max(map(abs, weights), default=0) <= LARGEST
        and abs(bias) + (1 << shift) + LARGEST * sum(map(abs, weights)) < 1 << 31
        for shift, bias, weights in sums
    )
    if (
        not is_safe
        or not -(1 << FIRMNESS_SHIFT)
        <= law.firmnesses[0]
        <= law.firmnesses[1]
        <= 1 << FIRMNESS_SHIFT
    ):
        raise ValueError("its integers could overflow")


class IntegerLaw:
    """One episode. Arrays have a row for each rig. `sine` takes 65536 to a turn."""

    def __init__(self, law: Law, rigs: int, sine: Callable[[Integers], Integers]) -> None:
        self._law, self._sine, motors = law, sine, len(law.drives)
        self._is_pole, self._calm, self._calming, self._turns_with = np.array(law.channels).T
        self._drives = cast(Any, Drive)(
            *(np.array(each).T for each in zip(*law.drives, strict=True))
        )
        self._memory, self._carry = np.zeros((2, rigs, len(law.followed)), np.int64)
        self._firmness, self._is_near = (
            np.zeros((rigs, motors), np.int64),
            np.zeros((rigs, 1), bool),
        )
        self._place = np.zeros((rigs, 1), np.int64)
        self._last = np.zeros((rigs, len(law.readings)), np.int64)
        self._past = np.zeros((rigs, law.swing.inputs if law.swing else 0), np.int64)
        self._estimates = np.zeros((rigs, 1 + motors), np.int64)

    def step(self, inputs: Integers, last_duties: Integers) -> Integers:
        """The next duties. Both have DUTY_SHIFT."""
        law = self._law
        wasted = _by_side(self._drives.wasted, last_duties)
        known = np.hstack([inputs, last_duties - _within(last_duties, wasted)])
        readings = self._wrapped(_affine(law.readings, known)[0])
        lean = np.abs(readings * self._is_pole).max(axis=1, keepdims=True)

        registers = np.hstack([known, readings, self._memory])
        is_following = self._is_near & (lean < law.linear)
        # What a shift drops is carried into the next tick, or a slow estimate would never move.
        followed, carry = _affine(law.followed, registers, self._carry)
        self._memory = np.where(is_following, followed, _affine(law.fresh, registers)[0])
        self._carry = carry * is_following
        limited = np.hstack([known, readings, _within(self._memory, np.array(law.limits))])
        wanted = _affine(law.wanted, limited)[0]

        is_small = (
            np.abs(_affine(law.asking, registers)[0]).max(axis=1, keepdims=True) < law.caught_duty
        )
        is_caught = np.where(self._is_near, lean < law.fallen, (lean < law.caught) & is_small)
        self._is_near = is_caught | (law.swing is None)
        duties = self._smoothed(wanted, last_duties)
        self._firmness *= self._is_near
        if law.swing:
            duties = np.where(self._is_near, duties, self._swing(law.swing, readings))
        return duties

    def _smoothed(self, wanted: Integers, last_duties: Integers) -> Integers:
        drives, law = self._drives, self._law
        extra = _by_side(drives.extra, wanted)
        extra = extra + (extra * (self._firmness >> GAIN_BITS) >> FIRMNESS_SHIFT - GAIN_BITS)
        duties = wanted + _within(wanted * drives.onset_gain >> GAIN_BITS, extra)
        most = drives.least_step + (np.abs(wanted) * drives.step_gain >> GAIN_BITS)
        change = _within(_within(duties - last_duties, most), LARGEST)
        rough = _within(change * drives.rough_gain >> GAIN_BITS, MOST_ROUGH)
        firmer = law.firming * ((1 << GAIN_BITS) - (rough * rough >> GAIN_BITS)) >> GAIN_BITS
        self._firmness = np.clip(self._firmness + firmer, *law.firmnesses)
        return last_duties + change

    def _swing(self, swing: Swing, readings: Integers) -> Integers:
        """While the pole is caught, it rests at the table's first row."""
        size, motors, table = readings.shape[1], len(self._law.drives), np.array(swing.table)
        place = np.minimum(self._place, len(table) - 1 << PLACE_SHIFT)
        number, part = place[:, 0] >> PLACE_SHIFT, place & (1 << PLACE_SHIFT) - 1
        row, after = table[number], table[np.minimum(number + 1, len(table) - 1)]
        between, nearer = (
            row + ((after - row) * part >> PLACE_SHIFT),
            np.where(2 * part >> PLACE_SHIFT, after, row),
        )
        edges, (of_sum, of_term) = (
            np.cumsum([size, swing.inputs, motors, 1 + motors]),
            np.array(swing.entries).T,
        )
        planned, planned_inputs, duties, expected, factors = np.hsplit(between, edges)
        # The gains change quickly. For the estimates the nearer row will do, which saves time.
        factors = np.where(of_sum <= motors, factors, nearer[:, edges[-1] :])

        error, is_swinging = self._wrapped(_within(readings - planned, LARGEST)), self._place > 0
        of_readings = np.where(is_swinging, error, self._for_calming(error))
        changes = readings - self._last
        terms = np.hstack([of_readings, self._past - planned_inputs, self._estimates, changes])
        products = factors * _within(terms, LARGEST)[:, of_term]
        shifts = np.array(swing.shifts)
        sums = products @ (of_sum[:, None] == np.arange(len(shifts))) + (1 << shifts >> 1) >> shifts
        of_duty, of_pace, measured = np.hsplit(_within(sums, LARGEST), [motors, motors + 1])

        estimates = _within(self._estimates + measured - expected, swing.most_estimate)
        wanted = _within(duties - of_duty, self._drives.span)
        pace = np.clip((1 << PACE_SHIFT) - of_pace, *swing.paces)
        astray = np.abs(error * self._is_pole).max(axis=1, keepdims=True) >= swing.astray
        onwards = (self._place + (swing.stride * pace >> PACE_SHIFT)) * ~astray
        is_calm = (np.abs(error) < self._calm).all(axis=1, keepdims=True)
        place = np.where(
            is_swinging, onwards * (self._place < swing.last_place), is_calm << PLACE_SHIFT
        )
        is_own = ~self._is_near
        self._place, self._estimates = place * is_own, estimates * (is_swinging & is_own)
        self._last, self._past = (
            readings,
            np.hstack([wanted, self._past])[:, : swing.inputs] * is_own,
        )
        onset = wanted * swing.onset_gain >> GAIN_BITS
        return wanted + _within(onset, _by_side(self._drives.band, wanted))

    def _for_calming(self, error: Integers) -> Integers:
        angles = error * (32768 // HALF_TURN)
        turned = error * self._sine(angles[:, self._turns_with - 1] + 0x4000) >> 14
        error = np.where(self._turns_with > 0, turned, error)
        sines = self._sine(angles) * SINE_TO_ANGLE >> 16
        return _within(np.where(self._is_pole, sines, error), self._calming)

    def _wrapped(self, values: Integers) -> Integers:
        return np.where(self._is_pole, (values + HALF_TURN) % (2 * HALF_TURN) - HALF_TURN, values)


def _affine(
    rows: tuple[Affine, ...], registers: Integers, carry: Integers | int = 0
) -> tuple[Integers, Integers]:
    """With what each shift dropped. Registers that are not yet known count as zero."""
    shifts, biases, weights = map(np.array, zip(*rows, strict=True))
    sums = registers @ weights[:, : registers.shape[1]].T + biases + carry
    return _within(sums >> shifts, LARGEST), sums & (1 << shifts) - 1


def _by_side(pairs: tuple[int, int], values: Integers) -> Integers:
    return np.where(values < 0, *pairs)


def _within(values: Integers, most: Integers | int) -> Integers:
    return np.clip(values, -most, most)
