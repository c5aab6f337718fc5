"""The one form that every designed controller takes, and its margins on the linearised rig."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from runtime.util.arrays import Floats
from sim.physics.linearisation import speed_name
from trainer.designing.plant import DesignPlant

MOST_GAIN_DB, MOST_PHASE_DEG, MOST_DELAY_S = 40.0, 180.0, 0.5
SCANNED, HALVINGS = 60, 12
USUAL_CHANGES = ((0.6, 0.0), (1.6, 0.0), (1.0, 0.015))  # of the gain, and of the delay in s
STABLE_RADIUS = 1 + 1e-7  # a mode that only stands still, such as a cart left alone, is let pass


class Compensator(NamedTuple):
    """At each tick, z = f z + g y + h u, with the tick's readings y and the last input u.

    The input is then -k z. The memory z begins with an estimate of the plant's states.
    """

    f: Floats
    g: Floats
    h: Floats
    k: Floats
    gains: dict[str, list[float]]  # for the user: by what each multiplies, for each motor
    # The k for other gains, of shape (motors, gains). It is affine.
    k_of: Callable[[Floats], Floats] | None = None
    on_errors: bool = True  # y and u are differences from the goals, and not from the equilibrium


@dataclass(frozen=True)
class LoopMargins:
    """How far all the motors' inputs can be changed before the linear loop is unstable."""

    gain_down_db: float
    gain_up_db: float
    phase_deg: float
    delay_s: float  # beyond the rig's own


def closed_loop(
    plant: DesignPlant, compensator: Compensator, gain: complex = 1.0, more_delay_s: float = 0.0
) -> np.ndarray:
    """Its state is the plant's, that of one tick before, the memory, and the last input."""
    a, b, _, _ = plant.linear.discrete(plant.linear.delay_s + more_delay_s)
    widths = len(a), plant.size, len(compensator.f), plant.motors
    now, before, memory, last = np.split(np.eye(sum(widths)), np.cumsum(widths)[:-1])
    of_now, of_before = _reading_matrices(plant)
    readings = of_now @ now[: plant.size] + of_before @ before
    memory = compensator.f @ memory + compensator.g @ readings + compensator.h @ last
    inputs = -compensator.k @ memory
    return np.vstack([a @ now + gain * b @ inputs, now[: plant.size], memory, inputs])


def closed_loop_poles(plant: DesignPlant, compensator: Compensator) -> np.ndarray:
    """In 1/s, the slowest first, without those that die away within a tick."""
    values = np.linalg.eigvals(closed_loop(plant, compensator)).astype(complex)
    poles = np.log(values[np.abs(values) > 0.05]) / plant.linear.period_s
    return np.sort_complex(poles.round(4) + 0.0)[::-1]


def is_stable(loop: np.ndarray) -> bool:
    return bool(np.abs(np.linalg.eigvals(loop)).max() < STABLE_RADIUS)


def loop_margins(plant: DesignPlant, compensator: Compensator) -> LoopMargins:
    """Of a loop that is stable. Each is at most the end of its search."""

    def edge(most: float, changed: Callable[[float], tuple[complex, float]]) -> float:
        def holds(amount: float) -> bool:
            return is_stable(closed_loop(plant, compensator, *changed(amount)))

        step = most / SCANNED
        good = next((n * step for n in range(SCANNED) if not holds((n + 1) * step)), most)
        for _ in range(HALVINGS * (good < most)):
            step /= 2
            good += step * holds(good + step)
        return float(f"{good:.3g}")

    return LoopMargins(
        gain_down_db=edge(MOST_GAIN_DB, lambda db: (10 ** (-db / 20), 0.0)),
        gain_up_db=edge(MOST_GAIN_DB, lambda db: (10 ** (db / 20), 0.0)),
        phase_deg=edge(MOST_PHASE_DEG, lambda deg: (np.exp(-1j * math.radians(deg)), 0.0)),
        delay_s=edge(MOST_DELAY_S, lambda delay_s: (1.0, delay_s)),
    )


def first_robust(plant: DesignPlant, compensators: Iterable[Compensator]) -> Compensator:
    """The first with the usual margins, or else the one that is nearest to having them."""
    tried = []
    for each in compensators:
        loops = [closed_loop(plant, each, *change) for change in USUAL_CHANGES]
        tried.append((max(np.abs(np.linalg.eigvals(loop)).max() for loop in loops), each))
        if tried[-1][0] < STABLE_RADIUS:
            break
    return min(tried, key=lambda pair: pair[0])[1]


def _reading_matrices(plant: DesignPlant) -> tuple[Floats, Floats]:
    """For this tick's states and the last's. A speed is read as its mean over the tick."""
    now = plant.rows(plant.readings)
    before = np.zeros_like(now)
    for joint in plant.settings.joints:
        row = plant.readings.index(speed_name(joint))
        if joint in plant.states:
            now[row] = plant.rows([joint])[0] / plant.linear.period_s
            before[row] = -now[row]
        else:
            before[row] = now[row] = now[row] / 2
    return now, before
