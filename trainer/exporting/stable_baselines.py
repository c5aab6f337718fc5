"""A Stable-Baselines3 zip as a graph. It holds pickles, so only its tensors and JSON are read."""

import io
import itertools
import json
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch

from runtime.util import MIB, BadInput, one_line, read_bytes
from trainer.exporting.graph import Graph
from trainer.exporting.normaliser import CHECK_RIG, normalise
from trainer.networks.spaces import Spaces

MAX_ZIP_BYTES = 256 * MIB  # packed, and each part unpacked
ACTIVATIONS = {
    "Tanh": "Tanh",
    "ReLU": "Relu",
    "ELU": "Elu",
    "LeakyReLU": "LeakyRelu",
    "SELU": "Selu",
    "Sigmoid": "Sigmoid",
    "Softplus": "Softplus",
}
POLICIES = {
    f"stable_baselines3.{module}.policies": algorithm
    for module, algorithm in {"common": "ppo", "ppo": "ppo", "sac": "sac", "td3": "td3"}.items()
}  # A2C's is PPO's, and DDPG's is TD3's
# The stacks of hidden layers. Before version 1.8, PPO's actor could share some with its critic.
HIDDEN = {
    "ppo": ("mlp_extractor.shared_net", "mlp_extractor.policy_net"),
    "sac": ("actor.latent_pi",),
    "td3": ("actor.mu",),
}
SDE_CLIP = 2.0  # SAC's usual bound on the mean, with state-dependent exploration
TOO_OLD = "load and save it with a newer Stable-Baselines3, or export it to ONNX and give that"


class SavedModel:
    def __init__(self, path: Path) -> None:
        self._path = path
        data, parts = read_bytes(path, MAX_ZIP_BYTES), []
        try:
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                parts = archive.namelist()
                self._data: dict[str, Any] = dict(json.loads(_part(archive, "data")))
                tensors = io.BytesIO(_part(archive, "policy.pth"))
            loaded = torch.load(tensors, map_location="cpu", weights_only=True)
            self._weights = {str(k): v.detach().float().numpy() for k, v in loaded.items()}
            self._options = dict(self._data.get("policy_kwargs") or {})
            observations = self._data["observation_space"]  # the old Gym spells it without _
            self._shape = tuple(observations.get("_shape", observations.get("shape")) or ())
            self._actions = dict(self._data["action_space"])
            self.algorithm = POLICIES.get(self._data["policy_class"]["__module__"], "")
        except Exception as error:  # zipfile, json and torch have many
            # Stable-Baselines3 before 1.0, and Stable-Baselines 2, whose weights are `parameters`.
            if "parameters" in parts or ("policy.pth" in parts and isinstance(error, KeyError)):
                raise self._refusal("is too old for Poise to read", TOO_OLD) from error
            raise BadInput(
                f"{path} is no Stable-Baselines3 model ({one_line(error, 80)}); give a run's "
                "folder, the zip that `model.save` writes, or an .onnx file."
            ) from error
        steps = self._data.get("num_timesteps")
        self.provenance = {"algorithm": f"Stable-Baselines3 {self.algorithm}", "steps": steps}
        custom = "features_extractor_class" in self._options
        if not self.algorithm or custom or any("features_extractor" in k for k in self._weights):
            raise self._refusal(
                "is not of PPO, A2C, SAC, TD3 or DDPG with a plain MlpPolicy",
                "export it to ONNX, and give that",
            )
        if not all(np.isfinite(array).all() for array in self._weights.values()):
            raise self._refusal("has weights that are not finite", "train it again")

    def graph(self, spaces: Spaces, statistics: Path | None) -> onnx.ModelProto:
        self._check_spaces(spaces)
        graph, is_ppo, (width,) = Graph(), self.algorithm == "ppo", self._shape
        self._normalise(graph, statistics)
        layers = [name for stack in HIDDEN[self.algorithm] for name in self._layers(stack)]
        clipped = self.algorithm == "sac" and "actor.mu.0.weight" in self._weights
        if self.algorithm != "td3" or not layers:
            layers.append("action_net" if is_ppo else "actor.mu.0" if clipped else "actor.mu")
        activation = self._activation("Tanh" if is_ppo else "ReLU")
        for name in layers[:-1]:
            width = self._linear(graph, name, width)
            graph.then(activation)
        if self._linear(graph, layers[-1], width) != spaces.outputs * max(spaces.choices, 1):
            raise self._refusal("has other actions than this rig's task", "check --rig and --task")
        if clipped:
            bound = self._options.get("clip_mean", SDE_CLIP)
            graph.then("Clip", -float(bound), float(bound))
        graph.choose(spaces, not is_ppo or self._options.get("squash_output") in (True, "True"))
        return graph.model(spaces.observation_shape, [spaces.outputs], bool(spaces.choices))

    def _check_spaces(self, spaces: Spaces) -> None:
        if self._shape != spaces.observation_shape:
            takes, gives = list(self._shape), list(spaces.observation_shape)
            cause = f"takes observations of shape {takes}, and this rig's task gives {gives}"
            raise self._refusal(cause, CHECK_RIG)
        bounds = [set(re.findall(r"[-\d.e]+", str(self._actions.get(k)))) for k in ("low", "high")]
        if ("Discrete" in str(self._actions.get(":type:"))) != bool(spaces.choices) or (
            not spaces.choices and bounds != [{"-1."}, {"1."}]
        ):
            raise self._refusal("has other actions than this rig's task", CHECK_RIG)

    def _normalise(self, graph: Graph, statistics: Path | None) -> None:
        if statistics:
            normalise(graph, statistics, self._shape[0])
        # PPO keeps a raw observation only behind VecNormalize. The others always do.
        elif self.algorithm == "ppo" and self._data.get("_last_original_obs"):
            raise self._refusal(
                "was trained behind VecNormalize, whose statistics it doesn't hold",
                "give them with --normaliser, in a file of just {} if norm_obs was off",
            )

    def _activation(self, usual: str) -> str:
        named = str(self._options.get("activation_fn", f"<class 'torch.nn.{usual}'>"))
        found = re.fullmatch(r"<class 'torch\.nn\.(?:\w+\.)*(\w+)'>", named)
        if not found or found[1] not in ACTIVATIONS:
            raise self._refusal(f"has the activation {named[:80]}", f"use {', '.join(ACTIVATIONS)}")
        return ACTIVATIONS[found[1]]

    def _layers(self, stack: str) -> Iterator[str]:
        """An activation stands between each two."""
        names = (f"{stack}.{depth}" for depth in itertools.count(0, 2))
        return itertools.takewhile(lambda name: f"{name}.weight" in self._weights, names)

    def _linear(self, graph: Graph, name: str, inputs: int) -> int:
        weight, bias = (self._weights.get(f"{name}.{part}") for part in ("weight", "bias"))
        if weight is None or bias is None or weight.shape != (*bias.shape, inputs):
            raise self._refusal(f"has no layer {name} that fits", "save it again")
        graph.then("Gemm", weight, bias, transB=1)
        return len(bias)

    def _refusal(self, cause: str, remedy: str) -> BadInput:
        return BadInput(f"{self._path} {cause}; {remedy}.")


def _part(archive: zipfile.ZipFile, name: str) -> bytes:
    if archive.getinfo(name).file_size > MAX_ZIP_BYTES:
        raise ValueError(f"its {name} is over {MAX_ZIP_BYTES // MIB} MiB")
    return archive.read(name)
