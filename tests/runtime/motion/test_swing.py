import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runtime import load_rig
from runtime.motion.swing import LinkCentre, SwingCentre, centre_under_way

COUNT_RAD = math.tau / 1200


def centre_of(count_at, seconds=30, finder=SwingCentre):
    swing = finder(1200 / math.tau, round(count_at(0)), 0.0)
    for tick in range(1, 50 * seconds):
        if (centre := swing.update(round(count_at(tick / 50)), tick / 50)) is not None:
            return centre
    return None


@settings(derandomize=True, deadline=None, database=None)
@given(st.floats(0, 500), st.floats(0, 7), st.floats(3, 10), st.floats(0, 0.3))
def test_the_centre_is_found_at_any_size_phase_and_decay(size, phase, pace, decay):
    found = centre_of(lambda t: 77 + size * math.exp(-decay * t) * math.sin(pace * t + phase))
    assert abs(found - 77) <= 1.5


def test_a_spinning_joint_has_no_centre():
    assert centre_of(lambda t: 2000 * t + 300 * math.sin(6 * t)) is None


def test_a_shake_is_not_taken_for_a_swing():
    """A stepper that has just been switched on rings, and shakes its pole wherever that is."""
    found = centre_of(lambda t: 77 + 30 * math.cos(3 * t) + (t < 0.2) * 9 * (-1) ** round(50 * t))
    assert abs(found - 77) <= 1.5


@settings(derandomize=True, deadline=None, database=None, max_examples=40)
@given(st.floats(0, 180), st.floats(0, 100), st.floats(0, 7), st.floats(3.8, 7), st.floats(1.5, 4))
def test_a_links_centre_is_found_while_it_swings_in_two_modes(slow, fast, phase, pace, ratio):
    def count_at(t):
        return 77 + slow * math.sin(pace * t + phase) + fast * math.cos(ratio * pace * t)

    assert abs(centre_of(count_at, 15, LinkCentre) - 77) <= 0.75


def test_a_link_that_spins_has_no_centre():
    assert centre_of(lambda t: 2000 * t + 300 * math.sin(6 * t), finder=LinkCentre) is None


def test_only_several_free_joints_are_links():
    found = {name: load_rig(name).settings.links for name in ("furuta", "double_pendulum")}
    assert found == {"furuta": [], "double_pendulum": [1, 2]}


def on_a_cart(pace_rad_s, start_rad=0.1, torque=lambda time_s: 0.0):
    """A cart that sets off, turns round and stops, and its pole, which hangs at 0.4 rad."""
    place = speed = spin = 0.0
    angle, samples = start_rad, []
    for ms in range(5000):
        push = 20 * ((-0.25 if ms < 1300 else 0.25 if ms < 4400 else 0.0) - speed)
        pull = math.sin(angle) + push / 9.81 * math.cos(angle)
        spin += (torque(ms / 1000) - pace_rad_s**2 * pull - 0.1 * spin) / 1000
        speed += push / 1000
        place, angle = place + speed / 1000, angle + spin / 1000
        samples.append((round(20_000 * place), round((angle + 0.4) / COUNT_RAD) * COUNT_RAD))
    return *np.transpose(samples[::20]), 50


@pytest.mark.parametrize("start_rad", [0.0, 0.1, 1.2])
@pytest.mark.parametrize("pace_rad_s", [4, 6, 9])
def test_the_centre_is_found_on_a_moving_cart_to_a_fraction_of_a_count(pace_rad_s, start_rad):
    found_rad = centre_under_way(*on_a_cart(pace_rad_s, start_rad))
    assert found_rad == pytest.approx(0.4, abs=COUNT_RAD / 5)


def test_a_pole_that_is_pressed_aside_on_the_way_gives_no_centre():
    assert centre_under_way(*on_a_cart(6, torque=lambda time_s: 1.0 * (time_s > 3))) is None


def test_a_pole_that_is_stuck_or_spins_on_the_way_gives_no_centre():
    cart, pole_rad, rate_hz = on_a_cart(6)
    flicker_rad = COUNT_RAD * np.random.default_rng(0).integers(2, size=len(cart))
    for path_rad in (0 * cart, flicker_rad, pole_rad + np.linspace(0, 50, len(cart))):
        assert centre_under_way(cart, path_rad, rate_hz) is None
