"""A designed controller in the board's integers."""

import numpy as np
import pytest

from benchmarks.harness.firmware import programs
from firmware_protocol.onboard.law import check_law
from firmware_protocol.targets.avr.budget import STACK_BYTES
from firmware_protocol.targets.budget import Shape
from runtime import Policy, load_rig
from runtime.embedding.program import budget_of, program_of
from runtime.embedding.standalone import standalone_config
from runtime.policy.file import metadata_of
from runtime.signals.spec import spec_of
from trainer.designing import pid
from trainer.designing.integers import integers_of
from trainer.designing.plant import DesignPlant
from trainer.designing.tuning import tuning_for
from trainer.designing.wishes import Wishes
from trainer.evaluation.scores import Scores
from trainer.evaluation.stillness import stillness_of
from trainer.quantising.closed_loop import IntegerEvaluator, on_board


@pytest.fixture(scope="module")
def metadata(designed_policy):
    return metadata_of(Policy(designed_policy))


@pytest.fixture(scope="module")
def program(metadata):
    return program_of(metadata.spec, metadata.designed, metadata.rig.settings)


def servo_program():
    rig = load_rig("servo")
    tuning = tuning_for(plant := DesignPlant(rig, "track"))
    integers = integers_of(plant, pid.design(plant, Wishes(), tuning), tuning, None)
    return program_of(spec_of(rig.settings, plant.task), integers, rig.settings)


@pytest.mark.usefixtures("avr_tools")
@pytest.mark.parametrize("has_goal", [False, True])
def test_the_c_gives_the_same_integers(program, has_goal, tmp_path):
    program = servo_program() if has_goal else program
    rows = programs.questions(program, 700)
    if not has_goal:  # half of them from hanging, so that it swings
        rows[350:, 2] += np.where(np.abs(rows[350:, 2].astype(int)) < 2**20, 600, 0).astype("<i4")
    expected = programs.reference_answers(program, rows)
    assert (programs.native_answers(program, rows, tmp_path) == expected).all()
    assert (programs.chip_answers(program, rows, tmp_path) == expected).all()
    assert len(set(expected[:, 1])) > 150


def test_it_swings_up_and_stands_still(metadata, program):
    rig = on_board(metadata.rig, program.delay_ms)
    evaluator = IntegerEvaluator.of(program, metadata.spec, rig, metadata.task)
    assert Scores(evaluator.shortened().play(48, [0])).success_rate > 0.9
    assert stillness_of(evaluator).spread["cart"] < 0.008


@pytest.mark.usefixtures("avr_tools")
def test_it_keeps_to_its_budget_on_an_uno(metadata, program):
    rig, task = metadata.rig, metadata.spec.task
    standalone = standalone_config(rig.settings, task, task, autostart=False)
    image, stack_bytes, cycles = programs.at_full_speed(rig, program, standalone, duration_ms=1000)
    budget, shape = budget_of(rig.settings), Shape.of(program)
    assert image.warnings == ""
    assert cycles <= budget.step_cycles(shape) <= 32_000
    assert stack_bytes <= STACK_BYTES
    assert image.ram_bytes + STACK_BYTES <= budget.ram_bytes(shape)
    assert not any(budget.overflows(image.flash_bytes, image.ram_bytes))


def test_a_law_that_could_overflow_or_read_past_its_tables_is_refused(program):
    law, swing, row = program.law, program.law.swing, program.law.wanted[0]
    check_law(law, 4, 1)
    for changes, message in [
        ({"wanted": (row._replace(weights=(32767,) * len(row.weights)),)}, "overflow"),
        ({"wanted": (row._replace(shift=40),)}, "overflow"),
        ({"limits": law.limits[1:]}, "do not fit"),
        (
            {
                "swing": swing._replace(
                    entries=(swing.entries[0]._replace(term=99), *swing.entries[1:])
                )
            },
            "do not fit",
        ),
        ({"swing": swing._replace(table=(*swing.table, (0,)))}, "do not fit"),
        ({"swing": swing._replace(stride=-1)}, "overflow"),
    ]:
        with pytest.raises(ValueError, match=message):
            check_law(law._replace(**changes), 4, 1)
