"""The algorithms by name, and the settings that each begins with.

A rig is simulated in hundreds at once, and its actor should fit a microcontroller. A Gymnasium
environment is stepped one at a time, so there each step is used more.
"""

from typing import Any, NamedTuple

from trainer.algorithms.dqn import Dqn, DqnSettings
from trainer.algorithms.learner import Learner, LearnerSettings
from trainer.algorithms.ppo import Ppo, PpoSettings
from trainer.algorithms.sac import Sac, SacSettings

Layer = dict[str, Any]


class Algorithm(NamedTuple):
    learner: type[Learner]
    settings: type[LearnerSettings]
    rig: Layer
    vectors: Layer  # of Gymnasium, over those for a rig
    images: Layer  # over those for vectors
    steps: int  # at most, on Gymnasium
    memory: Layer  # over those for vectors
    quick: Layer  # over those for a rig, unless it has a memory or they must be gentle

    def defaults(self, on_rig: bool, images: bool, memory: bool, gentle: bool) -> Layer:
        if on_rig:
            return self.rig if memory or gentle else self.rig | self.quick
        return self.rig | self.vectors | (self.images if images else self.memory if memory else {})


# fmt: off
_PPO = Algorithm(
    Ppo, PpoSettings,
    rig={
        "envs": 256, "rollout_steps": 32, "epochs": 4, "batches": 4, "learning_rate": 6e-3,
        "halving_steps": 1_500_000, "gae_lambda": 0.95, "clip": 0.2, "entropy_weight": 0.005,
        "max_gradient_norm": 1.0, "averaging": 0.15, "scale_by": "rewards",
        "actor_hidden": (32, 32), "critic_hidden": (64, 64),
    },
    vectors={
        "envs": 16, "rollout_steps": 128, "epochs": 8, "batches": 8, "learning_rate": 8e-4,
        "halving_steps": 400_000, "discount": 0.996, "first_std": 0.7, "entropy_weight": 0.012,
        "entropy_halving_steps": 150_000, "scale_by": "returns", "actor_hidden": (64, 64),
        "critic_hidden": (128, 128), "memory_size": 64,
    },
    images={
        "envs": 8, "epochs": 4, "batches": 4, "learning_rate": 3e-4, "halving_steps": 5_000_000,
        "clip": 0.1, "discount": 0.99, "entropy_halving_steps": None, "averaging": 0.3,
        "actor_hidden": (), "critic_hidden": (),
    },
    steps=1_000_000,
    # It is unrolled step by step, so its rollouts are wider and shorter.
    memory={
        "envs": 128, "rollout_steps": 32, "epochs": 4, "batches": 4, "learning_rate": 2e-3,
        "halving_steps": 300_000, "discount": 0.99, "averaging": 0.1, "entropy_halving_steps": None,
    },
    # Simulating costs more than learning, so it learns often and hard from short rollouts.
    quick={
        "envs": 192, "rollout_steps": 40, "growing_steps": 500_000, "epochs": 6, "whiten": True,
        "learning_rate": 4.5e-3, "halving_steps": 300_000, "averaging": 0.17, "clip": 0.25,
        "entropy_weight": 0.015, "first_std": 1.0, "least_std": 0.08, "gae_lambda": 0.98,
        "horizon_s": 1.4, "practice_s": 3.2,
    },
)
_A2C = _PPO._replace(
    rig=_PPO.rig | {"epochs": 1, "batches": 1, "rollout_steps": 8, "averaging": 0.03},
    vectors=_PPO.vectors | {
        "epochs": 1, "batches": 1, "envs": 16, "rollout_steps": 16, "averaging": 0.03,
        "learning_rate": 1e-3, "discount": 0.99,
    },
    images=_PPO.images | {"epochs": 1, "batches": 1, "envs": 16, "rollout_steps": 5},
    memory={"envs": 32},
    quick={},
)
_SAC = Algorithm(
    Sac, SacSettings,
    rig={
        "envs": 128, "rollout_steps": 8, "batches": 16, "batch_size": 512, "span_steps": 2,
        "replay_size": 300_000, "warm_up_steps": 4000, "learning_rate": 3e-3,
        "halving_steps": 300_000, "target_share": 0.03, "averaging": 0.1, "target_entropy": -2.0,
        "first_temperature": 0.02, "actor_hidden": (32, 32), "critic_hidden": (64, 64),
    },
    vectors={
        "envs": 4, "rollout_steps": 4, "batch_size": 256, "span_steps": 1,
        "replay_size": 1_000_000, "warm_up_steps": 1000, "learning_rate": 1e-3, "discount": 0.99,
        "target_share": 0.01, "target_entropy": -1.0, "batches": 8,
        "actor_hidden": (128, 128), "critic_hidden": (128, 128),
    },
    images={
        "batches": 4, "batch_size": 64, "span_steps": 3, "replay_size": 50_000,
        "learning_rate": 3e-4,
    },
    steps=200_000,
    memory={},
    quick={},
)
_DQN = Algorithm(
    Dqn, DqnSettings,
    rig={
        "envs": 128, "rollout_steps": 8, "batches": 16, "batch_size": 512, "span_steps": 3,
        "replay_size": 300_000, "warm_up_steps": 4000, "learning_rate": 2e-3,
        "halving_steps": 500_000, "target_share": 0.03, "averaging": 0.1,
        "exploration_steps": 100_000, "final_exploration": 0.05, "actor_hidden": (64, 64),
    },
    vectors={
        "envs": 4, "batches": 8, "batch_size": 128, "replay_size": 100_000, "warm_up_steps": 1000,
        "learning_rate": 1e-3, "halving_steps": 100_000, "discount": 0.99, "target_share": 0.02,
        "averaging": 0.02, "exploration_steps": 15_000, "actor_hidden": (128, 128),
    },
    images={
        "batch_size": 32, "replay_size": 50_000, "learning_rate": 2e-4, "halving_steps": 5_000_000,
        "target_share": 0.005, "exploration_steps": 50_000, "actor_hidden": (),
    },
    steps=300_000,
    memory={},
    quick={},
)
# fmt: on
ALGORITHMS = {"ppo": _PPO, "a2c": _A2C, "sac": _SAC, "dqn": _DQN}
