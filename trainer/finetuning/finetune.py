"""`poise finetune`: episodes on the rig, a candidate from them, its trial, and so on."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import click
import numpy as np

from runtime.control.round_trip import refuse_slow_link
from runtime.control.session import Session
from runtime.errors import BadInput, PoiseError
from runtime.files import write_atomically
from runtime.link.ports import open_to_run
from runtime.policy.controller import Explore
from runtime.policy.file import Policy, card_of
from runtime.policy.fit import TUNED_OVER, estimates_digest
from trainer.evaluation import GOOD_RATE
from trainer.finetuning.contest import LEAST_EPISODES, is_better
from trainer.finetuning.direct import Direct
from trainer.finetuning.ground import Ground
from trainer.finetuning.lived import Score
from trainer.finetuning.order import Order, open_folder
from trainer.finetuning.refitting import Refitting
from trainer.networks import one_thread
from trainer.policy_files import with_provenance

EXCITE_S = 10.0
RESET_S = 10.0  # about what an episode takes beside its own length
BATCH_S, BATCH_EPISODES = 15.0, 4  # of exploring, between lessons: whichever comes first
LEARNING_SHARE = 0.7  # of the time that is left: it goes to exploring, and then comes a trial
TRIAL_EPISODES = 6  # for which time is kept at the end


@dataclass
class FinetuneResult:
    passed: bool = False  # the best policy succeeds on the rig; with no port, there is a candidate
    improved: bool = False  # the best policy is not the starting one
    error: str | None = None
    fault: str | None = None
    rig_seconds: float = 0.0  # of motion, over every call with this folder
    episodes: int = 0  # in which the best policy was tried
    success_rate: float | None = None  # in those
    starting_success_rate: float | None = None
    policy: Path | None = None  # the best
    candidate: Path | None = None  # one that is yet to be tried

    def summary(self) -> str:
        lines = []
        if self.policy and self.success_rate is not None:
            which = "a new one" if self.improved else "still the starting one"
            lines += [
                f"The best policy, {self.policy}, is {which}. On the rig it succeeded in "
                f"{round(self.success_rate * self.episodes)} of {self.episodes} episodes."
            ]
        if self.error:
            lines += ["Nothing that finished is lost. Run the same command again to go on."]
        elif self.candidate:
            lines += [
                f"{self.candidate} is a candidate that has not won on the rig yet. Go on with a "
                "port, or bring --recording files of it from `poise run --log`."
            ]
        elif not self.passed:
            lines += ["To go on, run the same command with more --minutes."]
        return "\n".join(lines)


class _OutOfTime(Exception):
    pass


class Finetune:
    def __init__(self, order: Order) -> None:
        self._order = order
        self._rig, self._folder = open_folder(order)
        self._task = self._rig.task(self._folder.journal.task)

    def run(self) -> FinetuneResult:
        """A fault or Ctrl-C ends it with a result all the same; only bad input is raised."""
        result = FinetuneResult()
        try:
            with one_thread():
                direct = self._order.algo and Direct(self._folder, self._rig, self._order.seed)
                if self._order.is_offline:
                    self._offline(direct or None)
                else:
                    self._online(direct or None)
        except _OutOfTime:
            pass
        except KeyboardInterrupt:
            result.error = "Interrupted."
        except BadInput:
            raise
        except PoiseError as error:
            result.error, result.fault = str(error), getattr(error, "name", None)
        return self._filled(result)

    def _offline(self, direct: Direct | None) -> None:
        folder = self._folder
        is_open = folder.journal.candidate is not None and not self._decided()
        is_awaited = is_open and folder.scores(folder.journal.candidate or 0)
        if len(folder.takes) > folder.journal.used and not is_awaited and not self._is_restored():
            self._propose(direct)

    def _online(self, direct: Direct | None) -> None:
        folder = self._folder
        if not direct and self._is_restored():
            return
        self._check_time()
        with self._connected() as self._ground:
            while direct or not self._is_restored():
                if folder.journal.candidate is None:
                    self._explore(direct) if direct else self._gather()
                    self._propose(direct)
                self._try_candidate()

    @contextmanager
    def _connected(self) -> Iterator[Ground]:
        order, rig, journal = self._order, self._rig, self._folder.journal
        port = open_to_run(order.port, rig, order.uncalibrated)
        session = Session(rig, port, order.confirm, order.as_json)
        with session.connected() as machine:
            longest_s = rig.settings.randomise.delay_s[1]
            if journal.best is not None:
                longest_s = card_of(self._folder.policy(journal.best)).longest_delay_s
            if order.algo:  # else the link's delay is among what is fitted
                refuse_slow_link(machine, longest_s)
            session.confirm()
            ground = Ground(rig, journal.task, session, port)
            with ground.attended():
                yield ground

    def _is_restored(self) -> bool:
        """A candidate has been judged, and the best policy has not failed on the rig."""
        journal = self._folder.journal
        scores = self._folder.scores(journal.best) if journal.best is not None else []
        return journal.rounds > 0 and journal.candidate is None and _rate(scores) >= GOOD_RATE

    def _gather(self) -> None:
        folder, best = self._folder, self._folder.journal.best
        assert best is not None
        while len(folder.scores(best)) < LEAST_EPISODES:
            self._try(best)
        # A policy alone shows too little: its duty follows the motion, so cause and effect blur.
        if not any(take.kind == "excite" for take in folder.takes[folder.journal.used :][-1:]):
            self._check_time()
            click.echo("Recording some random motion.", err=True)
            self._ground.excite(folder.new_take("excite").path, EXCITE_S)

    def _explore(self, direct: Direct) -> None:
        folder, path = self._folder, self._folder.path / "exploring.onnx"
        kept_s = TRIAL_EPISODES * (self._task.episode_s + RESET_S / 2)
        left_s = self._order.budget_s - folder.rig_s
        if left_s < kept_s and folder.journal.rounds:
            raise _OutOfTime
        share = 0.5 if left_s > 4 * kept_s else max(1 - kept_s / left_s, 0.5)
        until_s = folder.rig_s + share * left_s
        direct.learn()
        while folder.rig_s < until_s:
            direct.write(path)
            policy, first, played_s = Policy(path), len(folder.takes), 0.0
            while played_s < BATCH_S and len(folder.takes) < first + BATCH_EPISODES:
                self._play(policy, "explore", direct.noise(len(folder.takes)))
                ticks = sum(map(len, folder.takes[-1].episodes))
                played_s += ticks / self._rig.settings.board.rate_hz
            direct.learn()

    def _propose(self, direct: Direct | None) -> None:
        folder, favoured = self._folder, False
        path = folder.new_round() / "policy.onnx"
        if direct:
            direct.learn()
            direct.write(path)
        else:
            click.echo("Identifying, and then training. The motor stays off meanwhile.", err=True)
            favoured = Refitting(folder, self._rig, self._order.seed).propose(path.parent)
        write_atomically(path, with_provenance(path, {TUNED_OVER: estimates_digest(self._rig)}))
        number = folder.journal.rounds + 1
        folder.note(rounds=number, candidate=number, favoured=favoured, used=len(folder.takes))

    def _try_candidate(self) -> None:
        """They take turns, so that a motor that is warming up favours neither."""
        folder = self._folder
        while not self._decided():
            entrants = [n for n in (folder.journal.candidate, folder.journal.best) if n is not None]
            self._try(min(entrants, key=lambda number: len(folder.scores(number))))

    def _decided(self) -> bool:
        """Closes the candidate's trial, if the episodes so far can."""
        folder, journal = self._folder, self._folder.journal
        assert journal.candidate is not None
        scores = folder.scores(journal.candidate)
        if journal.best is None:
            wins = True if len(scores) >= LEAST_EPISODES else None
        else:
            wins = is_better(scores, folder.scores(journal.best), journal.favoured)
        if wins is not None:
            folder.note(candidate=None, best=journal.candidate if wins else journal.best)
            verdict = "is the new best" if wins else "does no better, and is set aside"
            click.echo(f"Candidate {journal.candidate} {verdict}.", err=True)
        return wins is not None

    def _try(self, number: int) -> None:
        self._play(self._folder.policy(number), f"trial-{number}")

    def _play(self, policy: Policy, what: str, explore: Explore | None = None) -> None:
        self._check_time()
        folder = self._folder
        # Two policies meet the same goals in their first episodes, in their second, and so on.
        turn = sum(take.path.stem.endswith(f"-{what}") for take in folder.takes)
        take = folder.new_take(what)
        self._ground.play(policy, take.path, self._order.seed + turn, explore)
        for score in filter(None, (episode.score for episode in take.episodes)):
            verdict = "success" if score.succeeded else "failure"
            click.echo(
                f"{folder.rig_s:5.0f} s  {take.path.stem}: {verdict}, "
                f"return {score.total_reward:.1f}",
                err=True,
            )

    def _check_time(self) -> None:
        if self._folder.rig_s + self._task.episode_s + RESET_S > self._order.budget_s:
            raise _OutOfTime

    def _filled(self, result: FinetuneResult) -> FinetuneResult:
        folder, journal = self._folder, self._folder.journal
        result.rig_seconds = round(folder.rig_s, 1)
        if journal.start and (scores := folder.scores(0)):
            result.starting_success_rate = _rate(scores)
        if journal.best is not None:
            scores = folder.scores(journal.best)
            result.policy, result.improved = folder.path / "policy.onnx", journal.best > 0
            result.episodes, result.success_rate = len(scores), _rate(scores) if scores else None
        if journal.candidate is not None:
            result.candidate = folder.round(journal.candidate) / "policy.onnx"
        is_offered = self._order.is_offline and result.candidate is not None
        result.passed = not result.error and (is_offered or (result.success_rate or 0) >= GOOD_RATE)
        return result


def _rate(scores: Sequence[Score]) -> float:
    return float(np.mean([score.succeeded for score in scores] or 0))
