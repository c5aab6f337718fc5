"""The episodes of `poise play`."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field
from typing import Any

from runtime.config import ConfigError, convert
from runtime.sinks import LOG, Sink
from runtime.util import BadInput
from runtime.util.extras import needing_extra
from sim.render.renderers import CannotRender
from trainer.envs.gym_config import GymConfig
from trainer.envs.gym_group import EnvGroup
from trainer.envs.gym_single import SingleEnv, rendered_env
from trainer.playing.keys import action_for, key_map

LONGEST_STEPS = 30_000


@dataclass
class PlayResult:
    """Of the episodes that were played to their ends."""

    returns: list[float] = field(default_factory=list)
    lengths: list[int] = field(default_factory=list)

    def summary(self) -> str:
        if not (count := len(self.returns)):
            return "No episode was played to its end."
        episodes = "1 episode" if count == 1 else f"{count} episodes"
        return f"A mean return of {sum(self.returns) / count:.2f} over {episodes}."


def play(
    name: str, wrappers: Sequence[str], random: bool, episodes: int, seed: int, sink: Sink = LOG
) -> PlayResult:
    """Closing the window, Escape and Ctrl-C end it early."""
    try:
        config = convert({"ids": [name], "wrappers": wrappers}, GymConfig)
    except ConfigError as error:
        raise BadInput(f"In the id or its wrappers, {error}") from error
    with needing_extra("`poise play`"):
        from trainer.playing.window import Closed, Window

    result = PlayResult()
    with ExitStack() as stack, suppress(Closed, KeyboardInterrupt):
        env = stack.enter_context(closing(SingleEnv(EnvGroup(config, [0]))))
        space = env.describe().action_space
        space.seed(seed)
        keys = None if random else key_map(space, env.keys())
        try:
            window = stack.enter_context(closing(Window(name)))
            env = stack.enter_context(closing(rendered_env(config)))
        except CannotRender as error:
            if keys:
                raise BadInput(f"{error}\nThe keyboard needs a window; add --random.") from error
            sink.on_warning(f"It plays with no window. {error}")
            return _play(env, space.sample, episodes, seed, result, sink)
        step_s = env.step_s()

        def choose() -> Any:
            """Where doing nothing is no action, it waits for a key."""
            window.show(env.render())
            while True:
                held = window.keys_after(step_s)
                if (action := action_for(held, keys) if keys else space.sample()) is not None:
                    return action

        if keys:
            names = ", ".join(dict.fromkeys(key for each in keys for key in sorted(each)))
            sink.on_message(f"Keys: {names}. Escape ends the game.")
        _play(env, choose, episodes, seed, result, sink)
    return result


def _play(
    env: SingleEnv, choose: Callable[[], Any], count: int, seed: int, result: PlayResult, sink: Sink
) -> PlayResult:
    for episode in range(count):
        env.reset(seed + episode)
        total, steps, is_over = 0.0, 0, False
        while not is_over:
            outcome = env.step(choose())
            total, steps = total + outcome.reward, steps + 1
            is_over = outcome.terminated or outcome.truncated or steps >= LONGEST_STEPS
        result.returns.append(total)
        result.lengths.append(steps)
        sink.on_message(f"Episode {episode + 1}: a return of {total:.2f} in {steps:,} steps.")
    return result
