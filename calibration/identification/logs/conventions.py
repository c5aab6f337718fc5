"""How a log's numbers stand for positions and duties, and the ways in which they might."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import median_filter

from calibration.identification.logs.clock import TIME_UNITS_S
from calibration.identification.logs.columns import TIME, ZERO
from calibration.identification.logs.log import Segment
from runtime.devices.actuator import Actuator
from runtime.devices.dc_motor import DcMotor
from runtime.recording.cells import is_number, number, plain
from runtime.rig import Joint, Settings
from runtime.util import BadInput
from runtime.util.arrays import Flags, Floats

LENGTHS_M = {"m": 1.0, "mm": 0.001, "cm": 0.01}
ANGLES_RAD = {"rad": 1.0, "deg": math.tau / 360}
RARE_LENGTHS_M, RARE_ANGLES_RAD = {"in": 0.0254}, {"turns": math.tau}  # where a log says so
SPELLINGS = {"\N{DEGREE SIGN}": "deg", "degree": "deg", "degrees": "deg", "radians": "rad"}
SPELLINGS |= {"rev": "turns", "count": "counts", "ticks": "counts", "cnt": "counts"}
SPELLINGS |= {"radian": "rad", "percent": "%", "volt": "v", "volts": "v"}
UNKNOWN_UNIT = "units"
COUNTER_PERIOD = 1 << 16  # at which a hardware counter wraps
MAX_STEP_RAD = 1.3  # between samples; much more could not be told from a wrap
MIN_SWING_RAD = 0.02
SPANS = (0.02, 3.0)  # of the travel, between which a sliding joint's motion is believed
SAME_ZERO_RAD = 0.4
FULL_COMMANDS = (1, 100, 255, 1000, 1023)  # duty, percent, and the tops of common PWM timers
# The middle of each range in which a command without a sign is often written, and half its width.
CENTRES = {0.5: 0.5, 50: 50, 90: 90, 128: 127, 512: 511, 1500: 500, 2048: 2047}


@dataclass(frozen=True)
class Axis:
    """position = scale * logged + zero, once the logged value has been unwrapped."""

    unit: str
    scale: float = 1.0
    zero: float = 0.0
    period: float = 0.0  # in the log's unit
    guessed: bool = False  # the scale is only a start for the fit

    def __call__(self, logged: Floats) -> Floats:
        unwrapped = np.unwrap(logged, period=self.period) if self.period else logged
        return self.scale * unwrapped + self.zero


@dataclass(frozen=True)
class Convention:
    axes: tuple[Axis, ...]
    full_commands: tuple[float, ...]  # each motor's command for full duty forwards
    centres: tuple[float, ...]  # and the command that they are counted from
    limits: tuple[float, ...]  # the duty at which the logging program clipped it, if known

    def __call__(self, segment: Segment) -> Segment:
        """In SI units and duty, and without the samples that are glitches."""
        columns = [axis(segment.positions[:, j]) for j, axis in enumerate(self.axes)]
        sound = ~np.any([_glitches(column) for column in columns], axis=0)
        duties = (segment.commands - self.centres) / np.array(self.full_commands)
        return Segment(
            segment.time_s[sound],
            np.column_stack(columns)[sound],
            np.clip(duties, -np.array(self.limits), self.limits),
            segment.commands_from_s,
        )

    def refined(self, gains: Floats, zeros: Floats) -> "Convention":
        axes = [
            replace(axis, scale=float(axis.scale * gain), zero=float(axis.zero * gain + zero))
            for axis, gain, zero in zip(self.axes, gains, zeros, strict=True)
        ]
        return replace(self, axes=tuple(axes))


def _glitches(positions: Floats) -> Flags:
    """One or two samples that leap away and back, far faster than the joint moves around them."""
    leaps = np.abs(positions - median_filter(positions, 5, mode="nearest"))
    pace = median_filter(np.abs(np.diff(positions, append=positions[-1])), 11, mode="mirror")
    jitter = np.abs(np.diff(positions, 2))
    jitter = jitter[jitter > 1e-9]
    return (leaps > 3 * pace) & (leaps > 8 * (np.median(jitter) if len(jitter) else 0.0))


def checked_units(units: Mapping[str, str], settings: Settings) -> dict[str, str]:
    """As given to --units."""
    checked = {name: SPELLINGS.get(plain(unit), plain(unit)) for name, unit in units.items()}
    for name, unit in checked.items():
        if not (is_number(unit) and name.endswith(ZERO)) and not is_stated(name, unit, settings):
            choices = [] if name.endswith(ZERO) else _named_units(name, settings)[:6]
            choices += ["a number"] * (name != TIME)
            raise BadInput(f"--units: {name} cannot be in {unit!r}; give {' or '.join(choices)}.")
    return checked


def is_stated(name: str, unit: str, settings: Settings) -> bool:
    """Whether the unit leaves no doubt. A number is the counts a turn or metre, or full duty."""
    if name != TIME and is_number(unit):
        return 1e-6 < number(unit) < 1e12
    return SPELLINGS.get(unit, unit) in _named_units(name, settings)


def _named_units(name: str, settings: Settings) -> list[str]:
    if name in settings.motors:
        return list(_command_units(settings.motors[name]))
    if name in settings.joints:
        slides = settings.joints[name].slides
        return [*(LENGTHS_M | RARE_LENGTHS_M if slides else ANGLES_RAD | RARE_ANGLES_RAD)]
    return list(TIME_UNITS_S) if name == TIME else []


def plausible_axes(
    joint: Joint, logged: list[Floats], stated: str, zero_matters: bool
) -> Iterator[Axis]:
    """The likeliest comes first. `logged` has the joint's column of each segment."""
    for unit in _plausible_units(joint, logged, SPELLINGS.get(stated, stated)):
        for signed in (unit, replace(unit, scale=-unit.scale)):
            if zero_matters and not joint.slides:
                angles = np.concatenate([signed(column) for column in logged])
                yield from (replace(signed, zero=zero) for zero in _zeros(joint, angles))
            else:
                yield signed


def _plausible_units(joint: Joint, logged: list[Floats], stated: str) -> list[Axis]:
    values = np.concatenate(logged)
    whole = bool((values == np.rint(values)).all())
    span = float(np.ptp(np.quantile(values, [0.005, 0.995])))
    sizes, rare = (LENGTHS_M, RARE_LENGTHS_M) if joint.slides else (ANGLES_RAD, RARE_ANGLES_RAD)
    sizes = rare if stated in rare else sizes
    turn = 0 if joint.slides else math.tau
    if is_number(stated):
        size = (turn or 1) / number(stated)
        wraps = not joint.slides and _wraps_at(number(stated), logged, span)
        return [Axis("counts", size, period=number(stated) if wraps else COUNTER_PERIOD * whole)]
    named = [Axis(unit, size, period=turn / size) for unit, size in sizes.items()]
    if stated in sizes or not span:
        return [axis for axis in named if axis.unit == stated] or named[:1]
    # In any other unit a wrap would be a leap, which a fit would pass over as a knock.
    named = [axis for axis in named if _wraps_at(axis.period, logged, span)] or named
    counted = _counted(joint, logged, span) if whole or stated == "counts" else []
    if stated == "counts":
        named = []
    units = [*counted, *(axis for axis in named if not whole or axis.scale < 1)]
    units = [axis for axis in units if _believable(joint, axis, logged)] or units[:1]
    if joint.slides:
        # For another encoder's counts, or a pulley's angle.
        # It is first, so that no wrong unit misleads the search.
        period = COUNTER_PERIOD if whole else 0
        unit = "counts" if whole or stated in ("counts", *ANGLES_RAD) else UNKNOWN_UNIT
        span = _span(Axis("", period=period), logged) or span
        units.insert(0, Axis(unit, joint.travel / 2 / span, period=period, guessed=True))
    return units


def _counted(joint: Joint, logged: list[Floats], span: float) -> list[Axis]:
    """As rig.toml's encoder counts, or as another would."""
    rigs = Axis("counts", 1 / joint.counts_per_unit, period=COUNTER_PERIOD)
    if joint.slides:
        return [rigs]
    if span < 0.9 * COUNTER_PERIOD and (period := _wraps(logged, span)):
        turn = joint.sensor.counts_per_turn or 0
        period = turn if abs(period / turn - 1) < 0.01 else period
        return [Axis("counts", math.tau / period, period=period)]
    others = [replace(rigs, scale=rigs.scale * factor, guessed=True) for factor in (0.6, 0.25, 2)]
    return [rigs, *others]


def _wraps_at(period: float, logged: list[Floats], span: float) -> bool:
    steps = np.concatenate([np.abs(np.diff(column)) for column in logged])
    return span <= 1.02 * period and bool((np.abs(steps - period) < 0.1 * period).any())


def _wraps(logged: list[Floats], span: float) -> float:
    """The period at which the values wrap, or 0."""
    periods = []
    for column in logged:
        steps = np.diff(column)
        before, leap, after = steps[:-2], steps[1:-1], steps[2:]
        wrapped = (np.abs(leap) > 0.7 * span) & (np.abs(before) + np.abs(after) < 0.5 * span)
        periods += np.abs(leap - (before + after) / 2)[wrapped].tolist()
    return float(np.rint(np.median(periods))) if periods else 0.0


def _span(axis: Axis, logged: list[Floats]) -> float:
    return max(float(np.ptp(median_filter(axis(column), 9, mode="mirror"))) for column in logged)


def _believable(joint: Joint, axis: Axis, logged: list[Floats]) -> bool:
    span = _span(axis, logged)
    if joint.slides:
        return SPANS[0] < span / joint.travel < SPANS[1]
    steps = np.concatenate([np.abs(np.diff(axis(column))) for column in logged])
    return span > MIN_SWING_RAD and bool(np.quantile(steps, 0.95) < MAX_STEP_RAD)


def _zeros(joint: Joint, angles: Floats) -> list[float]:
    """Most logs count from upright or from hanging. In others, one is where it mostly stays."""
    hanging = joint.hangs_at_rad - float(np.angle(np.exp(1j * angles).mean()))
    zeros: list[float] = []
    for zero in (0.0, math.pi, hanging, hanging + math.pi):
        if all(abs(math.remainder(zero - other, math.tau)) > SAME_ZERO_RAD for other in zeros):
            zeros.append(math.remainder(zero, math.tau))
    return zeros


def plausible_centres(commands: Floats, stated: str | None) -> list[float]:
    """A command that is never negative may count from the middle of its range."""
    if stated:
        return [number(stated)]
    low, high = commands.min(), commands.max()
    middles = [middle for middle in CENTRES if 0 <= low < middle < high <= 2 * middle]
    return [0.0, *sorted(middles, key=lambda middle: abs(middle - np.median(commands)))[:1]]


def stated_full_command(motor: Actuator, stated: str, centre: float, peak: float) -> float | None:
    """Counted from the centre. A named unit that the column exceeds is not believed."""
    if is_number(stated):
        return number(stated) - centre if number(stated) > centre else number(stated)
    full = _command_units(motor).get(SPELLINGS.get(stated, stated), 0.0) - centre
    return full if full >= peak > 0 else None


def guessed_full_command(motor: Actuator, centre: float, peak: float, implied: float) -> float:
    """The command for full duty. `implied` is what it would be if rig.toml's motor were right.

    Motion cannot tell a command's unit from a motor's strength, so a usual unit is preferred.
    """
    if centre in CENTRES:
        return CENTRES[centre]
    usual = [float(f) for f in (*FULL_COMMANDS, *_command_units(motor).values()) if f >= peak]
    nearest = min(usual, key=lambda full: abs(math.log(full / implied)), default=0.0)
    return nearest if implied / 3 < nearest < implied * 3 else max(implied, peak)


def _command_units(motor: Actuator) -> dict[str, float]:
    return {"duty": 1.0, "%": 100.0} | ({"v": motor.supply_v} if isinstance(motor, DcMotor) else {})
