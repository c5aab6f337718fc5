"""Domain randomisation: what makes each rig of a batch differ from the nominal one."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from runtime.rig import Settings
from runtime.util.arrays import Flags, Floats, Integers
from sim.compiling import per_rig

OF_MECHANISM = ("mass_scale", "inertia_scale", "length_scale", "friction_scale", "damping_scale")
OF_MOTORS = ("motor_strength_scale", "motor_speed_scale", "dead_band_offset_duty")
OF_LINK = ("delay_s", "lost_tick_share", "sticky_action_share", "noise_counts")
UNIFORM = (*OF_MECHANISM, *OF_MOTORS, *OF_LINK)
BY_BODY = ("payload_kg", "size_scale")


class Disturbance(NamedTuple):
    """The random events of one control tick, for each rig."""

    drive_lost: Flags  # the board keeps the last command: this one is lost, or that one sticks
    state_lost: Flags  # the host never sees the next tick
    push: Floats  # (rigs, joints): the change of speed that a push gives
    noise: Integers  # (rigs, joints): added to the counts that the policy sees


class DomainParameters:
    """Each attribute has a row for each rig, and is named for its range in rig.toml."""

    def __init__(
        self, settings: Settings, rigs: int, bodies: int, dofs: int, body_names: Sequence[str] = ()
    ) -> None:
        self._settings, self.ranges, self._body_names = settings, settings.randomise, body_names
        joints, motors = len(settings.joints), len(settings.motors)
        self._slides = np.array([joint.slides for joint in settings.joints.values()])
        self.mass_scale = np.ones((rigs, bodies))
        self.inertia_scale = np.ones((rigs, bodies))
        self.length_scale = np.ones((rigs, bodies))
        self.payload_kg = np.zeros((rigs, bodies))
        self.size_scale = np.ones((rigs, bodies))
        self.friction_scale = np.ones((rigs, dofs))
        self.damping_scale = np.ones((rigs, dofs))
        self.motor_strength_scale = np.ones((rigs, motors))
        self.motor_speed_scale = np.ones((rigs, motors))
        self.dead_band_offset_duty = np.zeros((rigs, motors, 2))  # backwards, forwards
        self.delay_s = np.zeros(rigs)
        self.lost_tick_share = np.zeros(rigs)
        self.sticky_action_share = np.zeros(rigs)
        self.noise_counts = np.zeros(rigs)
        self.sensor_noise_counts = np.array(
            [j.sensor.NOISE_COUNTS * (not j.distance_sensor) for j in settings.joints.values()]
        )  # a distance sensor's noise is held with its reading
        self.other_bridge = np.zeros((rigs, motors), bool)
        self.zero_offset = np.zeros((rigs, joints))
        # By attribute, and of its shape: values that stand in for the draws, except where NaN.
        self.pinned: dict[str, Floats] = {}

    @property
    def delay_ms(self) -> Integers:
        """From a tick's sample until the board acts on the answer, which is never at once."""
        return np.maximum(np.rint(self.delay_s * 1000), 1).astype(np.int64)

    def redraw(self, rng: np.random.Generator, rows: Flags) -> None:
        ranges = self.ranges
        for name in UNIFORM:
            values = getattr(self, name)
            low, high = getattr(ranges, name)
            values[rows] = rng.uniform(low, high, values[rows].shape) if high > low else low
        for name in BY_BODY:
            for body, (low, high) in getattr(ranges, name).items():
                column = self._body_names.index(body)
                getattr(self, name)[rows, column] = rng.uniform(low, high, rows.sum())
        shape = self.other_bridge[rows].shape
        self.other_bridge[rows] = rng.random(shape) < ranges.other_bridge_share
        low, high = np.where(self._slides[:, None], ranges.zero_offset_m, ranges.zero_offset_rad).T
        self.zero_offset[rows] = rng.uniform(low, high, self.zero_offset[rows].shape)
        for name, pins in self.pinned.items():
            values = getattr(self, name)
            values[rows] = np.where(np.isnan(pins[rows]), values[rows], pins[rows])

    def disturbance(self, rng: np.random.Generator) -> Disturbance:
        ranges, rate_hz = self.ranges, self._settings.board.rate_hz
        dice = rng.random((len(self.delay_s), 3 + len(self._slides)))
        push, (drive_lost, state_lost) = (
            np.empty(self.zero_offset.shape),
            np.empty((2, len(dice)), bool),
        )
        hardest = np.where(self._slides, float(ranges.push_m_s), float(ranges.push_rad_s))
        chances = self.lost_tick_share, self.sticky_action_share, ranges.pushes_per_s / rate_hz
        _roll(drive_lost, state_lost, push, dice, *chances, hardest)
        noise = np.zeros(push.shape, np.int64)
        if self.noise_counts.any() or self.sensor_noise_counts.any():
            deviations = np.hypot(self.noise_counts[:, None], self.sensor_noise_counts)
            noise[:] = np.rint(rng.standard_normal(noise.shape) * deviations)
        return Disturbance(drive_lost, state_lost, push, noise)

    def summary(self) -> Floats:
        """The draws that matter most to a return, side by side, for a critic."""
        parts = [self.mass_scale[:, 1:], self.length_scale[:, 1:], self.motor_strength_scale]
        for name in BY_BODY:
            columns = [self._body_names.index(body) for body in getattr(self.ranges, name)]
            parts.append(getattr(self, name)[:, columns])
        return np.column_stack([*parts, self.other_bridge, self.delay_s])


@per_rig
def _roll(
    drive_lost: Flags,
    state_lost: Flags,
    push: Floats,
    dice: Floats,
    lost_tick_share: Floats,
    sticky_share: Floats,
    push_chance: float,
    hardest: Floats,
) -> None:
    for r in range(len(dice)):
        lost = lost_tick_share[r] / 2  # each way
        drive_lost[r] = dice[r, 0] < lost + (1 - lost) * sticky_share[r]
        state_lost[r] = dice[r, 1] < lost
        for j, most in enumerate(hardest):
            push[r, j] = most * (2 * dice[r, 3 + j] - 1) if dice[r, 2] < push_chance else 0.0
