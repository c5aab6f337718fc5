import numpy as np
import pytest

from firmware_protocol.board import RECOVERABLE
from firmware_protocol.messages import Fault, Mode
from runtime import BadInput, RigFault, load_rig
from runtime.connection import started
from runtime.control.braking import brake
from runtime.control.creep import go_to
from runtime.control.homing import home
from runtime.rig.calibration import Calibration
from tests.rigs import edited_rig, rig_folder, virtual_port

SHORTED_ONLY = {"reverse_brake_rad_s =": "# reverse_brake_rad_s ="}


def charge(machine, duty):
    """Drives until a guard trips, and gives where the joint then was."""
    machine.arm(Mode.RUN)
    while not machine.tick.state.fault:
        machine.drive([duty])
        machine.read(tolerate=RECOVERABLE)
    assert machine.tick.state.fault == Fault.TRAVEL
    return machine.position(0)


@pytest.mark.parametrize(
    ("edits", "duty", "options", "meets_the_stop"),
    [
        ({}, 1000, "seed=0", False),
        ({}, 200, "seed=1", False),
        ({'"tb6612"': '"l298n"'}, 1000, "seed=2", False),
        (SHORTED_ONLY, 1000, "seed=0", True),
    ],
    ids=["full duty", "gently", "l298n", "shorted only"],
)
def test_an_arm_sent_at_its_stop_is_caught(tmp_path, edits, duty, options, meets_the_stop):
    rig = load_rig(rig_folder(tmp_path, edits, template="furuta"))
    port = virtual_port(rig, options)
    with started(rig, port) as machine:
        home(machine, port)
        go_to(machine, 0, -1.5)
        from_ms = port.rig.now_ms
        charge(machine, duty)
        brake(machine)
        machine.wait(1.0, tolerate=RECOVERABLE)
        assert (np.abs(port.rig.position_log[from_ms:]).max() > 4.7 / 2) == meets_the_stop
        assert port.rig.duties == [0]


def test_the_guard_looks_ahead_again_afterwards():
    rig = load_rig("furuta")
    port = virtual_port(rig)
    with started(rig, port) as machine:
        home(machine, port)
        for _ in range(2):
            assert charge(machine, 1000) < 1.2  # its reach is 2.2
            brake(machine)
            go_to(machine, 0)


def test_too_much_gain_is_turned_down(tmp_path):
    rig = edited_rig(
        tmp_path, {"reverse_brake_rad_s = 12": "reverse_brake_rad_s = 1"}, template="furuta"
    )
    port = virtual_port(rig)
    with started(rig, port) as machine:
        home(machine, port)
        charge(machine, 1000)
        from_ms = port.rig.now_ms
        brake(machine)
    assert np.sqrt(np.mean(np.square(port.rig.duty_log[from_ms + 1000 :]))) < 300


def test_it_clears_no_fault_that_it_was_not_told_to_tolerate():
    rig = load_rig("furuta")
    port = virtual_port(rig)
    with started(rig, port) as machine:
        home(machine, port)
        machine.arm(Mode.RUN)
        port.rig.board.trip(Fault.STALL)
        machine.disarm()
        with pytest.raises(RigFault, match="stall"):
            brake(machine)


def test_only_the_user_can_allow_reverse_braking(cartpole):
    def used(settings, name, **measured):
        calibration = Calibration(1).plus({"joints": {name: measured}})
        return calibration.over(settings).joints[name].reverse_brake

    assert used(cartpole.settings, "cart", reverse_brake_m_s=1.0) == 0
    assert used(load_rig("furuta").settings, "arm", reverse_brake_rad_s=20.0) == 20


@pytest.mark.parametrize(
    ("after", "message"),
    [("max_speed_m_s = 2.0", "use reverse_brake_m_s"), ("max_speed_rad_s = 40", "give travel_rad")],
)
def test_reverse_braking_is_refused_where_it_means_nothing(tmp_path, after, message):
    with pytest.raises(BadInput, match=message):
        edited_rig(tmp_path, {after: f"{after}\nreverse_brake_rad_s = 10"})
