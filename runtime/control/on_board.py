"""The host's part while the board runs the policy: it passes on the goals, and looks on."""

from collections.abc import Sequence

from runtime.control.machine import Machine
from runtime.embedding.program import fingerprint_of, goal_scale
from runtime.errors import BadInput
from runtime.policy.file import Policy, card_of, original_of
from runtime.policy.single import SingleObserver


def refuse_other_policy(machine: Machine, policy: Policy) -> None:
    if not machine.has_policy(fingerprint_of(original_of(policy), machine.settings)):
        raise BadInput(
            "The board does not hold this policy for this calibration, or it failed its self-check."
            "\nFlash it with `poise embed`, or leave out --on-board."
        )


class Onlooker:
    """One episode. Its `observer` follows the joints and goals, for the task's judge."""

    def __init__(self, machine: Machine, policy: Policy) -> None:
        interface, settings = card_of(policy).interface, machine.settings
        self._machine, self.observer = machine, SingleObserver(interface, settings)
        self._scales = [goal_scale(interface.task, name, settings) for name in interface.task.goals]
        self._tick: int | None = None

    def aim(self, goals: Sequence[float]) -> None:
        for index, (goal, scale) in enumerate(zip(goals, self._scales, strict=True)):
            self._machine.aim(index, round(goal * scale))

    def __call__(self, tick: int, counts: Sequence[int], goals: Sequence[float]) -> list[int]:
        """Gives the duties that the board has in force."""
        duties = list(self._machine.tick.state.duties)
        ticks, self._tick = 0 if self._tick is None else tick - self._tick, tick
        self.observer.catch_up(counts, ticks, [0.0] * len(duties), goals)
        self.aim(goals)
        return duties
