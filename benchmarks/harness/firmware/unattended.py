"""Embedded firmware on an emulated chip, around the MuJoCo plant, with nothing on its USB port."""

import math
from itertools import takewhile

from benchmarks.harness.emulator.board import EmulatedBoard, chip_name, image_for
from benchmarks.harness.emulator.chip import Chip, flash_of
from firmware_protocol.protocol.messages import START_BIT, Fault, Status
from firmware_protocol.targets.avr.chips import CHIPS
from runtime.embedding.checks import program_for
from runtime.embedding.standalone import standalone_config
from runtime.policy.compatibility import own_task
from runtime.policy.file import metadata_of
from runtime.rig.board_setup import wiring_of
from sim.virtual.options import Injection
from sim.virtual.rig import VirtualRig

BUTTON = {"max_resets = 5": 'max_resets = 5\nstart_pin = "A1"'}
UPRIGHT_RAD = math.radians(15)


def image_of(policy, rig, autostart=False):
    tasks = own_task(policy, rig), metadata_of(policy).spec.task
    standalone = standalone_config(rig.settings, *tasks, autostart)
    return image_for(wiring_of(rig.settings), program_for(policy, rig), standalone)


class Unattended(VirtualRig):
    """`state` is overheard on the board's output. Set `listening` to attach a host."""

    def __init__(self, rig, intel_hex, seed=0, flash=None):
        chip = Chip(CHIPS[chip_name(wiring_of(rig.settings))].mcu, flash or flash_of(intel_hex))
        super().__init__(rig, seed, board=lambda wiring, boot: EmulatedBoard(wiring, chip))
        self.rig, self.settings, self.chip = rig, rig.settings, chip
        self.button_down = self.listening = False
        self.driven_at_ms, self.faults = 0, []
        self.positions = [self.plant.positions[0]]

    def run(self, seconds):
        for _ in range(round(1000 * seconds)):
            self.step()

    def run_until(self, done, seconds):
        """Gives the milliseconds that it took."""
        for elapsed_ms in range(round(1000 * seconds)):
            if done():
                return elapsed_ms
            self.step()
        raise AssertionError(f"still waiting after {seconds} s, in {self.state}")

    def step(self):
        super().step()
        if not self.listening:
            self.read()
        self.positions.append(self.plant.positions[0])
        self.driven_at_ms = self.now_ms if any(self.duties) else self.driven_at_ms
        if self.state and self.state.fault and self.faults[-1:] != [self.state.fault]:
            self.faults.append(Fault(self.state.fault))

    def stays_off(self, seconds=3):
        since_ms = self.now_ms
        self.run(seconds)
        return self.is_off and self.driven_at_ms <= since_ms

    def press(self):
        for down in (False, True, False):
            self.button_down = down
            self.run(0.06)

    def upright_s(self, joint=-1):
        def is_upright(positions):
            return abs(math.remainder(positions[joint], math.tau)) <= UPRIGHT_RAD

        return len(list(takewhile(is_upright, reversed(self.positions)))) / 1000

    def run_until_upright(self, seconds=40, held_s=2):
        for _ in range(seconds):
            self.run(1)
            if self.upright_s() >= held_s:
                return
        raise AssertionError(f"not upright after {seconds} s: {self.faults}, {self.state}")

    def strike(self, name, joint=0):
        self.inject(Injection(name, joint=joint))

    def release_estop(self):
        self._estop_open = False

    def mend_encoders(self):
        self._miscounting.clear()

    def reboot(self):
        """The counts start again from zero, as they do on the chip."""
        self.board.reset()
        self.state = None

    @property
    def is_off(self):
        return self.state.status != Status.ARMED and not any(self.duties)

    def _sample(self):
        sample = super()._sample()
        return sample._replace(inputs=sample.inputs | START_BIT * self.button_down)
