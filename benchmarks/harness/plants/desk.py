"""A balancer, or a ball and beam, behind a board: their raw readings in, and its outputs out."""

import math
import random
import re
from types import SimpleNamespace

from benchmarks.harness.emulator.board import EmulatedBoard
from benchmarks.harness.plants.balancer import BalancerPerson, BalancerPlant
from benchmarks.harness.plants.ball_beam import BallBeamPerson, BallBeamPlant
from benchmarks.harness.plants.rig import PluggedRig
from benchmarks.harness.rigs import rig_folder
from firmware_protocol.protocol.messages import Fault
from firmware_protocol.reference import angles, ranging
from firmware_protocol.reference.attitude import ImuSample
from firmware_protocol.reference.board import Board, Sample
from firmware_protocol.reference.stepping import RATE_SHIFT
from runtime import load_rig

IDENTITIES = (0x68, 0x68, 0x70, 0x98)


def balancer_folder(folder, truth):
    """The template, with what a user reads off the parts: the wheels' size and the motors' kind."""
    toml = rig_folder(folder, template="balancer") / "rig.toml"
    text = toml.read_text().replace("= 0.065", f"= {truth.wheel_diameter_m:g}")
    text = text.replace("supply_v = 12", f"supply_v = {truth.supply_v:g}")
    text = text.replace('"tb6612"', '"l298n"') if truth.l298n else text
    if truth.drive != "encoders":
        text = re.sub(r"^encoder = .*\n", "", text, flags=re.MULTILINE)
    for pins in ((9, 7, 8), (10, 11, 12)) if truth.drive == "steppers" else ():
        table = "stepper = {{ step = {}, dir = {}, enable = {}, steps_per_turn = {} }}\n\n"
        table = table.format(*pins, truth.steps_per_turn)
        text = re.sub(r"bridge = .*?\n\n", table, text, count=1, flags=re.DOTALL)
    toml.write_text(text)
    return folder


def ball_beam_folder(folder, truth):
    edits = {"travel_m = 0.35": f"travel_m = {truth.travel_m:g}"}
    if truth.sensor == "hc_sr04":
        edits['sharp_ir = { pin = "A1" }'] = "hc_sr04 = { trigger = 7, echo = 2 }"
    return rig_folder(folder, edits, template="ball_beam")


class _DeskRig(PluggedRig):
    """Set `broken` to "missing" or "frozen" to break its sensor."""

    broken = None

    def __init__(self, folder, plant, person, seed, emulated):
        plant.domain = SimpleNamespace(delay_ms=[plant.truth.delay_ms])
        plant.diverged, self.emulated = (False,), emulated
        board = (lambda wiring, boot: EmulatedBoard(wiring)) if emulated else Board
        super().__init__(load_rig(folder), seed, board=board, plant=plant, operator=person)

    def run(self, seconds):
        """With no host."""
        for _ in range(round(1000 * seconds)):
            self.step()
            self.read()


class BalancerRig(_DeskRig):
    def __init__(self, folder, truth, seed=0, emulated=False):
        plant, self._identity = BalancerPlant(truth, seed), IDENTITIES[seed % len(IDENTITIES)]
        super().__init__(
            balancer_folder(folder, truth), plant, BalancerPerson(plant, seed), seed, emulated
        )

    def _imu_of(self, settings, rng):
        return self._read_imu

    def _read_imu(self):
        if self.broken == "missing":
            return ImuSample(fault=Fault.NO_SENSOR)
        if not self.broken:
            self._last = ImuSample(self.plant.imu(), identity=self._identity)
        return self._last

    def _sample(self):
        return Sample((0, 0, *self.plant.counts()), (0,) * 4)

    def move(self):
        if self.plant.truth.drive == "steppers":
            self.plant.advance([rate / 2**RATE_SHIFT for rate in self.duties], self.board.holding)
        else:
            self.plant.advance([duty / 1000 for duty in self.duties])
        self.operator.act(1)


class BallBeamRig(_DeskRig):
    def __init__(self, folder, truth, seed=0, emulated=False):
        plant, self._rng = BallBeamPlant(truth, seed), random.Random(seed)
        super().__init__(
            ball_beam_folder(folder, truth), plant, BallBeamPerson(plant, seed), seed, emulated
        )
        self.readings[1] = self._converted if truth.sensor == "sharp" else self._echoed

    def _converted(self, count):
        if not self.broken:
            self._millivolts = self.plant.millivolts()
        steps = 0 if self.broken == "missing" else self._millivolts * 1024 / 5000
        return 4 * min(max(math.floor(steps + self._rng.gauss(0, 0.3)), 0), 1023)

    def _echoed(self, count):
        """An emulated board pings when it likes, so there is always an echo ready for it."""
        if self.now_ms % ranging.PING_MS and not self.emulated:
            return angles.READING_PENDING
        if not self.broken:
            self._echo_us = self.plant.ping()
        reading = round(self._echo_us / ranging.ECHO_US)
        heard = reading if reading < angles.FULL_SCALE else ranging.READING_NO_ECHO
        return angles.READING_NO_SENSOR if self.broken == "missing" else heard

    def _sample(self):
        return Sample((0, 0), (0, 0))

    def move(self):
        self.plant.advance(self.duties[0])
        self.operator.act(1)
