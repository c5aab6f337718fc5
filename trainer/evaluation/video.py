"""A policy's episodes to watch: as a GIF, in TensorBoard, or live."""

import io
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from runtime.rig import Rig
from runtime.sinks import LOG, Sink
from sim.envs.gym import pose_of
from sim.render.renderers import CannotRender, OffscreenRenderer, Viewer, drawable
from sim.render.scene import USUAL_WIDTH
from sim.render.worker import Pose
from trainer.evaluation.assessment import Assessment
from trainer.evaluation.episodes import RigEvaluator, Stream

COLOURS = 255  # one more stands for a pixel that has not changed
LIVE_GAP_S = 0.01  # after each frame, in which the simulation catches up with a slow window


class Quality(NamedTuple):
    width: int
    frame_ms: int
    longest_s: float


FINE, DRAFT = Quality(USUAL_WIDTH, 40, 20.0), Quality(320, 80, 6.0)


def poses(evaluator: RigEvaluator, rng: np.random.Generator) -> Iterator[tuple[float, Pose]]:
    """One episode on a newly drawn rig, with the time of each pose."""
    batch = evaluator.episodes(1, rng)
    for _ in evaluator.steps(batch):
        time_s = int(batch.ticks[0]) / evaluator.rig.settings.board.rate_hz
        yield time_s, pose_of(batch)


class Film:
    """A GIF of one episode, at true speed. It is drawn in the background, beside other work."""

    def __init__(self, rig: Rig, quality: Quality = FINE) -> None:
        self._quality, self._worker = quality, ThreadPoolExecutor(1)
        try:  # here, as reading a model changes the working folder for a moment
            self._renderer = self._worker.submit(OffscreenRenderer, drawable(rig, quality.width))
        except CannotRender as error:
            self._renderer = Future()
            self._renderer.set_exception(error)

    def shoot(self, evaluator: RigEvaluator, seed: int) -> Future[bytes]:
        """Its result raises CannotRender."""
        quality, shots = self._quality, dict[int, Pose]()
        for time_s, pose in poses(evaluator, np.random.default_rng([Stream.EVALUATION, seed])):
            if shots and time_s > quality.longest_s:
                break
            time_ms = 10 * round(100 * time_s)  # a GIF counts hundredths
            if not shots or time_ms >= next(reversed(shots)) + quality.frame_ms:
                shots[time_ms] = pose
        return self._worker.submit(self._drawn, shots)

    def _drawn(self, shots: dict[int, Pose]) -> bytes:
        frames = [Image.fromarray(self._renderer.result().take(pose)) for pose in shots.values()]
        font = ImageFont.load_default(14)
        for frame, time_ms in zip(frames, shots, strict=True):
            ImageDraw.Draw(frame).text((10, 8), f"{time_ms / 1000:.1f} s", "#444", font)
        return as_gif(frames, [*np.diff(list(shots)).tolist(), 500])

    def close(self) -> None:
        with suppress(CannotRender):
            self._renderer.result().close()
        self._worker.shutdown()


def episode_gif(evaluator: RigEvaluator, seed: int) -> bytes:
    """Raises CannotRender."""
    with closing(Film(evaluator.rig)) as film:
        return film.shoot(evaluator, seed).result()


def as_gif(frames: list[Image.Image], durations_ms: list[int]) -> bytes:
    """With one palette, the background never changes and is stored only once."""
    samples = np.vstack([np.asarray(frame) for frame in frames[:: len(frames) // 4 + 1]])
    palette = Image.fromarray(samples).quantize(COLOURS, Image.Quantize.MAXCOVERAGE)
    first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    file = io.BytesIO()
    first.save(file, "GIF", save_all=True, append_images=rest, duration=durations_ms, loop=0)
    return file.getvalue()


def watch(assessment: Assessment, sink: Sink = LOG) -> None:
    """Plays as many episodes at true speed, or until the window is closed or Ctrl-C."""
    evaluator, shown_s = assessment.evaluator, -np.inf
    assert isinstance(evaluator, RigEvaluator)
    rng = np.random.default_rng([Stream.EVALUATION, assessment.seed])
    try:
        with suppress(KeyboardInterrupt), closing(Viewer(evaluator.rig)) as window:
            for _ in assessment.policy.results:
                started_s = time.perf_counter()
                for time_s, pose in poses(evaluator, rng):
                    time.sleep(max(started_s + time_s - time.perf_counter(), 0.0))
                    if time.perf_counter() - shown_s >= LIVE_GAP_S:
                        if not window.show(pose):
                            return
                        shown_s = time.perf_counter()
    except CannotRender as error:
        sink.on_warning(f"--view was skipped. {error}")
