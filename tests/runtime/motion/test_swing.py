import math

from hypothesis import given, settings
from hypothesis import strategies as st

from runtime import load_rig
from runtime.motion.swing import LinkCentre, SwingCentre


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
