"""A board wired to one simulated rig, a millisecond at a time, with faults to inject."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from operator import mul, sub
from typing import Protocol

import numpy as np

from firmware_protocol.onboard.program import Program
from firmware_protocol.protocol.codec import Codec
from firmware_protocol.protocol.messages import ESTOP_BIT, Arm, Mode, State, Status, switch_bit
from firmware_protocol.protocol.wiring import Wiring
from firmware_protocol.reference.attitude import IMU_PERIOD_MS
from firmware_protocol.reference.board import Board, Sample
from runtime.devices.absolute import AbsoluteSensor
from runtime.rig import Rig, Settings
from runtime.rig.board_setup import wiring_of
from runtime.util import Failure
from sim.physics.plant import Plant
from sim.virtual.cable import Cable
from sim.virtual.operator import SimOperator
from sim.virtual.options import Injection
from sim.virtual.readings import FAULTS as SENSOR_FAULTS
from sim.virtual.readings import ImuReadings, RangeReadings, Readings

REBOOT_MS = 1400  # in the bootloader, deaf and with the motor off
BACKLOG_MS = 300
MISCOUNT_MS = 2  # a miscounting encoder makes one impossible transition in this time
VIRTUAL_STREAM = 0x76  # keeps these rigs apart from those that any seed trains on


class AnyBoard(Protocol):
    """The Python board, or an emulated chip."""

    @property
    def outputs(self) -> Sequence[int]: ...
    @property
    def holding(self) -> Sequence[bool]: ...
    def receive(self, data: bytes) -> None: ...
    def step(self, sample: Sample) -> None: ...
    def transmit(self) -> bytes: ...


def random_plant(rig: Rig, rng: np.random.Generator) -> Plant:
    """A rig from rig.toml's ranges, as someone left it: off centre, and still swinging a little."""
    # A stepper's pulses, unlike a duty, are followed exactly within a longer step.
    is_exact = (rig.settings.steppers or rig.settings.servos) and not rig.settings.imu
    plant = Plant(rig, 1, longest_step_ms=None if is_exact else 1)
    joints = rig.settings.joints.values()
    plant.redraw(rng, np.array([True]))
    plant.domain.other_bridge[:] = False  # it is wired as rig.toml says
    rest = np.array([j.rest for j in joints])
    spread = np.array([0.6 * j.reach if j.travel else 0.2 for j in joints])
    positions = rest + spread * rng.uniform(-1, 1, (1, len(rest)))
    plant.place(np.array([True]), positions, np.zeros_like(positions))
    plant.put_objects(present=False)
    return plant


class VirtualRig:
    """`board` makes a board from a wiring and a boot number, and is called again on a reboot."""

    def __init__(
        self,
        rig: Rig,
        seed: int = 0,
        faults: Iterable[Injection] = (),
        board: Callable[[Wiring, int], AnyBoard] = Board,
        plant: Plant | None = None,
        operator: SimOperator | None = None,
    ) -> None:
        settings, rng = rig.settings, np.random.default_rng([VIRTUAL_STREAM, seed])
        self.plant = plant or random_plant(rig, rng)
        self.operator = operator or SimOperator(settings, self.plant)
        self.to_board, self.to_host = Cable(rng, int(self.plant.domain.delay_ms[0])), Cable(rng, 0)
        self.now_ms = 0
        self.armed_at_ms: int | None = None  # when a policy was first armed
        self.state: State | None = None  # the last that the board sent
        self.duties = [0] * len(settings.motors)  # or steppers' rates, or servos' pulses
        self.plugged_in = True

        self._joints, self._motors = list(settings.joints.values()), list(settings.motors.values())
        self._sensor_signs = [-1 if joint.sensor.reversed else 1 for joint in self._joints]
        self._motor_signs = [-1 if m.reversed and not m.driver.servo else 1 for m in self._motors]
        self._switches_at = [j.travel / 2 if j.limit_switches else math.inf for j in self._joints]
        self._wiring, self._new_board = wiring_of(settings, rig.folder), board
        self._tap_to_board = Codec(len(self._joints), len(self._motors), [Arm])
        self._tap_to_host = Codec(len(self._joints), len(self._motors), [State])
        self._driven, self._stepped = (
            settings.driven_indices,
            bool(settings.steppers or settings.servos),
        )
        self.readings: dict[int, Readings | RangeReadings] = {
            j: Readings(joint.sensor, rng)
            for j, joint in enumerate(self._joints)
            if isinstance(joint.sensor, AbsoluteSensor)
        }
        for j, joint in enumerate(self._joints):
            if joint.distance_sensor:
                self.readings[j] = RangeReadings(joint.distance_sensor, joint.travel, rng)
        self.imu = self._imu_of(settings, rng)
        self._pending = list(faults)
        self._estop_open = False
        self._frozen: set[int] = set()
        self._miscounting: set[int] = set()
        self._counts, self._errors = [0] * len(self._joints), [0] * len(self._joints)
        self._held_duties: list[list[int]] = []  # of the physics step under way
        self._last_duties: list[list[int]] = []
        self._controls = np.zeros(0)
        self._boots = 0
        self._boot(after_ms=0)

    def _imu_of(self, settings: Settings, rng: np.random.Generator) -> ImuReadings | None:
        if not settings.imu:
            return None
        offset_rad = float(self.plant.domain.zero_offset[0, settings.pitch])
        return ImuReadings(settings.imu, self.plant, offset_rad, rng)

    def embed(self, program: Program) -> None:
        self._new_board = partial(Board, program=program)
        self._boot(after_ms=0)

    def write(self, data: bytes) -> None:
        self.to_board.send(data, self.now_ms)

    def read(self) -> bytes:
        return self.to_host.arrived(self.now_ms)

    def step(self) -> None:
        """One millisecond."""
        self.now_ms += 1
        if self._pending:
            self._inject_due_faults()
        heard, sample = self.to_board.arrived(self.now_ms), self._sample()
        if self.now_ms > self._awake_at_ms:
            self._run_board(heard, sample)
        self.move()

    def move(self) -> None:
        """Lets the duties of this millisecond act on the plant."""
        self._held_duties.append(self.duties)
        if len(self._held_duties) < self.plant.step_ms:
            return
        held, self._held_duties = self._held_duties, []  # at once, as Ctrl-C may come at any line
        if self._stepped:  # a hand overpowers a stepper
            pairs = zip(self.board.holding, map(self.operator.holds, self._driven), strict=True)
            self.plant.follow(held, [powered and not gripped for powered, gripped in pairs])
        else:
            if held != self._last_duties:
                self._controls = self.plant.controls(np.array([held]))
            self.plant.advance(self._controls)
        self._last_duties = held
        armed = self.state is not None and self.state.status == Status.ARMED
        self.operator.act(self.plant.step_ms, armed)

    def inject(self, fault: Injection) -> None:
        match fault.name:
            case "silence":
                self.to_board.lost_share = 1.0
            case "backlog":
                self.to_board.delay_ms += BACKLOG_MS
            case "lose":
                self.to_board.lost_share = self.to_host.lost_share = fault.share
            case "corrupt":
                self.to_board.corrupt_share = self.to_host.corrupt_share = fault.share
            case "unplug":  # the worse case: the board has power of its own
                self.to_board.lost_share, self.plugged_in = 1.0, False
            case "reboot":
                self._boot(after_ms=REBOOT_MS)
            case "estop":
                self._estop_open = True
            case "take":
                self.plant.put_objects(present=False)
            case "lift":
                self.operator.pick_up()
            case name if (
                name in ("freeze", *SENSOR_FAULTS)
                and self.imu
                and self._joints[fault.joint].mpu6050
            ):
                self.imu.fault = name
            case "freeze" if self._joints[fault.joint].distance_sensor:
                self.readings[fault.joint].fault = "freeze"
            case "freeze":
                self._frozen.add(fault.joint)
            case name if name in SENSOR_FAULTS:
                self.readings[fault.joint].fault = name
            case "miscount":
                self._miscounting.add(fault.joint)
            case "jam":
                self.operator.jam(fault.joint)
            case "shove":
                self.operator.shove(fault.joint)
            case _:
                raise ValueError(f"there is no fault {fault.name!r}")

    def _boot(self, after_ms: int) -> None:
        self._boots += 1
        self.board = self._new_board(self._wiring, self._boots)
        self._awake_at_ms = self.now_ms + after_ms
        self._boot_sample: Sample | None = None
        self.state, self.duties = None, [0] * len(self._motors)

    def _inject_due_faults(self) -> None:
        armed_s = -1.0 if self.armed_at_ms is None else (self.now_ms - self.armed_at_ms) / 1000
        for fault in [f for f in self._pending if f.at_s is None or f.at_s <= armed_s]:
            self._pending.remove(fault)
            self.inject(fault)

    def _sample(self) -> Sample:
        plant, inputs = self.plant, ESTOP_BIT if self._estop_open and self._wiring.estop else 0
        positions = plant.positions[0].tolist()
        if self._held_duties:  # between physics steps
            since_s = len(self._held_duties) / 1000
            positions = (plant.positions[0] + plant.speeds[0] * since_s).tolist()
        for j, count in enumerate(plant.first_counts(positions)):
            if j not in self._frozen:
                self._counts[j] = self._sensor_signs[j] * count
            if abs(positions[j]) >= self._switches_at[j]:
                inputs |= switch_bit(j, 1 if positions[j] > 0 else -1)
        for j in self._miscounting:
            self._errors[j] += self.now_ms % MISCOUNT_MS == 0
        return Sample(tuple(self._counts), tuple(self._errors), inputs)

    def _run_board(self, heard: bytes, sample: Sample) -> None:
        boot = self._boot_sample = self._boot_sample or sample
        if heard:
            self.board.receive(heard)
            arms = self._tap_to_board.decode(heard)
            if self.armed_at_ms is None and any(getattr(m, "mode", 0) > Mode.CREEP for m in arms):
                self.armed_at_ms = self.now_ms
        counts = list(map(sub, sample.counts, boot.counts))
        for j, reading_at in self.readings.items():
            counts[j] = reading_at(sample.counts[j])
        errors = list(map(sub, sample.encoder_errors, boot.encoder_errors))
        imu = self.imu() if self.imu and self.now_ms % IMU_PERIOD_MS == 0 else None
        self.board.step(Sample(counts, errors, sample.inputs, imu))
        self.duties = list(map(mul, self.board.outputs, self._motor_signs))
        if said := self.board.transmit():
            for message in self._tap_to_host.decode(said):
                assert isinstance(message, State)
                self.state = message
            if self.plant.diverged[0]:
                raise Failure("The virtual rig's simulation diverged; check the model's inertias.")
            self.to_host.send(said, self.now_ms)
