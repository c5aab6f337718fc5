from firmware_protocol.onboard.program import MAX_PROBE_ACTION
from runtime import load_rig
from runtime.signals.probe import LivenessProbe

IDLE = [0.0]


def after(rig, ticks, counts_at):
    probe = LivenessProbe(rig.settings)
    probe.update(counts_at(0), 0)
    for tick in range(1, ticks + 1):
        probe.update(counts_at(tick), 1)
    return probe


def test_a_pole_that_moves_by_one_count_is_left_alone(cartpole):
    probe = after(cartpole, 500, lambda tick: [0, tick // 40 % 2])
    assert probe.override(IDLE) == IDLE
    assert not probe.unanswered


def test_a_still_pole_is_pushed_ever_harder_towards_the_centre(cartpole):
    pushes = [after(cartpole, n, lambda _: [100, 7]).override(IDLE)[0] for n in (50, 52, 60)]
    assert pushes == [0, -0.12, -MAX_PROBE_ACTION]
    assert after(cartpole, 60, lambda _: [-100, 7]).override(IDLE) == [MAX_PROBE_ACTION]


def test_only_a_coupled_joint_that_ignores_the_push_is_called_dead(cartpole):
    assert not after(cartpole, 69, lambda _: [0, 7]).unanswered
    assert after(cartpole, 70, lambda _: [0, 7]).unanswered == [1]


def test_a_pole_on_a_motor_is_prodded_too():
    probe, counts = LivenessProbe(load_rig("pendulum").settings), [0]
    probe.update(counts, 60)
    assert probe.override(IDLE) != IDLE
    probe.update(counts, 10)
    assert probe.unanswered == [0]
