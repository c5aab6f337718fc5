"""A graph as a policy file."""

from importlib.metadata import version
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import onnx
from onnx import helper

from runtime.policy.card import METADATA_KEY, POLICY_FORMAT, Card, GymCard, Replay, card_to_json
from runtime.policy.controller import Controller
from runtime.policy.file import Policy, card_of, model_of
from runtime.policy.interface import Interface, interface_of
from runtime.policy.motion import JointMotion
from runtime.policy.network import Network
from runtime.policy.quantised import Quantised
from runtime.rig import Rig
from runtime.rig.randomise import Randomise
from runtime.rig.schema import Settings
from trainer.worlds.environment import Environment

REPLAY_TICKS = 24


def policy_file(
    graph: onnx.ModelProto,
    rig: Rig,
    task: str,
    evaluation: dict[str, Any],
    provenance: dict[str, Any],
    widened: Randomise | None = None,
    interface: Interface | None = None,
    quantised: Quantised | None = None,
    motion: dict[str, JointMotion] | None = None,
) -> bytes:
    """The graph with its metadata. It holds no date or path, so one seed gives one file."""
    settings, interface = rig.settings, interface or interface_of(rig.settings, rig.task(task))
    card = Card(
        format=POLICY_FORMAT,
        task=task,
        rate_hz=settings.board.rate_hz,
        features=interface.features,
        outputs=interface.outputs,
        rig=portable(rig),
        replay=_replay(Network(graph.SerializeToString()), interface, settings),
        evaluation=evaluation,
        provenance=provenance | _versions(),
        widened=widened,
        quantised=quantised,
        motion=motion,
    )
    helper.set_model_props(graph, {METADATA_KEY: card_to_json(card)})
    return graph.SerializeToString()


def gym_policy_file(
    graph: onnx.ModelProto,
    environment: Environment,
    evaluation: dict[str, Any],
    provenance: dict[str, Any],
) -> bytes:
    stored = msgspec.to_builtins(environment)
    provenance = provenance | _versions("gymnasium")
    card = GymCard(POLICY_FORMAT, environment.ids, stored, evaluation, provenance)
    helper.set_model_props(graph, {METADATA_KEY: card_to_json(card)})
    return graph.SerializeToString()


def with_provenance(path: Path, more: dict[str, Any]) -> bytes:
    policy = Policy(path)
    card, graph = card_of(policy), onnx.load_from_string(model_of(policy))
    card = msgspec.structs.replace(card, provenance=card.provenance | more)
    helper.set_model_props(graph, {METADATA_KEY: card_to_json(card)})
    return graph.SerializeToString()


def _versions(*more: str) -> dict[str, str]:
    return {name: version(name) for name in ("poise", "mujoco", "torch", *more)}


def portable(rig: Rig) -> Rig:
    return msgspec.structs.replace(rig, folder=None)


def replay_counts(settings: Settings) -> list[list[int]]:
    """A sway about zero, where a policy is not saturated and so shows any change to it."""
    sizes = np.array([0.02 * joint.counts_per_unit for joint in settings.joints.values()])
    phases = np.outer(np.arange(REPLAY_TICKS), np.arange(1, len(sizes) + 1)) * 0.15
    return np.rint(sizes * np.sin(phases)).astype(int).tolist()


def _replay(network: Network, interface: Interface, settings: Settings) -> Replay:
    controller, counts = Controller(network, interface, settings), replay_counts(settings)
    goals = [goal.default for goal in interface.task.goals.values()]
    return Replay(counts, [controller(tick, row, goals) for tick, row in enumerate(counts)])
