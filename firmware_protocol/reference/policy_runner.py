"""The Python board's embedded policy: the twin of sketch/core/policy_runner.c."""

from firmware_protocol.onboard.inference import IntegerPolicy
from firmware_protocol.onboard.program import STAGED_DELAY_MS, Program
from firmware_protocol.protocol.messages import Aim


class PolicyRunner:
    def __init__(self, program: Program | None) -> None:
        self._program, self.delay_ms = program, program.delay_ms if program else 0
        self.acting_ms = STAGED_DELAY_MS * (self.delay_ms >= STAGED_DELAY_MS)  # its last stage's
        self.dead: int | None = None
        self._wanted = [goal.default for goal in program.goals] if program else []

    def ready(self, period_ms: int, fingerprint: int | None = None) -> bool:
        program = self._program
        suits = program is not None and program.period_ms == period_ms
        return suits and fingerprint in (None, program and program.fingerprint)

    def aim(self, aim: Aim) -> None:
        if aim.goal < len(self._wanted):
            self._wanted[aim.goal] = aim.place

    def restart(self) -> None:
        if self._program:
            self._policy, self.dead = IntegerPolicy(self._program), None
            self.duties = [0] * len(self._program.motors)

    def step(self, counts: list[int]) -> None:
        """Sets `duties`, and `dead` to the joint whose encoder is dead, if one is."""
        self.duties = self._policy.step([counts], [self._wanted])[0].tolist()
        dead = self._policy.unanswered[0]
        self.dead = int(dead.argmax()) if dead.any() else None
