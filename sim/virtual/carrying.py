"""The simulated operator's hold on a rig that stands on its wheels."""

import math

import numpy as np

from sim.physics.plant import Plant

LIFT_M, LIFTING_M_S = 0.1, 0.3
TOP_M = 0.15  # above the axle, where fingers hold it
FINGERS_N_M, FINGERS_N_S_M, TWIST_N_M_S = 150.0, 6.0, 0.01


class Carrying:
    """`how` is "lifted", "stood" or None. Whoever sets it also brings the pitch upright."""

    def __init__(self, plant: Plant) -> None:
        assert plant.rolling
        self._plant, self._rolling = plant, plant.rolling
        self.how: str | None = None
        self._height_m, self._top_m = 0.0, np.zeros(2)

    @property
    def is_moving(self) -> bool:
        return self._height_m != LIFT_M * (self.how == "lifted")

    def act(self, elapsed_ms: int, gripped: bool) -> None:
        """While it is `gripped`, another hold keeps its pitch."""
        positions, speeds, forces = self._plant.first_state()
        rolling, stride_m = self._rolling, LIFTING_M_S * elapsed_ms / 1000
        floor, pitch, heading = rolling.slides[:2], rolling.pitch, rolling.heading
        if self._height_m or self.how == "lifted":
            wanted_m = LIFT_M * (self.how == "lifted")
            self._height_m = min(
                max(wanted_m, self._height_m - stride_m), self._height_m + stride_m
            )
            positions[rolling.slides[2]], speeds[[*rolling.slides, heading]] = self._height_m, 0.0
        ahead = TOP_M * np.array([math.cos(positions[heading]), math.sin(positions[heading])])
        top_m = positions[floor] + ahead * math.sin(positions[pitch])
        if self.how == "stood" and not gripped:
            pull_n = FINGERS_N_M * (self._top_m - top_m) - FINGERS_N_S_M * (
                speeds[floor] + ahead * speeds[pitch]
            )
            forces[[*floor, pitch, heading]] = (
                *pull_n,
                pull_n @ ahead,
                -TWIST_N_M_S * speeds[heading],
            )
        else:
            self._top_m = top_m

    def hold(self, how: str | None) -> None:
        self.how, self._plant.first_state()[2][:] = how, 0.0
