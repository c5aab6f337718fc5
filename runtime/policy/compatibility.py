"""Whether a policy suits a rig, field by field."""

import zlib
from collections.abc import Iterator

import msgspec

from runtime.devices.actuator import Actuator
from runtime.policy.file import Policy, metadata_of
from runtime.policy.metadata import PolicyMetadata
from runtime.rig import Joint, Rig, Settings, Task
from runtime.rig.board_setup import encoder_warnings
from runtime.task.setpoints import Setpoints
from runtime.util import BadInput

# How far a rig may differ from the one trained on, as ratios.
MIN_TRAVEL = 0.9
MIN_RESOLUTION = 0.45
TUNED_OVER = "tuned_over"  # in a fine-tuned policy's provenance: the estimates that it supersedes


def check_compatible(metadata: PolicyMetadata, rig: Rig) -> None:
    if found := list(mismatches(metadata.rig.settings, metadata.task, rig.settings)):
        raise BadInput(
            f"The policy does not fit the rig {rig.name}: {'; '.join(found)}.\n"
            "Train one for this rig with `poise train`."
        )


def check_policy(policy: Policy, rig: Rig) -> list[str]:
    """Raises BadInput unless it suits the rig. Returns what the user should be warned of."""
    check_compatible(metadata_of(policy), rig)
    return [*policy_warnings(metadata_of(policy), rig), *encoder_warnings(rig.settings)]


def refuse_virtual_policy(policy: Policy, otherwise: str = ", or pass --uncalibrated") -> None:
    """Call it before a real rig is driven. Such a policy knows only a rig that was made up."""
    if metadata_of(policy).rig.virtual:
        raise BadInput(
            "The policy was trained on measurements of a virtual rig, so it is not for a real "
            f"one.\nTrain one for the real rig with `poise bringup`{otherwise}."
        )


def estimates_digest(rig: Rig) -> int:
    return zlib.crc32(msgspec.json.encode(rig.physics))


def policy_warnings(metadata: PolicyMetadata, rig: Rig) -> Iterator[str]:
    """Differences that the policy may well cope with."""
    superseded = metadata.provenance.get(TUNED_OVER) == estimates_digest(rig)
    if metadata.rig.model_xml.split() != rig.model_xml.split():
        yield f"{rig.settings.model} differs from the model that the policy was trained on."
    elif metadata.rig.physics != rig.physics and rig.identified and not superseded:
        yield "The policy was not trained on the estimates that identified.json now holds."
    if not metadata.rig.settings.randomise.other_bridge_share:
        for name, motor in rig.settings.motors.items():
            if not motor.acts_like(metadata.rig.settings.motors[name]):
                yield f"The policy was trained for a bridge that acts unlike that of {name}."
    if metadata.evaluation.get("solved") is False:
        if metadata.provenance.get("steps") == 0:  # it was designed, or brought from elsewhere
            yield "The policy failed its task on too many simulated rigs."
        else:
            yield "The policy's training ended before it had solved its task."


def mismatches(trained: Settings, task_name: str, settings: Settings) -> Iterator[str]:
    if trained.board.rate_hz != settings.board.rate_hz:
        yield _differs("board.rate_hz", settings.board.rate_hz, trained.board.rate_hz)
    if settings.joints.keys() != trained.joints.keys():
        yield _differs("joints", list(settings.joints), list(trained.joints))
    else:
        for name, joint in settings.joints.items():
            yield from _joint_mismatches(f"joints.{name}", joint, trained.joints[name])
    if settings.motors.keys() != trained.motors.keys():
        yield _differs("motors", list(settings.motors), list(trained.motors))
    else:
        for name, motor in settings.motors.items():
            yield from _motor_mismatches(f"motors.{name}", motor, trained.motors[name])
    task = trained.tasks[task_name]
    if own := settings.tasks.get(task_name):
        yield from _task_mismatches(f"tasks.{task_name}", own, task)
    elif task.goals or task.grasp or task.functions:  # these bring limits, which are the rig's
        yield f"it has no tasks.{task_name}"


def _task_mismatches(path: str, task: Task, trained: Task) -> Iterator[str]:
    followers = [{name: goal.joints for name, goal in t.goals.items()} for t in (task, trained)]
    if followers[0] != followers[1]:
        yield _differs(f"{path}.goals", *followers)
    else:
        for name, goal in task.goals.items():
            then, key = trained.goals[name], f"{path}.goals.{name}"
            if (
                goal.unit != then.unit
                or goal.range[0] >= then.range[1]
                or goal.range[1] <= then.range[0]
            ):
                yield _differs(f"{key}.{goal.keys[0]}", goal.range, then.range)
            if goal.max_speed < then.max_speed:
                yield _differs(f"{key}.{goal.keys[1]}", goal.max_speed, then.max_speed)
    fingers = [t.grasp and t.grasp.fingers for t in (task, trained)]
    if fingers[0] != fingers[1]:
        yield _differs(f"{path}.grasp.fingers", *fingers)


def _joint_mismatches(path: str, joint: Joint, trained: Joint) -> Iterator[str]:
    if joint.unit != trained.unit:
        yield _differs(f"the unit of {path}", joint.unit, trained.unit)
        return
    if bool(joint.travel) != bool(trained.travel) or joint.travel < MIN_TRAVEL * trained.travel:
        yield _differs(f"{path}.travel_{joint.unit}", joint.travel, trained.travel)
    if joint.home == "none" != trained.home:
        yield _differs(f"{path}.home", joint.home, trained.home)
    if bool(joint.duty) != bool(trained.duty):
        yield _differs(f"the sensor of {path}", joint.sensor.KEY, trained.sensor.KEY)
    elif joint.counts_per_unit < MIN_RESOLUTION * trained.counts_per_unit:
        key = f"{path}.{joint.sensor.KEY}.{joint.sensor.scale_key}"
        yield _differs(key, joint.sensor.scale, trained.sensor.scale)


def _motor_mismatches(path: str, motor: Actuator, trained: Actuator) -> Iterator[str]:
    if type(motor) is not type(trained):
        yield _differs(f"the kind of {path}", motor.KEY, trained.KEY)
        return
    for key in motor.mismatches(trained):
        yield _differs(f"{path}.{key}", getattr(motor, key), getattr(trained, key))


def _differs(field: str, here: object, trained: object) -> str:
    here, trained = (f"{v:g}" if isinstance(v, float) else v for v in (here, trained))
    return f"{field} is {here}, but it was trained for {trained}"


def own_task(policy: Policy, rig: Rig) -> Task:
    """The rig's task comes before the policy's copy of it, as its terms are the user's limits."""
    return rig.settings.tasks.get(policy.task, metadata_of(policy).spec.task)


def setpoints_for(policy: Policy, rig: Rig) -> Setpoints:
    return Setpoints(metadata_of(policy).spec.task, own_task(policy, rig))
