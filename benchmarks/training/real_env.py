"""Stable-Baselines3's SAC learns `balance` from nothing, through `sim.make_real`.

    python -m benchmarks.training.real_env [SEED] [unpaced]

The rig is virtual, and keeps to the clock unless `unpaced`, so the learner's pauses are real ones.
SAC learns between episodes. After each that succeeds, its policy is tested without noise, and
learning ends once it passes three tests in a row. Ten more such episodes then give the figure.
"""

import sys
import time

import torch
from stable_baselines3 import SAC
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

import sim

MOST_EPISODES, IN_A_ROW, TRIALS = 150, 3, 10


def main(seed: int, paced: bool) -> None:
    torch.set_num_threads(1)
    real = sim.make_real("cartpole", f"virtual:seed={seed}{',paced' * paced}", task="balance")
    env = VecNormalize(DummyVecEnv([lambda: real]), norm_reward=False)
    model = SAC(
        "MlpPolicy", env, learning_rate=1e-3, learning_starts=200, gamma=0.99, tau=0.02, n_steps=5,
        train_freq=(1, "episode"), gradient_steps=300, policy_kwargs={"net_arch": [64, 64]},
        seed=seed, device="cpu",
    )  # fmt: skip
    began_s, endings = time.perf_counter(), []

    def note(known: dict, _: dict) -> bool:
        if known["dones"][0]:
            endings.append(known["infos"][0])
            print(len(endings), model.num_timesteps, endings[-1]["fault"], file=sys.stderr)
        return True

    def succeeds() -> bool:
        observation, info = real.reset()
        while not info:
            action, _ = model.predict(env.normalize_obs(observation), deterministic=True)
            observation, *_, info = real.step(action)
        print("without noise:", info, file=sys.stderr)
        return info["is_success"]

    while len(endings) < MOST_EPISODES:
        model.learn(1, callback=note, reset_num_timesteps=False)  # an episode, and its updates
        if endings[-1]["is_success"]:
            if all(succeeds() for _ in range(IN_A_ROW)):
                break
            model.set_env(env)  # so that it resets
    minutes, trials = (time.perf_counter() - began_s) / 60, [succeeds() for _ in range(TRIALS)]
    env.close()
    paused = sum(each["fault"] == "command_timeout" for each in endings)
    print(
        f"{len(endings)} episodes ({paused} truncated by a pause), {model.num_timesteps:,} steps "
        f"and {minutes:.1f} minutes. It then succeeded in {sum(trials)} of {TRIALS} episodes."
    )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 0, "unpaced" not in sys.argv)
