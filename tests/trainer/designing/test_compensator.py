import importlib

import control
import numpy as np
import pytest

from runtime import load_rig
from trainer.designing import CONTROLLER_NAMES, lqg, lqr
from trainer.designing.compensator import closed_loop, closed_loop_poles, loop_margins
from trainer.designing.plant import DesignPlant
from trainer.designing.tuning import tuning_for
from trainer.designing.wishes import Wishes


@pytest.fixture(scope="module")
def plant(cartpole):
    return DesignPlant(cartpole, "balance")


@pytest.mark.parametrize("template", ["furuta", "reaction_wheel", "pendulum", "stepper_cartpole"])
@pytest.mark.parametrize("name", CONTROLLER_NAMES)
def test_the_defaults_stabilise_each_template_with_room_to_spare(template, name):
    plant = DesignPlant(load_rig(template), "swingup")
    compensator = importlib.import_module(f"trainer.designing.{name}").design(
        plant, Wishes(), tuning_for(plant)
    )
    for change in ((1, 0), (0.75, 0), (1.3, 0), (1, 0.008)):
        assert np.abs(np.linalg.eigvals(closed_loop(plant, compensator, *change))).max() < 1


def test_the_gain_for_given_weights_is_python_control_s(plant):
    found = lqr.design(plant, Wishes(q=[20, 50, 1, 0], r=[2]), tuning_for(plant))
    expected, _, _ = control.dlqr(*plant.discrete[:2], np.diag([20, 50, 1, 0, 0]), 2)
    assert found.k == pytest.approx(expected)
    assert list(found.gains) == ["cart", "pole", "cart.speed", "pole.speed", "drive[k-1]"]


def test_poles_go_where_they_are_asked_to_even_if_one_repeats(plant):
    wanted = [-4, -4, -3 + 2j, -3 - 2j]
    found = closed_loop_poles(plant, lqg.design(plant, Wishes(poles=wanted), tuning_for(plant)))
    assert all(np.abs(found - pole).min() < 0.01 for pole in wanted)


def test_the_margins_are_python_control_s():
    """For a PID on one joint, whose loop can be written down as transfer functions."""
    plant, (kp, ki, kd) = DesignPlant(load_rig("servo"), "track"), (3.0, 10.0, 0.1)
    pid = importlib.import_module("trainer.designing.pid")
    found = loop_margins(plant, pid.design(plant, Wishes(gains=[kp, ki, kd]), tuning_for(plant)))
    z = control.tf([1, 0], [1], period_s := plant.linear.period_s)
    controller = kp + ki * period_s * z / (z - 1) + kd * (z - 1) / z / period_s
    rates = np.geomspace(1, 150, 2000)
    answers = (controller * control.tf(control.ss(*plant.discrete, period_s)))(
        np.exp(1j * rates * period_s)
    )
    gain, phase_deg, _, crossover = control.margin(control.frd(answers, rates))
    assert found.gain_up_db == pytest.approx(20 * np.log10(gain), abs=0.1)
    assert found.phase_deg == pytest.approx(phase_deg, abs=0.3)
    assert found.delay_s == pytest.approx(np.radians(phase_deg) / crossover, rel=0.05)


def test_the_filter_leaves_no_offset_from_a_wrong_zero_or_a_steady_force(plant):
    f, g, h, k, *_ = lqg.design(plant, Wishes(), tuning_for(plant))
    (a, b, _, _), memory, duty = plant.discrete, np.zeros(len(f)), np.zeros(1)
    state, zero_rad, force_duty = np.zeros(len(a)), 0.01, 0.05
    for _ in range(6000):
        memory = f @ memory + g @ np.add(state[:4], [0, zero_rad, 0, 0]) + h @ duty
        duty = -k @ memory
        state = a @ state + b @ (duty + force_duty)
    assert state[:4] == pytest.approx(np.zeros(4), abs=1e-5)
    assert memory[-2:] == pytest.approx([force_duty, zero_rad], abs=1e-4)
