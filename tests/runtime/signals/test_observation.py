import numpy as np
import pytest
from msgspec.structs import replace

from runtime import load_rig
from runtime.signals.actions import ActionDecoder, duty_of
from runtime.signals.observation import Observer
from runtime.signals.ramp import GOAL_RAMP_S, advance, ramps_of
from runtime.signals.spec import Output, spec_of


def test_features_by_hand_across_a_lost_tick(cartpole):
    observer = Observer(spec_of(cartpole.settings, cartpole.task(None)), cartpole.settings)
    observer.update([0, 600], 0, [0.0])
    assert observer.observe() == pytest.approx([0, 0, 0, -1, 0, 0, 0], abs=1e-6)
    observer.update([200, 600], 1, [0.25])
    observer.update([1000, 900], 2, [7.0])
    expected = [0.05, 0.04 / 0.04, -1, 0, np.pi / 2 / 0.04, 1.0, 0.25]
    assert observer.observe() == pytest.approx(expected, abs=1e-5)


def test_dead_band_is_compensated_once_and_zero_stays_zero():
    output, actions = Output("drive", 0.8, (0.1, 0.2)), [-9.0, -1.0, -0.5, 0.0, 0.01, 0.5, 1.0, 9.0]
    duties = [duty_of(output, action) for action in actions]
    assert duties == [-800, -800, -450, 0, 106, 500, 800, 800]


@pytest.mark.parametrize("action", [np.nan, np.inf, -np.inf])
def test_a_non_finite_action_never_becomes_a_duty(action):
    with pytest.raises(ValueError, match="finite"):
        ActionDecoder(servo_with()[1]).choose([action])


def servo_with(**settings):
    rig = load_rig("servo")
    return rig.settings, spec_of(rig.settings, replace(rig.task(None), **settings))


def test_history_looks_back_by_whole_turns():
    settings, spec = servo_with(history=2, action_repeat=2)
    observer, per_rad = Observer(spec, settings), settings.joints["arm"].counts_per_unit
    observer.update([0], 0, [0.0])
    for tick in range(1, 7):
        observer.update([tick**2], 1, [tick / 10])
    seen = {
        (f.kind, f.ticks_ago): x for f, x in zip(spec.features, observer.observe(), strict=True)
    }
    assert [seen["position", ago] * per_rad for ago in (0, 2)] == pytest.approx([36, 16])
    assert seen["speed", 2] * per_rad == pytest.approx(7 * 50)
    assert [seen["action", ago] for ago in (1, 3, 5)] == pytest.approx([0.6, 0.4, 0.2])


def test_a_chosen_level_is_that_very_duty():
    levels = (-1.0, -0.01, 0.0, 0.04, 0.333, 1.0)
    spec = servo_with(duty_levels=levels, mirror=False)[1]
    decoder = ActionDecoder(spec)
    for choice, level in enumerate(levels):
        decoder.choose([choice])
        assert duty_of(*spec.outputs, *decoder.actions) == 1000 * level
    for wrong in (-1, 6, 0.5, np.nan):
        with pytest.raises(ValueError, match="an action is not"):
            decoder.choose([wrong])


def test_stepping_starts_at_zero_and_stops_at_the_ends():
    spec = servo_with(duty_levels=(-0.5, 0.0, 0.5), stepped=True)[1]
    decoder, duties = ActionDecoder(spec), []
    for step in (1, 2, 2, 0, 0, 0, 1):
        decoder.choose([float(step)])
        duties.append(duty_of(*spec.outputs, *decoder.actions))
    assert duties == [0, 500, 500, 0, -500, -500, -500]


def follow(wanted):
    settings, spec = servo_with()
    (ramp,), places = ramps_of(spec.task, settings), []
    for ramp.wanted in wanted:
        places.append(ramp.position)
        advance(ramp)
    return np.array(places)


def test_a_goal_keeps_to_its_limits_however_it_is_thrown_about():
    places = follow(np.random.default_rng(0).choice([-1.3, 1.3, 0.2], 30).repeat(110))
    assert np.abs(places).max() == pytest.approx(1.3, abs=0.001)
    assert np.abs(np.diff(places)).max() * 50 == pytest.approx(1.5)
    assert np.abs(np.diff(places, 2)).max() * 50**2 == pytest.approx(1.5 / GOAL_RAMP_S)


def test_a_goal_that_moves_within_them_is_followed_without_lag():
    wanted = np.sin(np.arange(400) / 50)
    assert follow(wanted)[50:] == pytest.approx(wanted[50:], abs=0.002)
