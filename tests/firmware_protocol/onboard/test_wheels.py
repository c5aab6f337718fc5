"""An embedded balancer: its goals of speed, its staged step, its budget, and how it starts."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.harness.firmware import programs
from benchmarks.harness.firmware.bench import Bench
from benchmarks.harness.firmware.native import NativeTwin
from benchmarks.harness.firmware.unattended import Unattended
from benchmarks.harness.plants.balancer import random_balancer
from benchmarks.harness.plants.desk import balancer_folder
from firmware_protocol.onboard import motion
from firmware_protocol.onboard.program import GOAL_LAPSE_MS, STAGED_DELAY_MS
from firmware_protocol.protocol.codec import Codec
from firmware_protocol.protocol.messages import Aim, Fault, Mode, Result, Status
from firmware_protocol.targets.avr.budget import STACK_BYTES
from firmware_protocol.targets.budget import Shape
from firmware_protocol.targets.build import build_image
from runtime import load_rig
from runtime.embedding.program import budget_of, goal_scale
from runtime.embedding.standalone import standalone_config
from runtime.rig.board_setup import wiring_of
from tests.firmware_protocol.reference.random_host import RandomHost

pytestmark = pytest.mark.usefixtures("avr_tools")

PITCH, WHEELS, WHEEL_RADIUS_M = 0, [2, 3], 0.0325


@pytest.fixture(scope="module")
def rig():
    return load_rig("balancer")


@pytest.fixture(scope="module")
def program(rig):
    program = programs.designed(rig)
    assert program.delay_ms >= STAGED_DELAY_MS
    assert all(goal.leash for goal in program.goals)
    return program


def standalone_of(rig):
    return standalone_config(rig.settings, rig.task(None), rig.task(None), autostart=True)


class _Benched:
    """A twin as a bench needs it."""

    def __init__(self, twin):
        self._twin, self._heard, self._said = twin, b"", b""

    def receive(self, data):
        self._heard += data

    def step(self, sample):
        self._said, self._heard = self._twin.exchange(sample, self._heard), b""

    def transmit(self):
        return self._said


def test_the_staged_c_gives_the_same_duties_and_faults_at_the_same_times(rig, program):
    probed = (*program.joints[:3], program.joints[3]._replace(coupled=1))
    program, wiring = replace(program, joints=probed), wiring_of(rig.settings)
    bench = Bench(_Benched(twin := NativeTwin(wiring, 7, program)), wiring)
    bench.configure([{}, {}, {}, {"still_counts": 0}], {"breakaway_duty": 1000}, program.period_ms)
    assert bench.arm(Mode.POLICY) == Result.OK
    bench.duties, bench.speeds[2] = [0, 0], 1
    for ms in range(1600):
        bench.counts[3] = int(twin._since_tick_ms == 4)  # too lively to stall, but still at ticks
        if ms % 100 == 0:
            bench.send(Aim(ms // 100 % 2, 200 * ms))
        bench.run(1)
    assert (bench.state.fault, bench.state.culprit) == (Fault.FROZEN_ENCODER, 3)

    host, duties = RandomHost(wiring, 7, seed=1, gentle=False, program=program), set()
    for _ in range(8000):
        host.hear(twin.exchange(*host.next_millisecond()))
        duties |= set(twin.outputs)
    twin.assert_c_agrees()
    assert len(duties) > 100


def test_goals_of_speed_give_the_same_integers_on_the_chip(program, tmp_path):
    rows = programs.questions(program, 500)
    expected = programs.reference_answers(program, rows)
    assert (programs.chip_answers(program, rows, tmp_path) == expected).all()
    assert len(set(expected[:, 1])) > 50


def test_on_steppers_it_keeps_to_its_budget_on_an_uno(tmp_path):
    """No balancer takes more RAM or time."""
    truth = next(t for t in map(random_balancer, range(99)) if t.steps_per_turn == 3200)
    rig = load_rig(balancer_folder(tmp_path / "rig", truth))
    budget, shape = budget_of(rig.settings), Shape.of(program := programs.designed(rig))
    image, stack_bytes, cycles = programs.at_full_speed(rig, program, standalone_of(rig), 700)
    assert (image.warnings, *budget.problems(shape)) == ("",)
    assert not any(budget.overflows(image.flash_bytes, image.ram_bytes))
    assert 0.8 * budget.step_cycles(shape) < cycles <= budget.step_cycles(shape)
    assert stack_bytes <= STACK_BYTES
    assert 0 <= budget.ram_bytes(shape) - STACK_BYTES - image.ram_bytes < 150
    assert "of the uno's time" in next(replace(budget, period_ms=8).problems(shape))


def test_it_starts_when_stood_up_follows_a_goal_until_that_lapses_and_restarts_after_a_fall(
    rig, program, monkeypatch
):
    monkeypatch.setattr(motion, "OPERATOR_TIMEOUT_S", 0.5)  # which it lies there for longer than
    image = build_image(wiring_of(rig.settings), program, standalone_of(rig))
    board = Unattended(rig, image.intel_hex)
    plant, hand = board.plant, board.operator

    def stand_up():
        hand.ask("hold_upright", joint="pitch")
        board.run_until(lambda: board.state.status == Status.ARMED, 3)
        assert abs(plant.positions[0, PITCH]) < 0.07
        hand.ask("release", joint="pitch")

    def speed_m_s(seconds):
        before = plant.positions[0, WHEELS].mean()
        board.run(seconds)
        return (plant.positions[0, WHEELS].mean() - before) * WHEEL_RADIUS_M / seconds

    plant.place(np.array([True]), np.array([[1.45, 0, 0, 0]]), np.zeros((1, 4)))
    assert board.stays_off(1.2)
    stand_up()
    scale = goal_scale(rig.task(None), "speed", rig.settings)
    board.write(Codec(4, 2, ()).encode(Aim(0, round(0.15 * scale))))
    board.run(GOAL_LAPSE_MS / 1000 - 1)
    assert speed_m_s(1) == pytest.approx(0.15, abs=0.04)
    board.run(2)
    assert speed_m_s(0.5) == pytest.approx(0, abs=0.04)
    assert board.faults == []

    hand.ask("lay_down", joint="pitch")
    board.run_until(lambda: board.faults, 1)
    assert board.faults == [Fault.FALLEN]
    assert board.stays_off(0.8)
    stand_up()
    board.run(1)
    assert (board.state.status, image.warnings) == (Status.ARMED, "")
    assert abs(plant.positions[0, PITCH]) < 0.15
