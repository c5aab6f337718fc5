"""`poise eval`, for a rig's policy or function, or a Gymnasium environment's policy."""

from collections.abc import Callable, Sequence
from pathlib import Path

from runtime.policy.file import Policy, gym_metadata_of
from runtime.policy.opening import Source, open_controller
from runtime.rig import Rig
from runtime.sinks import LOG, Sink
from runtime.util import BadInput
from runtime.util.files import check_output, write_atomically
from sim.render.renderers import CannotRender
from trainer.evaluation.assessment import Assessment, assess
from trainer.evaluation.episodes import FINAL_EPISODES, evaluator_of
from trainer.evaluation.functions import FUNCTION_EPISODES, FunctionEvaluator
from trainer.evaluation.video import episode_gif

ONLY_RIGS = "--view shows only rigs; use --gif."


def evaluate(
    controller: Source,
    rig: Rig | None = None,
    task: str | None = None,
    ids: Sequence[str] = (),
    variant: str | None = None,
    episodes: int | None = None,
    seed: int = 0,
    margins: bool = True,
    gif: Path | None = None,
    sink: Sink = LOG,
) -> Assessment:
    loaded = open_controller(controller, rig, task)
    if gif:
        check_output(gif, "--gif", ".gif")
    if isinstance(loaded, Policy) and gym_metadata_of(loaded) and not rig:
        from trainer.evaluation.gym import GYM_EPISODES, gym_evaluator_of
        from trainer.evaluation.gym_video import gym_gif

        with gym_evaluator_of(loaded, ids, variant) as on_gym:
            assessment = assess(on_gym, episodes or GYM_EPISODES, seed, sink=sink)
        return _filmed(assessment, gif, lambda: gym_gif(loaded, on_gym.env.config, seed), sink)
    if ids or variant:
        raise BadInput("--env and --variant are for Gymnasium, and --rig for a rig's policy.")
    if isinstance(loaded, Policy):
        evaluator, episodes = evaluator_of(loaded, rig), episodes or FINAL_EPISODES
    else:  # margins take thousands of episodes, which it could play only one by one
        assert rig
        evaluator, margins = FunctionEvaluator.of(loaded, rig), False
    assessment = assess(evaluator, episodes or FUNCTION_EPISODES, seed, margins, sink)
    return _filmed(assessment, gif, lambda: episode_gif(evaluator, seed), sink)


def _filmed(
    assessment: Assessment, gif: Path | None, film: Callable[[], bytes], sink: Sink
) -> Assessment:
    if gif:
        try:
            write_atomically(gif, film())
            assessment.gif = gif
        except CannotRender as error:
            sink.on_warning(f"{gif} was not written. {error}")
    return assessment
