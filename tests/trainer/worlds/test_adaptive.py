import csv

import numpy as np
import pytest

from runtime import Policy
from runtime.policy.file import card_of
from sim.draws import Draws
from tests.rigs import edited_rig
from trainer import train
from trainer.worlds import adaptive
from trainer.worlds.adaptive import Adaptive


def adapt(settings, copes, episodes=400):
    """Plays episodes whose success is a function of the draws alone."""
    rng, draws, everyone = np.random.default_rng(0), Draws(settings, 64, 2, 1), np.ones(64, bool)
    widener = Adaptive(settings, draws, rng, {})
    for _ in range(episodes):
        draws.redraw(rng, everyone)
        widener.turn_over(everyone, copes(draws))
    return widener


def test_each_end_widens_as_far_as_success_holds(cartpole):
    widener = adapt(cartpole.settings, lambda draws: draws.motor_strength_scale[:, 0] > 0.5)
    assert widener.ranges.motor_strength_scale[0] == pytest.approx(0.5, abs=0.04)
    assert widener.ranges.motor_strength_scale[1] > 2.5
    assert widener.ranges.mass_scale[1] > 3
    assert widener.ranges.sticky_action_share == (0, 0)  # what is not varied stays so
    assert widener.ranges.delay_s == (0.001, 0.059)  # within the command watchdog
    assert widener.width > 3


def test_it_settles_once_nothing_widens(cartpole):
    assert not adapt(cartpole.settings, lambda draws: draws.delay_s > 0, episodes=50).settled
    assert adapt(cartpole.settings, lambda draws: draws.delay_s > 0, episodes=500).settled


def test_without_success_it_stays_at_the_written_ranges(cartpole):
    widener = adapt(cartpole.settings, lambda draws: draws.delay_s < 0, episodes=100)
    assert (widener.ranges, widener.width, widener.settled) == (
        cartpole.settings.randomise,
        1,
        False,
    )


def test_the_ranges_reach_the_policy_file_and_survive_a_resume(tmp_path, monkeypatch):
    monkeypatch.setattr(adaptive, "PROBES", 3)
    easy = {"episode_s = 10": "episode_s = 0.6", "within_deg = 5": "within_deg = 170"}
    easy |= {
        "end = {": "# end = {",
        "max_speed_rad_s = 12": "max_speed_rad_s = 40",
        "= 3.5": "= 30",
    }
    rig, out = edited_rig(tmp_path / "rig", easy, template="servo"), tmp_path / "run"
    first = train(rig, out, steps=16_000, adaptive=True, progress=False)
    later = train(rig, out, steps=32_000, resume=True, progress=False)
    assert 1.25 < first.ranges["mass_scale"][1] < later.ranges["mass_scale"][1]
    card = card_of(Policy(out))
    assert (card.widened.mass_scale, card.rig.settings) == (
        later.ranges["mass_scale"],
        rig.settings,
    )
    assert card.longest_delay_s > 0.025
    rows = csv.DictReader((out / "progress.csv").read_text().splitlines())
    widths = [float(row["range_width"]) for row in rows]
    assert widths == sorted(widths)
