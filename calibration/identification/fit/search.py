"""Works out a log's signs, zeros and units, by trying each with a quick fit."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from calibration.identification.fit.least_squares import Fit, fit
from calibration.identification.logs import conventions
from calibration.identification.logs.columns import ZERO
from calibration.identification.logs.conventions import Axis, Convention
from calibration.identification.logs.log import Log, Segment, period_s
from calibration.identification.model.parameters import MAX_DELAY_S, Freedom, ParameterSpace
from calibration.identification.model.windows import Smoother, cut_windows
from runtime.util import BadInput
from runtime.util.arrays import Floats
from sim.physics.mechanism import Mechanism
from sim.physics.model import build_model


class Effort(NamedTuple):
    windows: int
    iterations: int


QUICK = Effort(windows=24, iterations=8)
ROUGH = Effort(windows=12, iterations=3)
SHORTLIST = 3  # of the rough fits, for a quick one
QUICK_SAMPLES = 6  # in a window, at least: fitting its start uses up two
# Scores are logarithms of errors, so these are ratios.
BETTER, GUESSING, REVERSING, HOPELESS = 0.03, 0.15, 0.02, 0.7
PRIOR_WEIGHT = 0.004
# Poise measures its link. What is left is the lag of the motor's current and of a belt.
LAG_S = (-0.003, 0.015)
OWN_ZERO_STD, FOREIGN_ZERO_STD = 0.02, 0.15

Choice = tuple[int, ...]  # an option for each joint, then for each motor


class Search:
    def __init__(
        self, mechanism: Mechanism, log: Log, segments: list[Segment], say: Callable[[str], None]
    ) -> None:
        """`segments` are those to fit, and `log` is any of the logs that they came from."""
        self._mechanism, self._log, self._segments, self._say = mechanism, log, segments, say
        self._settings = settings = mechanism.rig.settings
        # From each segment's own samples, as its commands may reach into what is held out.
        commands = np.concatenate([s.commands[s.command_indices(s.time_s)] for s in segments])
        self._extremes = np.column_stack([commands.min(axis=0), commands.max(axis=0)])
        self._drives = [
            self._drive_options(n, commands[:, m]) for m, n in enumerate(settings.motors)
        ]
        self.driven = [
            name for m, name in enumerate(settings.motors) if self._peak(m, self._drives[m][0][1])
        ]
        self._axes = [self._options(j, name) for j, name in enumerate(settings.joints)]
        self._scored = cache(self._score_anew)

    def as_written(self) -> Convention:
        return self._convention((0,) * (len(self._axes) + len(self._drives)))

    def best(self) -> Convention:
        """Changes one joint at a time, so that the cost grows with their sum, not their product."""
        names = list(self._settings.joints)
        # A symmetric rig fits as well in a mirror. Driven joints go last, and so keep their signs.
        order = sorted(range(len(names)), key=lambda j: names[j] in self._settings.driven_joints)
        best, before = (0,) * (len(names) + len(self._drives)), None
        while best != before:
            first, before = before is None, best
            for j in order:
                others = self._variations(best, j, with_motors=first and j == order[0])
                for other in self._shortlist(others, best):
                    theirs, ours = (self.score(self._convention(c)) for c in (other, best))
                    if theirs < ours - BETTER:
                        best = other
        return self._convention(best) if self._log.own else self._settled(self._convention(best))

    def quick_fit(self, convention: Convention) -> Fit:
        return self._scored(convention, QUICK)[0]

    def score(self, convention: Convention) -> float:
        """What a quick fit leaves unexplained, and how far it strays from the rig."""
        return self._scored(convention, QUICK)[1]

    def parameters(self, convention: Convention) -> ParameterSpace:
        axes = zip(self._settings.joints, convention.axes, strict=True)
        unscaled = [name for name, axis in axes if axis.guessed]
        if self._log.own and len(self._log.link_delays_s):
            return ParameterSpace(self._mechanism, Freedom(self.driven, LAG_S, OWN_ZERO_STD))
        # A logger may write a command a row after the one that it acted on.
        delays_s = -min(period_s(self._segments), MAX_DELAY_S), MAX_DELAY_S
        prior_std = OWN_ZERO_STD if self._log.own else FOREIGN_ZERO_STD
        return ParameterSpace(self._mechanism, Freedom(self.driven, delays_s, prior_std, unscaled))

    def _shortlist(self, others: list[Choice], best: Choice) -> list[Choice]:
        """Poise's own log has only its signs in doubt, which a rough fit mostly settles."""

        def rough(choice: Choice) -> float:
            return self._scored(self._convention(choice), ROUGH)[1]

        hopeless = rough(best) + HOPELESS if self._log.own else np.inf
        return [other for other in sorted(others, key=rough)[:SHORTLIST] if rough(other) < hopeless]

    def _variations(self, choice: Choice, j: int, with_motors: bool) -> list[Choice]:
        """One wrong sign can pass for another, so at first each goes with a motor reversed too."""
        varied = [(*choice[:j], option, *choice[j + 1 :]) for option in range(len(self._axes[j]))]
        places = enumerate(self._settings.motors, len(self._axes))
        flipped = [
            (*each[:place], option, *each[place + 1 :])
            for place, name in places
            for each in (varied if with_motors else [choice])
            for option in range(len(self._drives[place - len(self._axes)]))
            if name in self.driven and option != each[place]
        ]
        return [other for other in varied + flipped if other != choice]

    def _options(self, j: int, name: str) -> list[Axis]:
        joint = self._settings.joints[name]
        if self._log.own:
            middle = 2 * joint.rest
            return [Axis(joint.unit), Axis(joint.unit, -1.0, middle)]
        if name not in self._log.units:
            return [Axis(joint.unit)]
        logged = [segment.positions[:, j] for segment in self._segments]
        zero_matters = bool(self._mechanism.zero_matters[j])
        return list(conventions.plausible_axes(joint, logged, self._log.units[name], zero_matters))

    def _drive_options(self, name: str, commands: Floats) -> list[tuple[int, float]]:
        """Each is a sign, and the command at which the motor is off."""
        stated = self._log.units.get(name + ZERO)
        centres = [0.0] if self._log.own else conventions.plausible_centres(commands, stated)
        return [(sign, centre) for centre in centres for sign in (1, -1)]

    def _peak(self, m: int, centre: float) -> float:
        return float(np.abs(self._extremes[m] - centre).max())

    def _convention(self, choice: Choice) -> Convention:
        names = list(self._settings.joints)
        axes = [options[option] for options, option in zip(self._axes, choice, strict=False)]
        fulls, centres, limits = [], [], []
        for m, (name, motor) in enumerate(self._settings.motors.items()):
            sign, centre = self._drives[m][choice[len(axes) + m]]
            size = 1.0 if self._log.own else self._peak(m, centre) or 1.0
            unit = self._log.units.get(name, "")
            stated = conventions.stated_full_command(motor, unit, centre, size)
            size = min(size, stated or size)
            limits.append(1.0 if stated else np.inf)
            # A motor turns round with its joint, or no single change could reverse the pair.
            fulls.append(float(sign * np.sign(axes[names.index(motor.joint)].scale) * size))
            centres.append(centre)
        return Convention(tuple(axes), tuple(fulls), tuple(centres), tuple(limits))

    def _score_anew(self, convention: Convention, effort: Effort) -> tuple[Fit, float]:
        self._say("Trying signs, zeros and units")
        segments = list(map(convention, self._segments))
        seconds = max(self._mechanism.time_scale_s, QUICK_SAMPLES * period_s(segments))
        windows = cut_windows(segments, seconds, Smoother(), 10 * QUICK.windows)
        if windows is None:
            raise BadInput(f"{self._log.path} is too short to fit; record for longer.")
        lively = windows.liveliness >= np.quantile(windows.liveliness, 1 / 3)
        windows = windows.take(np.flatnonzero(lively)).spread_out(effort.windows)
        quick = fit(self.parameters(convention), windows, effort.iterations)
        bends = np.sqrt(np.mean(windows.bends**2, axis=0))
        score = np.mean(np.log(quick.noise / (bends + quick.noise))[self._mechanism.logged])
        score += PRIOR_WEIGHT * quick.point @ quick.point
        score += sum(GUESSING * a.guessed + REVERSING * (a.scale < 0) for a in convention.axes)
        return quick, float(score)

    def _settled(self, convention: Convention) -> Convention:
        """With the fitted zeros, and each command's scale: so far its peak stood for full duty."""
        mechanism, candidate = self._mechanism, self.quick_fit(convention).candidate
        convention = convention.refined(candidate.gains, candidate.zeros)
        heavier = build_model(candidate.rig, with_objects=False).dof_M0 / mechanism.model.dof_M0
        fulls = list(convention.full_commands)
        for m, (name, motor) in enumerate(self._settings.motors.items()):
            if name in self.driven:
                fitted = candidate.rig.settings.motors[name]
                stronger = (fitted.stall or 1) / (motor.stall or 1)
                dof = mechanism.model.joint(motor.joint).dofadr[0]
                peak = self._peak(m, centre := convention.centres[m])
                implied = float(peak * heavier[dof] / stronger)
                size = conventions.stated_full_command(motor, self._log.units[name], centre, peak)
                size = size or conventions.guessed_full_command(motor, centre, peak, implied)
                fulls[m] = float(np.copysign(size, fulls[m]))
        return replace(convention, full_commands=tuple(fulls))
