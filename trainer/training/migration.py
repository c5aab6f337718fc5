"""Learners as older formats stored them, when every network was a module of torch's."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np

from trainer.networks.layers import Arrays

STATISTICS = ("mean", "variance", "count")  # of a normaliser, which no optimiser moves
RENAMED = {
    r"^online\.": "",
    r"^target\.actor\.": "target.",
    r"^target\.of_state": "target_of_state",
    r"of_state\.": "of_state.0.",
    r"eyes\.layers": "cnn",
    r"memory\.cell\.(\w+)_ih": r"rnn.0.\1",
    r"memory\.cell\.(\w+)_hh": r"rnn.1.\1",
    r"(log_std|log_temperature)$": r"\1.0.bias",
}


def from_format_1(stored: dict[str, Any]) -> dict[str, Any]:
    """That knew only PPO, on one rig."""
    old = json.loads(stored["job"])
    names = {"rigs": "envs", "rollout_ticks": "rollout_steps"}
    settings = {names.get(key, key): value for key, value in old["settings"].items()}
    job = {
        "options": {key: old[key] for key in ("task", "seed", "adaptive") if key in old},
        "settings": settings | {"scale_by": "rewards"},
        "rigs": [old["rig"]],
        "functions": [old.get("functions")],
    }
    return stored | {"job": json.dumps(job), "optimisers": [stored["optimiser"]]}


def from_torch(stored: dict[str, Any]) -> dict[str, Any]:
    """A stored learner, with any other keys as they are. Its random numbers begin anew."""
    seed = np.asarray(stored["generator"]).view(np.uint32)
    return stored | {
        "weights": _arrays(stored["weights"]),
        "optimisers": _optimisers(stored["weights"], stored["optimisers"]),
        "generator": np.random.default_rng(seed).bit_generator.state,
        "replay": [np.asarray(part) for part in stored.get("replay", [])],
        "best": stored.get("best") and _arrays(stored["best"]),
    }


def _arrays(tensors: dict[str, Any]) -> Arrays:
    """Each weight and its bias become one matrix, and layers are numbered without their ReLUs."""
    arrays, networks = {}, defaultdict[str, dict[str, Arrays]](lambda: defaultdict(dict))
    for name, tensor in tensors.items():
        array = np.asarray(tensor)
        for old, new in RENAMED.items():
            name = re.sub(old, new, name)
        if name.endswith(STATISTICS):
            arrays[name] = array
        elif twins := re.fullmatch(r"(\w+)\.(weight|bias)e?s\.(\d+)", name):
            for twin, its in enumerate(array):
                networks[f"{twins[1]}.{twin}"][twins[3]][twins[2]] = its.T
        else:
            network, layer, kind = name.rsplit(".", 2)
            networks[network][layer][kind] = array
    for network, layers in networks.items():
        for depth, parts in enumerate(layers.values()):
            bias = parts["bias"].reshape(1, -1)
            weights = [parts["weight"].reshape(bias.size, -1).T] if "weight" in parts else []
            arrays[f"{network}.{depth}"] = np.vstack([*weights, bias])
    return arrays


def _optimisers(weights: dict[str, Any], optimisers: list[Any]) -> dict[str, Arrays]:
    if "steps" in optimisers[0]:
        return dict(zip(("actor", "critic"), map(_kfac, optimisers), strict=True))
    found: dict[str, Arrays] = {}
    for names, optimiser in zip(_parameter_groups(weights), optimisers, strict=True):
        # torch's own Adam has no state before its first step.
        zeros = (np.zeros(weights[name].shape) for name in names)
        fresh = ({"step": 0, "exp_avg": each, "exp_avg_sq": each} for each in zeros)
        states = dict(enumerate(fresh)) | optimiser["state"]
        found |= _adams({names[index]: state for index, state in states.items()}, optimiser)
    return found


def _parameter_groups(weights: Iterable[str]) -> list[list[str]]:
    """What each optimiser moved, in its order. The networks' names tell the algorithm."""
    names = [name for name in weights if not name.endswith(STATISTICS)]

    def under(*prefixes: str) -> list[str]:
        return [name for prefix in prefixes for name in names if name.startswith(prefix)]

    if under("critics."):
        return [under("critics.", "actor.eyes."), under("actor.body.", "log_temperature")]
    if under("actor.trunk."):
        return [under("actor.trunk.", "actor.body.", "actor.evaluator."), under("actor.generator.")]
    return [under("online.") or under("actor.", "critic.")]


def _adams(states: dict[str, Any], optimiser: dict[str, Any]) -> dict[str, Arrays]:
    """One for each network. A layer that had no axes of its own gets the plain ones."""
    means, squares = (
        _arrays({name: state[key] for name, state in states.items()})
        for key in ("exp_avg", "exp_avg_sq")
    )
    whitened, parts = list(optimiser.get("axes", [])), defaultdict[str, list[Arrays]](list)
    convolutions = [name for name in means if ".cnn." in name][:-1]
    for name, mean in means.items():
        layer = {"mean": mean, "square": squares[name]}
        if "axes" in optimiser:
            plain = len(mean) == 1 or name.startswith(("critics.", "actor.rnn.0", *convolutions))
            pair = (np.eye(len(mean)), np.zeros((len(mean),) * 2)) if plain else whitened.pop(0)
            layer |= dict(zip(("axes", "covariances"), map(np.asarray, pair), strict=True))
        parts[name.rpartition(".")[0]].append(layer)
    steps = {"steps": np.array([int(next(iter(states.values()))["step"])])}
    return {
        network: steps | {k: np.concatenate([it[k] for it in layers], None) for k in layers[0]}
        for network, layers in parts.items()
    }


def _kfac(optimiser: dict[str, Any]) -> Arrays:
    return {"steps": np.array([optimiser["steps"]])} | {
        f"{depth}.{side}": np.asarray(factor)
        for depth, pair in enumerate(optimiser["state"])
        for side, factor in zip(("inputs", "outputs"), pair, strict=True)
    }
