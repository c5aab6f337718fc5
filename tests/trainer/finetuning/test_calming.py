import math

import numpy as np
import pytest

from runtime import load_rig
from runtime.connection import started
from runtime.control.braking import brake
from tests.rigs import virtual_port
from trainer.finetuning.calming import calm, swings_of


@pytest.mark.parametrize("template", ["cartpole", "furuta", "reaction_wheel"])
def test_a_standing_pole_is_brought_to_hang_quietly(template):
    rig = load_rig(template)
    port, (swing,) = virtual_port(rig), swings_of(rig)
    plant = port.rig.plant
    plant.place(np.ones(1, bool), np.zeros((1, 2)), np.zeros((1, 2)))
    with started(rig, port) as machine:
        for j, count in enumerate(machine.tick.counts):
            machine.set_zero(j, count)
        calm(machine, swing)
        assert not machine.tick.state.fault
        brake(machine)
        with machine.tracing() as ticks:
            machine.wait(1.5)
    angles = [math.remainder(tick.positions[swing.joint] - math.pi, math.tau) for tick in ticks]
    assert max(map(abs, angles)) < 0.35


@pytest.mark.parametrize("template", ["pendulum", "servo", "gripper"])
def test_other_rigs_need_none(template):
    assert swings_of(load_rig(template)) == []
