"""`poise finetune`: episodes on the rig, a candidate from them, its trial, and so on."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from calibration.procedure.adjustments import follow_wear
from runtime.control.session import Session
from runtime.faults import RigFault
from runtime.link.ports import open_to_run
from runtime.policy.compatibility import TUNED_OVER, estimates_digest
from runtime.policy.controller import Explore
from runtime.policy.file import Policy, metadata_of
from runtime.robot.operator import Operator
from runtime.robot.round_trip import refuse_slow_link
from runtime.sinks import LOG, Sink
from runtime.task.conditions import unmeasured
from runtime.util import Failure, write_atomically
from trainer.exporting.policy_files import with_provenance
from trainer.finetuning.ab_test import LEAST_EPISODES, is_better
from trainer.finetuning.collector import RealRigCollector
from trainer.finetuning.folder import RecordingFile
from trainer.finetuning.methods.direct import Direct
from trainer.finetuning.methods.refit import refit
from trainer.finetuning.request import FinetuneRequest, open_folder
from trainer.finetuning.result import FinetuneResult, result_of
from trainer.finetuning.scoring import scores_of, success_rate
from trainer.training.checkpoint import locked

EXCITE_S = 10.0
RESET_S = 10.0  # about what an episode takes beside its own length
BATCH_S, BATCH_EPISODES = 15.0, 4  # of exploring, between updates: whichever comes first
EXPLORE_S = 180.0  # between trials
PROMISING, PROVING_EPISODES = 6, 6  # successes in a row: with noise, and of the final policy
TRIAL_EPISODES = 6  # for which time is kept at the end


class _OutOfTime(Exception):
    pass


def finetune(sink: Sink = LOG, operator: Operator | None = None, **options: Any) -> FinetuneResult:
    """`options` are the fields of a `FinetuneRequest`."""
    return Finetune(FinetuneRequest(**options), sink).run(operator)


class Finetune:
    def __init__(self, request: FinetuneRequest, sink: Sink = LOG) -> None:
        self._request, self._sink, self._say = request, sink, sink.on_message
        self._rig, self._folder = open_folder(request)
        self._task = self._rig.task(self._folder.journal.task)
        for warning in unmeasured(self._rig, self._task, (*self._task.ends, *self._task.successes)):
            sink.on_warning(f"{warning}.")

    def run(self, operator: Operator | None = None) -> FinetuneResult:
        """A fault or Ctrl-C ends it with a result all the same; only bad input is raised."""
        request, error, fault = self._request, None, None
        try:
            with locked(self._folder.path), suppress(_OutOfTime):
                direct = Direct(self._folder, self._rig, request.seed) if request.algo else None
                if request.is_offline:
                    self._offline(direct)
                elif not self._is_restored():
                    self._online(direct, operator)
        except KeyboardInterrupt:
            error = "Interrupted."
        except (Failure, RigFault) as cause:
            error, fault = str(cause), getattr(cause, "name", None)
        return result_of(self._folder, request.is_offline, error, fault)

    def _offline(self, direct: Direct | None) -> None:
        folder, candidate = self._folder, self._folder.journal.candidate
        if candidate is not None and not self._decided(candidate) and folder.scores(candidate):
            return  # its trial has begun, and needs more episodes
        if folder.unused and not self._is_restored():
            self._propose(direct)

    def _online(self, direct: Direct | None, operator: Operator | None) -> None:
        request, folder = self._request, self._folder
        self._check_time()
        port = open_to_run(request.port, self._rig, request.uncalibrated)
        session = Session(self._rig, port, self._sink, operator, request.confirm)
        with session.connected() as robot:
            longest_s = self._rig.settings.randomise.delay_s[1]
            if folder.journal.best is not None:
                longest_s = metadata_of(folder.policy(folder.journal.best)).longest_delay_s
            if direct:  # else the link's delay is among what is fitted
                refuse_slow_link(robot, longest_s)
            session.confirm()
            if not request.is_drawn_rig:
                self._rig = follow_wear(session, self._rig)
            self._collector = RealRigCollector(self._rig, folder.journal.task, session)
            with self._collector.attended():
                while not self._is_restored():
                    self._advance(direct)

    def _advance(self, direct: Direct | None) -> None:
        folder, best = self._folder, self._folder.journal.best
        if (candidate := folder.journal.candidate) is not None:
            while not self._decided(candidate):
                self._try(folder.next_to_try)
        elif best is not None and not folder.best_scores:
            self._try(best)
        elif direct and best and folder.is_best_good:
            self._try(best)  # until it has proved itself, or failed
        else:
            self._explore(direct) if direct else self._excite()
            self._propose(direct)

    def _is_restored(self) -> bool:
        """A candidate has been judged, and the best policy has not failed on the rig.

        No simulator vouches for direct learning, so that needs a new policy and more episodes.
        """
        folder, journal = self._folder, self._folder.journal
        if journal.algo and not (journal.best and len(folder.best_scores) >= PROVING_EPISODES):
            return False
        return journal.rounds > 0 and journal.candidate is None and folder.is_best_good

    def _excite(self) -> None:
        """A policy alone shows too little: its duty follows the motion, which blurs the cause."""
        latest = self._folder.unused[-1].recorded if self._folder.unused else None
        if not latest or latest.in_phase("excite").sum() * latest.period_s < 0.9 * EXCITE_S:
            self._check_time()
            self._say("Recording some random motion.")
            self._collector.excite(self._folder.new_recording("excite").path, EXCITE_S)

    def _explore(self, direct: Direct) -> None:
        """Until it goes well, or for so long that a trial is due anyway."""
        folder, path = self._folder, self._folder.path / "exploring.onnx"
        budget_s = self._request.budget_s
        trial_s = TRIAL_EPISODES * (self._task.episode_s + RESET_S / 2)
        left_s, kept_s = budget_s - folder.rig_s, min(trial_s, budget_s / 2)
        if left_s <= kept_s and folder.journal.rounds:
            raise _OutOfTime
        # A last short period would not be worth its trial.
        is_last = left_s <= 2 * (EXPLORE_S + kept_s)
        until_s = folder.rig_s + (left_s - kept_s if is_last else EXPLORE_S)
        first = len(folder.recordings)
        direct.learn()
        while folder.rig_s < until_s and not self._goes_well(folder.recordings[first:]):
            direct.write(path)
            policy, ticks = Policy(path), 0
            for _ in range(BATCH_EPISODES):
                self._play(policy, "explore", direct.noise(len(folder.recordings)))
                ticks += sum(map(len, folder.recordings[-1].episodes))
                if ticks >= BATCH_S * self._rig.settings.board.rate_hz:
                    break
            direct.learn()

    def _goes_well(self, recordings: Sequence[RecordingFile]) -> bool:
        """The latest episodes have succeeded, noise and all, where the best policy has not."""
        scores = [score for file in recordings for score in scores_of(file.episodes)]
        is_promising = len(scores) >= PROMISING and success_rate(scores[-PROMISING:]) == 1
        return is_promising and not self._folder.is_best_good

    def _propose(self, direct: Direct | None) -> None:
        folder, favoured = self._folder, False
        path = folder.new_round() / "policy.onnx"
        if direct:
            direct.learn()
            direct.write(path)
        else:
            self._say("Identifying and training. On a rig, stay clear: the trial starts by itself.")
            try:
                favoured = refit(folder, self._rig, self._request.seed, path.parent, self._sink)
            except Failure:
                if not self._request.is_offline:  # whatever is mended, the old motion won't show it
                    folder.update_journal(used=len(folder.recordings))
                raise
        write_atomically(path, with_provenance(path, {TUNED_OVER: estimates_digest(self._rig)}))
        number, used = folder.journal.rounds + 1, len(folder.recordings)
        folder.update_journal(rounds=number, candidate=number, favoured=favoured, used=used)

    def _decided(self, candidate: int) -> bool:
        """Closes the candidate's trial, if the episodes so far can."""
        folder, journal = self._folder, self._folder.journal
        scores = folder.scores(candidate)
        if journal.best is None:
            wins = True if len(scores) >= LEAST_EPISODES else None
        else:
            wins = is_better(scores, folder.best_scores, journal.favoured)
        if wins is not None:
            folder.update_journal(candidate=None, best=candidate if wins else journal.best)
            verdict = "is the new best" if wins else "does no better, and is set aside"
            self._say(f"Candidate {candidate} {verdict}.")
        return wins is not None

    def _try(self, number: int) -> None:
        self._play(self._folder.policy(number), f"trial-{number}")

    def _play(self, policy: Policy, what: str, explore: Explore | None = None) -> None:
        self._check_time()
        folder = self._folder
        # Two policies meet the same setpoints in their first episodes, in their second, and so on.
        earlier = sum(file.path.stem.endswith(f"-{what}") for file in folder.recordings)
        file = folder.new_recording(what)
        self._collector.play(policy, file.path, self._request.seed + earlier, explore)
        for score in scores_of(file.episodes):
            verdict, total = "success" if score.succeeded else "failure", score.total_reward
            self._say(f"{folder.rig_s:5.0f} s  {file.path.stem}: {verdict}, return {total:.1f}")

    def _check_time(self) -> None:
        if self._folder.rig_s + self._task.episode_s + RESET_S > self._request.budget_s:
            raise _OutOfTime
