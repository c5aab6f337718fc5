"""The control loop's functions as CPython runs them, against the same compiled for a batch."""

import numpy as np
import pytest
from msgspec.structs import replace

from firmware_protocol.protocol.integers import FULL_DUTY
from runtime import load_rig
from runtime.rig.templates import template_names
from runtime.signals.actions import ActionDecoder, duty_of
from runtime.signals.observation import Observer
from runtime.signals.probe import LivenessProbe
from runtime.signals.spec import spec_of
from runtime.task.conditions import TERMINATIONS, EpisodeJudge
from runtime.task.state import TaskState, by_name
from sim.envs.host import BatchHost
from sim.envs.rewards import TaskRules

ONE_RIG = np.ones(1, bool)
TASKS = [(name, task) for name in template_names() for task in load_rig(name).settings.tasks]
LEVELS = {"duty_levels": (-0.5, -0.01, 0.0, 0.04, 0.4), "mirror": False}
VARIANTS = {
    "plain": {},
    "history": {"history": 3, "action_repeat": 2},
    "levels": LEVELS,
    "stepped": LEVELS | {"stepped": True},
}


def walk(rng, settings):
    """Counts, and the ticks since the last: two episodes with lost ticks, the second at rest."""
    scales = np.array([(j.travel or 6) * j.counts_per_unit for j in settings.joints.values()])
    for moving in (True, False):
        counts = rng.normal(0, 0.1, len(scales)) * scales
        for step in range(100 if moving else 50):
            counts += rng.normal(0, 0.03, len(scales)) * scales * (moving or step == 49)
            yield counts.astype(int).tolist(), int(rng.choice([1, 1, 2, 4])) if step else 0


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize(("template", "task_name"), TASKS)
def test_one_rig_gets_the_very_signals_and_verdicts_of_a_batch(template, task_name, variant):
    rig, rng = load_rig(template), np.random.default_rng(0)
    settings, task = rig.settings, replace(rig.task(task_name), **VARIANTS[variant])
    spec, motors = spec_of(settings, task), len(settings.motors)
    host, rules = BatchHost(spec, settings, 1, probed=True), TaskRules(rig, task, 1)
    observer, probe = Observer(spec, settings), LivenessProbe(settings)
    judge = EpisodeJudge(rig, task, task.goals)
    actions, wanted, time_s = [0.0] * motors, np.zeros(len(task.goals)), 0.0
    reach = np.array([goal.range[1] for goal in task.goals.values()])
    for counts, ticks in walk(rng, settings):
        row, time_s = np.array([counts]), time_s + ticks / settings.board.rate_hz
        wanted = wanted + reach * rng.normal(size=len(reach)) * rng.choice([0, 0.01, 0.5])
        if not ticks:
            decoder, dead = ActionDecoder(spec), [False]
            host.reset(ONE_RIG, row), rules.reset(), judge.reset()
        for tick in range(1, ticks + 1):
            dead = host.tick(ONE_RIG & (tick == ticks), row, row)
        host.wanted[0] = wanted
        observer.catch_up(counts, ticks, actions, wanted.tolist())
        probe.update(counts, ticks)
        assert np.float32(observer.observe()).tobytes() == host.observe().tobytes()
        assert observer.goals == host.goals[0].tolist()
        assert bool(probe.unanswered) == dead[0]

        given = rng.normal(size=motors) * rng.choice([0, 0.01, 1])
        if spec.choices:
            given = rng.integers(spec.choices, size=motors).astype(float)
        host.choose(given[None], ONE_RIG), decoder.choose(given.tolist())
        actions = probe.override(decoder.actions)
        duties = list(map(duty_of, spec.outputs, actions))
        assert duties == host.commands()[0].tolist()

        state = TaskState(
            np.array([time_s]),
            by_name(settings.joints, np.array([observer.positions])),
            by_name(settings.joints, np.array([observer.speeds])),
            by_name(task.goals, host.goals),
            by_name(settings.motors, np.array([duties]) / FULL_DUTY),
        )
        _, on_target, terminations = rules.judge(state, np.zeros((1, motors)))
        assert judge.termination(time_s, observer, duties) == TERMINATIONS[terminations[0]]
        assert judge.on_target(time_s, observer, duties) == on_target.all()


@pytest.mark.parametrize(
    ("variant", "wrong"),
    [
        *((variant, wrong) for variant in ("plain", "levels") for wrong in (np.nan, -np.inf)),
        *(("levels", wrong) for wrong in (-1.0, 0.5, 5.0)),
        ("stepped", 3.0),
    ],
)
def test_both_refuse_what_is_no_action_in_the_same_words(cartpole, variant, wrong):
    spec = spec_of(cartpole.settings, replace(cartpole.task(None), **VARIANTS[variant]))
    with pytest.raises(ValueError, match="an action is not") as of_batch:
        BatchHost(spec, cartpole.settings, 1, probed=True).choose(np.array([[wrong]]), ONE_RIG)
    with pytest.raises(ValueError, match=str(of_batch.value)):
        ActionDecoder(spec).choose([wrong])


def test_too_many_actions_never_reach_compiled_code(cartpole):
    host = BatchHost(spec_of(cartpole.settings, cartpole.task(None)), cartpole.settings, 1, True)
    with pytest.raises(ValueError, match="one number for each motor"):
        host.choose(np.zeros((1, 7)), ONE_RIG)
