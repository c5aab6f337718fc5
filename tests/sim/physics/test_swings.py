import math

import numpy as np
import pytest

from benchmarks.harness.rigs import virtual_port
from runtime import load_rig
from runtime.control.session import Session
from runtime.motion.anti_sway import damp_sway
from runtime.motion.braking import brake
from sim.physics.swings import swings_of


@pytest.mark.parametrize("template", ["cartpole", "furuta", "reaction_wheel"])
def test_a_standing_pole_is_brought_to_hang_quietly(template):
    rig = load_rig(template)
    port, (swing,) = virtual_port(rig), swings_of(rig)
    plant = port.rig.plant
    plant.place(np.ones(1, bool), np.zeros((1, 2)), np.zeros((1, 2)))
    with Session(rig, port).connected() as robot:
        for j, count in enumerate(robot.tick.counts):
            robot.set_zero(j, count)
        damp_sway(robot, swing)
        assert not robot.tick.state.fault
        brake(robot)
        with robot.tracing() as ticks:
            robot.wait(1.5)
    angles = [math.remainder(tick.positions[swing.joint] - math.pi, math.tau) for tick in ticks]
    assert max(map(abs, angles)) < 0.35


@pytest.mark.parametrize("template", ["pendulum", "servo", "gripper"])
def test_other_rigs_need_none(template):
    assert swings_of(load_rig(template)) == []
