"""What must hold before a policy goes onto a board. Each refusal says what would fit."""

from dataclasses import replace

from firmware_protocol.onboard.program import Program
from firmware_protocol.targets.budget import Shape
from firmware_protocol.targets.target import Image
from runtime.embedding.program import budget_of, goal_scale, program_of, replayed
from runtime.policy.compatibility import check_compatible, setpoints_for
from runtime.policy.file import Policy, metadata_of
from runtime.rig import Rig
from runtime.util import BadInput

LEAST_SUCCESS_RATE = 0.9


def program_for(policy: Policy, rig: Rig) -> Program:
    """Raises BadInput unless the policy has sound integers that suit the rig."""
    metadata = metadata_of(policy)
    check_compatible(metadata, rig)
    if not (stored := metadata.quantised):
        raise BadInput("The policy has no integers for a board; make them with `poise quantise`.")
    parts, task = (metadata.spec, stored.integers), metadata.spec.task
    if replayed(program_of(*parts, metadata.rig.settings), metadata.replay.counts) != stored.duties:
        raise BadInput("The policy's integers fail their self-check; copy or quantise it again.")
    program = program_of(*parts, rig.settings, stored.original)
    setpoints = setpoints_for(policy, rig)
    goals = []  # within the rig's own ranges, as no host may be there to see to it
    for name, terms, default in zip(task.goals, program.goals, setpoints.wanted(0), strict=True):
        scale = goal_scale(task, name, rig.settings)
        low, high, default = (round(place * scale) for place in (*setpoints.ranges[name], default))
        goals.append(terms._replace(low=low, high=high, default=default))
    return replace(program, goals=tuple(goals))


def check_evaluation(policy: Policy) -> None:
    stored = metadata_of(policy).quantised
    if stored and stored.success_rate < LEAST_SUCCESS_RATE:
        lost = stored.float_success_rate >= LEAST_SUCCESS_RATE
        remedy = "Quantise with another --seed" if lost else "Train it further first"
        remedy = "Identify the rig, and design it again" if stored.integers.law else remedy
        raise BadInput(
            f"In integers the policy succeeds on {stored.success_rate:.1%} of simulated rigs, and "
            f"a board needs {LEAST_SUCCESS_RATE:.0%}; in floating point, on "
            f"{stored.float_success_rate:.1%}.\n{remedy}."
        )


def check_budget(program: Program, rig: Rig) -> None:
    budget, shape = budget_of(rig.settings), Shape.of(program)
    if problems := list(budget.problems(shape)):
        raise BadInput(f"The policy does not fit: {'; '.join(problems)}.\n{what_would(shape, rig)}")


def what_would(shape: Shape, rig: Rig) -> str:
    if shape.law:
        return (
            "Lower the joints' max_speed keys or the rate, put encoders on pins that have "
            "interrupts, give steppers coarser microsteps, use a faster board, or use a host."
        )
    if hidden := budget_of(rig.settings).largest_hidden(shape):
        return (
            f"Hidden layers of {hidden[0]} and {hidden[1]} would; "
            f"`poise quantise POLICY --rig {rig.name}` makes them."
        )
    return (
        "No network would. Lower the joints' max_speed keys, the rate or the task's history, use "
        "coarser encoders on pins that have interrupts, or run the policy from a host."
    )


def check_image(image: Image, rig: Rig) -> None:
    for overflow in budget_of(rig.settings).overflows(image.flash_bytes, image.ram_bytes):
        raise BadInput(
            f"The firmware needs {overflow}.\n"
            "Give the task fewer `end` terms or a shorter history, or use a mega."
        )
