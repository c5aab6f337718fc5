"""A double pendulum on the emulated Uno with no host."""

import math

import numpy as np
import pytest

from benchmarks.harness.emulator.board import image_for
from benchmarks.harness.firmware.programs import untrained
from benchmarks.harness.firmware.unattended import BUTTON, Unattended
from benchmarks.harness.rigs import edited_rig
from firmware_protocol.protocol.messages import Status
from runtime.embedding.standalone import standalone_config
from runtime.rig.board_setup import wiring_of

# A short rail is homed sooner. The narrow start is met only if both zeros are right.
EDITS = BUTTON | {"travel_m = 1.0": "travel_m = 0.2", "within_deg = 1.5": "within_deg = 0.7"}


@pytest.mark.usefixtures("avr_tools")
def test_it_homes_swinging_links_and_starts_only_as_both_are_let_go(tmp_path):
    rig = edited_rig(tmp_path, EDITS, template="double_pendulum")
    task = rig.task(None)
    standalone = standalone_config(rig.settings, task, task, autostart=False)
    image = image_for(wiring_of(rig.settings), untrained(rig)[0], standalone)
    (board := Unattended(rig, image.intel_hex)).press()
    board.run(24)
    assert np.ptp(board.positions[-1500:], axis=0)[1:].min() > 0.02  # they still swing

    board.operator.ask("turn", joint="upper", degrees=30)
    board.run(0.1)
    board.operator.jam(2)  # so that only the lower link is upright
    board.operator.ask("hold_upright", joint="lower")
    assert board.stays_off(3.5)
    board.operator.ask("hold_upright", joint="upper")
    board.run_until(board.operator.done, 2)
    assert board.stays_off(0.8)

    for link in ("lower", "upper"):
        board.operator.ask("release", joint=link)
    assert board.run_until(lambda: board.state.status == Status.ARMED, 0.8) > 150
    assert all(abs(math.remainder(a, math.tau)) < 0.04 for a in board.plant.positions[0, 1:])
    assert not board.faults
