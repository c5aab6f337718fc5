"""What a network takes in and gives out, whether it is for a rig or a Gymnasium environment."""

from typing import NamedTuple

from runtime.signals.spec import PolicySpec

RULED_OUT = -1e9  # finite, as a probability of 0 times a logarithm of -inf would be NaN


class Spaces(NamedTuple):
    observation_shape: tuple[int, ...]  # (numbers,), or the (height, width, channels) of bytes
    outputs: int
    choices: int = 0  # of each output; 0 if it is a real number from -1 to 1
    privileged: int = 0  # numbers of the privileged observation, which only a critic may see
    mirror_signs: tuple[float, ...] | None = None  # of the observation, then of the privileged one
    brightest: int = 255  # of an image, which may be a grid of small codes
    sizes: tuple[int, ...] = ()  # each output's own choices, if they differ; `choices` is the most

    @property
    def is_image(self) -> bool:
        return len(self.observation_shape) > 1

    @property
    def choice_mask(self) -> list[list[float]]:
        """Added to heads, (outputs, choices), it rules out the choices that an output lacks."""
        return [[0.0] * size + [RULED_OUT] * (self.choices - size) for size in self.sizes]

    @property
    def state_shape(self) -> tuple[int, ...]:
        """A state is an observation with the privileged observation after it."""
        *rest, last = self.observation_shape
        return *rest, last + self.privileged


def spaces_of(spec: PolicySpec) -> Spaces:
    return Spaces((len(spec.features),), len(spec.outputs), spec.choices)
