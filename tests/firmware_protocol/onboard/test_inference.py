"""The chip's integers, and the exported C's, equal the NumPy reference's."""

import numpy as np
import pytest

from benchmarks.harness.firmware import programs
from benchmarks.harness.rigs import edited_rig
from firmware_protocol.onboard.program import MAX_ACTIVATION, check_network
from firmware_protocol.targets.avr.budget import SPARE_RAM_BYTES, STACK_BYTES
from firmware_protocol.targets.budget import Shape
from runtime import Policy
from runtime.embedding.checks import program_for
from runtime.embedding.program import budget_of
from runtime.embedding.standalone import standalone_config
from sim.envs.batch import RigBatchEnv
from trainer.quantising.closed_loop import IntegerEvaluator, on_board

pytestmark = pytest.mark.usefixtures("avr_tools")


@pytest.fixture(params=programs.KINDS)
def rig(request, tmp_path):
    template, edits = programs.KINDS[request.param]
    return edited_rig(tmp_path / "rig", edits, template=template)


def test_a_trained_policy_on_ten_thousand_inputs(cartpole, quantised_policy, tmp_path):
    program = program_for(Policy(quantised_policy), cartpole)
    rows = programs.questions(program, 10_000)
    expected = programs.reference_answers(program, rows)
    assert (programs.chip_answers(program, rows, tmp_path) == expected).all()
    assert len(set(expected[:, 1])) > 1000
    assert expected[:, 0].any()


def test_every_kind_of_program(rig, tmp_path):
    program, _ = programs.untrained(rig)
    rows = programs.questions(program, 3000)
    expected = programs.reference_answers(program, rows)
    assert (programs.native_answers(program, rows, tmp_path) == expected).all()
    assert (programs.chip_answers(program, rows[:1000], tmp_path) == expected[:1000]).all()
    assert len(set(expected[:, 1])) > (2 if program.levels else 300)


def test_the_integers_act_as_the_floats_do(rig):
    """From the same counts and goals: features, network, choice and action map."""
    (program, actor), rig = programs.untrained(rig), on_board(rig, 0)
    (batch := RigBatchEnv(rig, None, 64, np.random.default_rng(1))).reset()
    evaluator = IntegerEvaluator.of(program, batch.spec, rig, None)
    act, gaps, live = evaluator.actor(batch), [], np.ones(64, bool)
    for tick in range(9):
        if tick % program.repeat == 0:
            batch.host.choose(actor(batch.observe()).astype(float), live)
        gaps.append(np.abs(act(None) - batch.host.actions))
        batch.tick(live)
    assert np.quantile(gaps, 0.9) < 0.01


def test_the_largest_program_keeps_to_its_budget_at_full_speed(rig):
    (program, _), task = programs.untrained(rig), rig.task(None)
    standalone = (
        None if task.grasp else standalone_config(rig.settings, task, task, autostart=False)
    )
    image, stack_bytes, cycles = programs.at_full_speed(rig, program, standalone, duration_ms=1000)
    budget, shape = budget_of(rig.settings), Shape.of(program)
    assert image.warnings == ""
    assert 0.8 * budget.step_cycles(shape) < cycles <= budget.step_cycles(shape) <= 32_000
    assert stack_bytes <= STACK_BYTES
    assert image.ram_bytes + STACK_BYTES <= budget.ram_bytes(shape) <= 2048 - SPARE_RAM_BYTES


@pytest.mark.parametrize(
    ("weights", "bias"), [([32768], 0), ([32767] * 9, 0), ([1], 2**31 - MAX_ACTIVATION)]
)
def test_a_network_that_could_overflow_is_refused(weights, bias):
    with pytest.raises(ValueError, match="overflow"):
        check_network(len(weights), [[weights]], [[bias]])
