import numpy as np

from runtime import load_rig
from runtime.rig import with_ranges
from sim.envs.batch import RigBatchEnv
from sim.envs.step_size import coarse_step_ms
from sim.physics import randomisation


def test_a_rig_that_is_known_more_exactly_gets_a_shorter_step(cartpole):
    scales = dict.fromkeys([n for n in randomisation.UNIFORM if "scale" in n], (0.999, 1.001))
    others = {"dead_band_offset_duty": (0, 0), "delay_s": (0.01, 0.01), "other_bridge_share": 0.0}
    assert coarse_step_ms(cartpole, None) == cartpole.settings.board.period_ms
    assert coarse_step_ms(with_ranges(cartpole, **scales, **others), None) is None


def test_a_quick_rig_gets_less_than_a_tick():
    assert 2 < coarse_step_ms(load_rig("furuta"), None) < 20


def test_a_longer_delay_makes_up_for_most_of_a_long_step_s_lead(cartpole):
    rig, places = with_ranges(cartpole, pushes_per_s=0.0, lost_tick_share=(0.0, 0.0)), []
    for coarse_ms, is_delayed in ((None, True), (20, True), (20, False)):
        batch = RigBatchEnv(rig, None, 64, np.random.default_rng(0), coarse_ms=coarse_ms)
        batch._lead_ms *= is_delayed
        batch.reset(start=(np.array([0, np.pi]), np.zeros(2)))
        for _ in range(4):
            batch.step(np.full((64, 1), 0.5))
        places.append(batch.plant.positions[:, 0].mean())
    own, delayed, early = places
    assert abs(delayed - own) < (early - own) / 2
