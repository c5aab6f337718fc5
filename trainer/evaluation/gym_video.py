"""An episode of a Gymnasium policy as a GIF."""

from contextlib import closing

import numpy as np
from PIL import Image

from runtime.policy.file import Policy, gym_metadata_of, model_of
from runtime.policy.network import Network
from trainer.envs.gym_config import GymConfig
from trainer.envs.gym_single import rendered_env
from trainer.evaluation.episodes import Stream
from trainer.evaluation.tree_video import tree_gif
from trainer.evaluation.video import FINE, as_gif

LAST_FRAME_MS = 500


def gym_gif(policy: Policy, config: GymConfig, seed: int) -> bytes:
    """The first episode of the evaluation with that seed, at true speed. Raises CannotRender."""
    if (metadata := gym_metadata_of(policy)) and metadata.provenance.get("algorithm") == "options":
        return tree_gif(model_of(policy), config, seed)
    act, frames, times_ms = Network(model_of(policy)), list[Image.Image](), list[int]()
    with closing(rendered_env(config)) as env:
        step_s, kind = env.step_s(), env.describe().action_space.dtype
        seen = env.reset(int(np.random.default_rng([Stream.EVALUATION, seed]).integers(2**31)))
        is_over = False
        for step in range(int(FINE.longest_s / step_s) + 1):
            time_ms = 10 * round(100 * step * step_s)  # a GIF counts hundredths
            if not frames or is_over or time_ms >= times_ms[-1] + FINE.frame_ms:
                frames.append(Image.fromarray(np.uint8(env.render())))
                frames[-1].thumbnail((FINE.width, FINE.width))
                times_ms.append(time_ms)
            if is_over:
                break
            action = act(np.asarray(seen)[None])[0].astype(kind)
            seen, _, terminated, truncated, _ = env.step(action if action.ndim else action.item())
            is_over = terminated or truncated
    return as_gif(frames, [*np.diff(times_ms).tolist(), LAST_FRAME_MS])
