"""The episodes of a recording as transitions, through the same observer as in training."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from calibration.identification.logs.recording import reply_delays_ms
from firmware_protocol.protocol.integers import FULL_DUTY
from firmware_protocol.protocol.messages import Status
from runtime.policy.file import Policy, metadata_of
from runtime.recording.reader import Recording
from runtime.recording.schema import PHASE, REPLY
from runtime.rig import Rig
from runtime.signals.actions import ActionDecoder, actions_for, duty_of
from runtime.signals.observation import Observer
from runtime.signals.spec import PolicySpec
from runtime.util import BadInput
from runtime.util.arrays import Flags, Floats
from trainer.experience.rollout import Rollout
from trainer.finetuning.scoring import ScoredEpisode

LEAST_LATENESS_MS = 5  # a reply is late after the usual delay and this, or half a tick if longer
COMPARED_STEPS, SAME_DUTY, SAME_SHARE = 250, 0.005, 0.9


class RecordedEpisode(ScoredEpisode):
    def was_played_by(self, policy: Policy) -> bool:
        """Whether it gives the recorded commands."""
        spec, settings = metadata_of(policy).spec, self._settings
        order, spec = spec.order_for(settings), spec.reordered(settings)
        decoder, errors = ActionDecoder(spec), []
        observations = self._observations(spec, self._actions(spec))
        steps = np.flatnonzero(self._ticks[:-1] % spec.task.action_repeat == 0)
        policy.reset()
        for row in steps[:COMPARED_STEPS]:
            decoder.choose(policy.act(observations[row]).ravel()[order].tolist())
            duties = np.divide([*map(duty_of, spec.outputs, decoder.actions)], FULL_DUTY)
            errors.append(np.abs(duties - self._commands[row]).max())
        return bool(np.mean(np.less_equal(errors, SAME_DUTY)) >= SAME_SHARE)

    def rollout(self, spec: PolicySpec) -> Rollout | None:
        """Each policy step that happened as its observations say, and None if none did."""
        order = np.argsort(spec.order_for(self._settings))  # from the rig's to its own
        spec, ticks = spec.reordered(self._settings), self._ticks
        actions, repeat = self._actions(spec), spec.task.action_repeat
        sound = (np.diff(ticks) == 1) & self._on_time()[:-1]
        sound[-1] &= not self._cut_off
        # An observation tells of earlier ticks too, which must be just as sound.
        before = max(feature.ticks_ago for feature in spec.features) + 1
        padded = np.pad(sound, (before, repeat - 1), constant_values=True)
        firsts = np.flatnonzero(sliding_window_view(padded, before + repeat).all(axis=1))
        firsts = firsts[ticks[firsts] % repeat == 0]
        (rewards, _, failed), lasts = self._judged, np.minimum(firsts + repeat, len(self))
        whole = (lasts - firsts == repeat) | failed
        firsts, lasts = firsts[whole], lasts[whole]
        if not len(firsts):
            return None
        if not np.isfinite(rewards).all():
            raise BadInput(
                "A reward needs a joint that no encoder measures, so the rig cannot give it; "
                "change the task's rewards, or leave out --algo."
            )
        observations, summed = self._observations(spec, actions), np.cumsum([0, *rewards])
        ended = np.append(lasts[:-1] != firsts[1:], True)
        parts = (
            observations[firsts],
            np.roll(ended, 1),
            actions[firsts][:, order].astype(np.float32),
            (summed[lasts] - summed[firsts]).astype(np.float32),
            observations[lasts],
            (lasts == len(self)) & failed,
            ended,
        )
        return Rollout(*(part[:, None] for part in parts))

    def _on_time(self) -> Flags:
        """Whether the board got each tick's answer, and about as soon as usual."""
        recorded, rows, period_ms = self._recorded, self._rows, self._settings.board.period_ms
        armed = recorded.has_status(Status.ARMED)[rows]
        ticks, replies_ms = recorded.ticks[rows][armed], recorded[REPLY][rows][armed]
        on_time = np.zeros(len(armed), bool)
        if np.isfinite(replies_ms).any():
            delays_ms = reply_delays_ms(ticks, replies_ms, period_ms)
            late_ms = np.nanmedian(delays_ms) + max(period_ms / 2, LEAST_LATENESS_MS)
            on_time[armed] = delays_ms <= late_ms
        return on_time[self._kept]

    def _actions(self, spec: PolicySpec) -> Floats:
        pairs = zip(spec.outputs, self._commands.T, strict=True)
        return np.hstack([actions_for([output], commands) for output, commands in pairs])

    def _observations(self, spec: PolicySpec, actions: Floats) -> NDArray[np.float32]:
        counts = self._counts.tolist()
        goals = self._goals[:, [list(self._rules.task.goals).index(n) for n in spec.task.goals]]
        observer, rate_hz = Observer(spec, self._settings), self._settings.board.rate_hz
        observer.update(counts[0], 0, actions[0])
        observations = [observer.observe()]
        for row, ticks in enumerate(np.diff(self._ticks).tolist(), start=1):
            for ramp, place, before in zip(observer.ramps, goals[row], goals[row - 1], strict=True):
                ramp.position, ramp.speed = place, (place - before) * rate_hz / ticks
            observer.update(counts[row], ticks, actions[row - 1])
            observations.append(observer.observe())
        return np.array(observations, np.float32)


def episodes_in(recorded: Recording, rig: Rig, task: str) -> list[RecordedEpisode]:
    spans = (span for span in recorded.spans(PHASE) if span.word == "policy")
    episodes = (RecordedEpisode(recorded, span, rig, task) for span in spans)
    return [episode for episode in episodes if len(episode) > 0]
