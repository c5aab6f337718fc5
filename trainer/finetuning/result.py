"""Where a fine-tuning stands, as its folder shows."""

from dataclasses import dataclass
from pathlib import Path

from runtime.ui.html import Shown
from trainer.finetuning.folder import FinetuneFolder
from trainer.finetuning.scoring import success_rate

# No fit may loosen the stall guard, and only a little more duty is tried with nobody there.
STALL_ADVICE = (
    "If nothing is jammed or unplugged, the motor now needs more duty to start than it did; "
    "measure that with `poise calibrate RIG --only direction`."
)


@dataclass
class FinetuneResult(Shown):
    passed: bool = False  # the best policy succeeds on the rig; with no port, there is a candidate
    improved: bool = False  # the best policy is not the starting one
    error: str | None = None
    fault: str | None = None
    rig_seconds: float = 0.0  # of motion, over every call with this folder
    episodes: int = 0  # in which the best policy was tried
    success_rate: float | None = None  # in those
    starting_success_rate: float | None = None
    policy: Path | None = None  # the best
    candidate: Path | None = None  # one that is yet to win on the rig
    to_try: Path | None = None  # of the two, the one of which the verdict needs another episode

    def summary(self) -> str:
        lines = []
        if self.policy and self.success_rate is not None:
            which = "a new one" if self.improved else "still the starting one"
            lines += [
                f"The best policy, {self.policy}, is {which}. On the rig it succeeded in "
                f"{round(self.success_rate * self.episodes)} of {self.episodes} episodes."
            ]
        if self.error:
            lines += [STALL_ADVICE] if self.fault == "stall" else []
            lines += ["Nothing that finished is lost. Run the same command again to go on."]
        elif self.candidate:
            lines += [
                f"{self.candidate} is a candidate that has not won on the rig yet. Go on with a "
                "port, and more --minutes if they are used up; or bring a --recording of "
                f"{self.to_try} from `poise run --log`."
            ]
        elif not self.passed:
            lines += ["To go on, run the same command with more --minutes."]
        return "\n".join(lines)


def result_of(
    folder: FinetuneFolder, is_offline: bool, error: str | None, fault: str | None
) -> FinetuneResult:
    journal, result = folder.journal, FinetuneResult(error=error, fault=fault)
    result.rig_seconds = round(folder.rig_s, 1)
    if journal.start and (scores := folder.scores(0)):
        result.starting_success_rate = success_rate(scores)
    if journal.best is not None:
        scores = folder.best_scores
        result.policy, result.improved = folder.path / "policy.onnx", journal.best > 0
        result.episodes, result.success_rate = len(scores), success_rate(scores) if scores else None
    if journal.candidate is not None:
        result.candidate = folder.round(journal.candidate) / "policy.onnx"
        result.to_try = folder.round(folder.next_to_try) / "policy.onnx"
    is_offered = is_offline and result.candidate is not None
    result.passed = not result.error and (is_offered or folder.is_best_good)
    return result
