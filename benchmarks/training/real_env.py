"""Stable-Baselines3's SAC learns `balance` from nothing, through `sim.make_real`.

    python -m benchmarks.training.real_env [SEED] [unpaced]

The rig is virtual, and keeps to the clock unless `unpaced`, so the learner's pauses are real ones.
SAC learns between episodes, until three in a row succeed. Its policy is then tried without noise.
"""

import sys
import time

import torch
from gymnasium.wrappers import RecordEpisodeStatistics
from stable_baselines3 import SAC
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

import sim

MOST_EPISODES, IN_A_ROW, TRIALS = 400, 3, 10


def main(seed: int, paced: bool) -> None:
    torch.set_num_threads(1)
    real = sim.make_real("cartpole", f"virtual:seed={seed}{',paced' * paced}", task="balance")
    counted = RecordEpisodeStatistics(real, MOST_EPISODES)
    env = VecNormalize(DummyVecEnv([lambda: counted]), norm_reward=False)
    model = SAC(
        "MlpPolicy", env, learning_rate=2e-3, learning_starts=200, gamma=0.97, tau=0.02, n_steps=3,
        train_freq=(1, "episode"), gradient_steps=150, policy_kwargs={"net_arch": [64, 64]},
        seed=seed, device="cpu",
    )  # fmt: skip
    began_s, endings = time.perf_counter(), []

    def note(known: dict, _: dict) -> bool:
        if known["dones"][0]:
            endings.append(known["infos"][0])
            print(len(endings), endings[-1]["episode"]["l"], endings[-1]["fault"], file=sys.stderr)
        done = len(endings) >= IN_A_ROW and all(e["is_success"] for e in endings[-IN_A_ROW:])
        return not done and len(endings) < MOST_EPISODES

    model.learn(10**6, callback=note)
    minutes, trials = (time.perf_counter() - began_s) / 60, []
    env.training = False
    evaluate_policy(
        model, env, TRIALS, warn=False,
        callback=lambda known, _: known["done"] and trials.append(known["info"]["is_success"]),
    )  # fmt: skip
    env.close()
    paused = sum(each["fault"] == "command_timeout" for each in endings)
    print(
        f"{len(endings)} episodes ({paused} truncated by a pause), {model.num_timesteps:,} steps "
        f"and {minutes:.1f} minutes. It then succeeded in {sum(trials)} of {TRIALS} episodes."
    )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 0, "unpaced" not in sys.argv)
