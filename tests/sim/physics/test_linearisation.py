import control
import numpy as np
import pytest

import sim
from benchmarks.harness.rigs import edited_rig
from runtime import BadInput, load_rig
from runtime.rig import with_ranges
from sim.physics.linearisation import held


def test_a_cart_pole_has_the_textbook_matrices(cartpole):
    cart_kg, pole_kg, half_m, gravity = 0.35 + 0.15, 0.08, 0.2, 9.81
    inertia = pole_kg * (half_m**2 + (2 * half_m) ** 2 / 12 + 0.005**2 / 4)
    inverse = np.linalg.inv([[cart_kg + pole_kg, pole_kg * half_m], [pole_kg * half_m, inertia]])
    forces = [[0, 0, -1 - 20 / 1.5, 0], [0, pole_kg * gravity * half_m, 0, -2e-5]]
    linear = sim.linearise(cartpole)
    assert linear.states == {"cart": "m", "pole": "rad", "cart.speed": "m/s", "pole.speed": "rad/s"}
    assert linear.a == pytest.approx(np.vstack([np.eye(2, 4, 2), inverse @ forces]), abs=1e-4)
    assert linear.b[2:, 0] == pytest.approx(inverse[:, 0] * 20 / 0.97, rel=1e-6)
    system = control.ss(linear.a, linear.b, linear.c, linear.d)
    assert np.sort(system.poles().real)[::-1] == pytest.approx(linear.poles.real, abs=1e-5)
    assert linear.friction_duty == pytest.approx([0.6 / 20 * 0.97])


def test_any_equilibrium_can_be_asked_for(cartpole):
    hanging = sim.linearise(cartpole, at={"pole": 3})
    assert hanging.equilibrium_state == pytest.approx([0, np.pi, 0, 0], abs=1e-5)
    assert hanging.poles.real.max() <= 0
    level = sim.linearise("servo", at={"arm": np.pi / 2})
    weight_n_m = 9.81 * (0.04 * 0.075 + (0.01 + 0.06) * 0.15)  # with half of the payload
    assert level.equilibrium_input == pytest.approx([weight_n_m * 0.97], rel=1e-3)


def test_a_wheel_has_no_angle_and_a_stepper_imposes_its_acceleration():
    wheel = sim.linearise("reaction_wheel")
    assert list(wheel.states) == ["pole", "wheel.speed", "pole.speed"]
    assert list(wheel.outputs) == ["wheel.speed", "pole"]
    stepper = sim.linearise("stepper_cartpole")
    most = load_rig("stepper_cartpole").settings.motors["drive"].max_acceleration
    assert [*stepper.a[2], stepper.b[2, 0]] == pytest.approx([0, 0, 0, 0, most], abs=1e-4)


@pytest.mark.parametrize("delay_ms", [0, 7, 20, 33])
def test_the_discrete_model_answers_as_late_as_the_delay_says(cartpole, delay_ms):
    linear = sim.linearise(with_ranges(cartpole, delay_s=(delay_ms / 1000,) * 2))
    (a, b, _, _), (fine_a, fine_b) = linear.discrete(), held(linear.a, linear.b, 0.001)
    inputs, state, exact = np.random.default_rng(0).normal(size=8), np.zeros(len(a)), np.zeros(4)
    for each in inputs:
        state = a @ state + b[:, 0] * each
    for duty in np.r_[np.zeros(delay_ms), inputs.repeat(20)][:160]:
        exact = fine_a @ exact + fine_b[:, 0] * duty
    assert state[:4] == pytest.approx(exact)
    assert len(linear.discrete_states()) == len(a)


def test_what_cannot_be_linearised_is_named(tmp_path, cartpole):
    with pytest.raises(BadInput, match="did you mean 'pole'"):
        sim.linearise(cartpole, at={"pol": 1})
    with pytest.raises(BadInput, match="finite"):
        sim.linearise(cartpole, at={"pole": np.nan})
    ball = '<body><freejoint/><geom size="0.01"/></body></worldbody>'
    with pytest.raises(BadInput, match="free or ball joint"):
        sim.linearise(edited_rig(tmp_path, xml={"</worldbody>": ball}))
