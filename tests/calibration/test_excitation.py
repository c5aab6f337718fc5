import numpy as np
import pytest

from benchmarks.harness.plants.cartpole import Truth
from benchmarks.harness.plants.rig import HardRig, user_folder
from benchmarks.harness.plants.scripted import scripted
from benchmarks.harness.plants.stepper import random_stepper_furuta
from benchmarks.harness.rigs import read_rows, rig_folder, two_motor_rig, virtual_port
from calibration.excitation import excite
from firmware_protocol.protocol.messages import Fault, Mode
from runtime import RigFault, load_rig
from runtime.cli import main
from runtime.control.session import Session
from runtime.motion.homing import home
from runtime.robot.envelope import SafetyEnvelope
from sim.virtual.options import Injection

RIGS = {
    "nominal": Truth(),
    "fierce and short": Truth(stall_n=40, cart_kg=0.2, free_m_s=2.3, travel_m=0.6, pole_m=0.25),
    "heavy and coasting": Truth(stall_n=14, cart_kg=0.7, friction=0.5, travel_m=0.6, l298n=True),
}


@pytest.mark.parametrize("truth", RIGS.values(), ids=RIGS)
def test_a_recording_is_rich_and_stays_off_the_stops(tmp_path, truth):
    hard, log = HardRig(tmp_path / "truth", truth), tmp_path / "log.csv"
    folder = user_folder(tmp_path / "rig", truth)
    status, lines = scripted(hard, "record", folder, "--out", log, "--uncalibrated")
    assert (status, lines[0]) == (0, {"ask": "confirm"})
    rows = [row for row in read_rows(log) if row["phase"] == "excite"]
    cart, pole, duty = (
        np.array([float(row[name]) for row in rows])
        for name in ("cart_m", "pole_rad", "drive_duty")
    )
    assert len(rows) == pytest.approx(20 * 50, abs=10)
    assert np.abs(cart).max() < truth.travel_m / 2
    assert np.ptp(cart) > truth.travel_m / 2
    assert np.ptp(pole) > 1
    assert min(duty) < -0.5 < 0.5 < max(duty)
    assert hard.plant.hardest_impact_m_s < 0.3
    assert hard.duties == [0]


def test_a_heavy_pole_is_not_whirled_until_a_stepper_with_no_sensor_slips(tmp_path):
    hard = HardRig(tmp_path / "truth", truth := random_stepper_furuta(615))
    toml, log = user_folder(tmp_path / "rig", truth) / "rig.toml", tmp_path / "log.csv"
    limits = "max_speed_rad_s = 9.9\nmax_acceleration_rad_s2 = 91\n"  # safe while the pole hangs
    toml.write_text(toml.read_text().replace("stepper = ", f"{limits}stepper = "))
    assert scripted(hard, "record", toml, "--out", log, "--uncalibrated")[0] == 0
    assert (
        np.ptp([float(row["pole_rad"]) for row in read_rows(log) if row["phase"] == "excite"]) > 2
    )
    assert (hard.plant.slipped_ms, hard.plant.hardest_impact_m_s) == (0, 0)


def test_an_uncalibrated_rig_is_not_driven(tmp_path):
    hard, folder = HardRig(tmp_path / "truth", Truth()), rig_folder(tmp_path / "rig")
    status, lines = scripted(hard, "record", folder, "--out", tmp_path / "log.csv")
    assert (status, hard.driven_ms) == (2, 0)
    assert "poise calibrate" in lines[-1]["error"]


@pytest.mark.parametrize(
    ("option", "fault"), [("shove@3", ""), ("freeze=pole@3", "frozen_encoder")]
)
def test_a_shove_is_ridden_out_and_a_fault_ends_it(tmp_path, option, fault):
    log = tmp_path / "log.csv"
    args = ["record", "cartpole", "--port", f"virtual:{option}", "--out", str(log), "--yes"]
    assert main([*args, "--seconds", "8"]) == bool(fault)
    last = read_rows(log)[-1]
    assert (last["fault"], last["episode"]) == (fault, "1" if fault else "2")


class HaltingRig(HardRig):
    """Once, in a fast swing, the pole or only its count stands still for a tenth of a second."""

    def __init__(self, folder, loose_cable):
        super().__init__(folder, Truth(), miswire=lambda c: [c[0], c[1] - self._lost_counts])
        self._loose_cable, self._lost_counts, self._left_ms = loose_cable, 0, None

    def move(self):
        plant, before = self.plant, self.plant.counts(None)[0, 1]
        if self._left_ms is None and self.board.mode == Mode.RUN and abs(plant.spin) > 4:
            self._left_ms = 100
        angle = plant.angle
        super().move()
        if self._left_ms:
            self._left_ms -= 1
            if self._loose_cable:
                self._lost_counts += int(plant.counts(None)[0, 1] - before)
            else:
                plant.angle, plant.spin = angle, 0.0


@pytest.mark.parametrize("loose_cable", [False, True])
def test_a_pole_that_halts_is_told_from_a_loose_cable(tmp_path, loose_cable):
    hard, log = HaltingRig(tmp_path / "truth", loose_cable), tmp_path / "log.csv"
    words = user_folder(tmp_path / "rig", Truth()), "--out", log, "--seconds", 9, "--uncalibrated"
    status, lines = scripted(hard, "record", *words)
    rows = read_rows(log)
    if loose_cable:
        tripped = [row["fault"] for row in rows].index("frozen_encoder")
        assert (status, lines[-1]["fault"]) == (1, "zero_drift")
        assert {float(row["drive_duty"]) for row in rows[tripped:]} == {0}
    else:
        assert (status, lines[-1]["resets"], rows[-1]["episode"]) == (0, ["frozen_encoder"], "2")


def test_an_encoder_that_dies_during_reverse_braking_ends_it():
    rig = load_rig("furuta")
    port, braking_ticks = virtual_port(rig, "seed=1,shove@3"), []

    def pull_the_cable():
        if robot.phase == "reset":
            braking_ticks.append(robot.tick)
        if len(braking_ticks) == 5:  # by which time the pole has been seen to move
            port.rig.inject(Injection("freeze", joint=1))

    with Session(rig, port).connected() as robot:
        home(robot, port)
        with robot.after_each_read(pull_the_cable), pytest.raises(RigFault) as raised:
            excite(robot, 8)
        assert (raised.value.name, robot.episode) == ("frozen_encoder", 1)
        assert port.rig.duties == [0]


@pytest.mark.parametrize("dead", [False, True], ids=["halted by its pole", "dead encoder"])
def test_an_arm_that_stalls_under_a_fast_pole_goes_on_only_if_it_then_moves(dead):
    rig = load_rig("furuta")
    port, stalled = virtual_port(rig, "seed=1"), []

    def stall():
        if robot.phase == "excite" and abs(robot.speed(1)) > 6 and not stalled:
            stalled.append(port.rig.board.trip(Fault.STALL))
            if dead:
                port.rig.inject(Injection("freeze", joint=0))

    with Session(rig, port).connected() as robot:
        home(robot, port)
        with robot.after_each_read(stall):
            if dead:
                with pytest.raises(RigFault, match="stall"):
                    excite(robot, 6)
            else:
                assert excite(robot, 6)[0] == "stall"


def test_a_still_arm_is_turned_round_only_while_its_pole_could_hold_it():
    rig = load_rig("furuta")
    port = virtual_port(rig)

    def is_ever_held(pole_rad):
        envelope, held = SafetyEnvelope(robot), False
        for _ in range(10):
            port.rig.plant.place(np.array([True]), np.array([[0.0, pole_rad]]), np.zeros((1, 2)))
            robot.read()
            envelope.update()
            held |= envelope.held_by_gravity(0, 1)
        return held

    with Session(rig, port).connected() as robot:
        home(robot, port)
        is_ever_held(np.pi)  # which brings it to rest
        assert not is_ever_held(np.pi)
        assert is_ever_held(2.0)


def test_every_motor_is_excited(tmp_path):
    two_motor_rig(tmp_path)
    log = tmp_path / "log.csv"
    assert main(["record", str(tmp_path), "--port", "virtual", "--out", str(log), "--yes"]) == 0
    rows = [row for row in read_rows(log) if row["phase"] == "excite"]
    duties = np.array([[float(row[f"{name}_duty"]) for row in rows] for name in ("spin", "swing")])
    assert duties.std(axis=1).min() > 0.1
    assert abs(np.corrcoef(duties)[0, 1]) < 0.4
