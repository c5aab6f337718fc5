"""A learned policy that hands over to an LQG once it has the pole up, and so stands still.

Learning finds a swing-up that suits many rigs, but it balances restlessly, as it has no memory in
which to estimate a speed or a zero. The learned policy takes back over after any hard shove.

The graph's `state` is optional. Run without it, the graph is the learned policy alone.
"""

import numpy as np
import onnx
from onnx import numpy_helper

from runtime.rig import Rig
from runtime.signals.spec import PolicySpec
from runtime.util import BadInput
from trainer.designing import lqg
from trainer.designing.expression import Expression
from trainer.designing.law import Catch, Region, Signals, law_graph
from trainer.designing.plant import DesignPlant
from trainer.designing.tuning import tuning_for
from trainer.designing.wishes import Wishes

LEARNED = "learned_action"
CALM_S = 0.3  # for which the pole must be near upright, while the filter settles
MOST_LEAN_RAD, MOST_DUTIES = 0.14, 3.0  # the second is in usual duties
MOST_REACH_SHARE = 0.5


class HandOver:
    def __init__(self, plant: DesignPlant, spec: PolicySpec) -> None:
        self._plant, self._spec, self._tuning = plant, spec, tuning_for(plant)
        self._compensator = lqg.design(plant, Wishes(), self._tuning)._replace(k_of=None)

    def added_to(self, learned: onnx.ModelProto) -> onnx.ModelProto:
        def act(signals: Signals, nothing: Expression) -> tuple[Expression, Expression]:
            signals.tape.constants += learned.graph.initializer
            signals.tape.nodes += map(_with_output_renamed, learned.graph.node)
            return Expression(signals.tape, LEARNED), nothing

        plant = self._plant
        near = Region(MOST_LEAN_RAD, min(MOST_DUTIES * plant.usual_duty, 1.0), MOST_REACH_SHARE)
        catch = Catch(act, 0, near, near, round(CALM_S / plant.linear.period_s))
        model = law_graph(plant, self._spec, self._compensator, self._tuning, catch)
        width = model.graph.input[1].type.tensor_type.shape.dim[1].dim_value
        unset = numpy_helper.from_array(np.zeros((1, width), np.float32), "state")
        model.graph.initializer.append(unset)
        return model


def hand_over_for(rig: Rig, task: str, spec: PolicySpec) -> HandOver | None:
    """None unless the task is to balance every pole, by any duty at every tick."""
    own, joints = rig.task(task), rig.settings.joints
    judged = {term.joint for term in own.successes if term.joint and not term.limit.of_speed}
    poles = {name for name, joint in joints.items() if joint.hangs}
    if not poles or judged != poles or own.functions or spec.choices or own.action_repeat > 1:
        return None
    try:
        plant = DesignPlant(rig, task)
        return HandOver(plant, spec) if plant.falls else None
    except BadInput:  # no linear controller can hold it, though a learned one may
        return None


def without_hand_over(model: onnx.ModelProto) -> onnx.ModelProto:
    """The learned policy alone. Any other graph is given back as it is."""
    if not any(LEARNED in node.output for node in model.graph.node):
        return model
    learned = onnx.utils.Extractor(onnx.shape_inference.infer_shapes(model))
    model = learned.extract_model(["obs"], [LEARNED])
    model.graph.node[-1].output[0] = model.graph.output[0].name = "action"
    del model.graph.value_info[:]
    return model


def _with_output_renamed(node: onnx.NodeProto) -> onnx.NodeProto:
    renamed = onnx.NodeProto()
    renamed.CopyFrom(node)
    renamed.output[:] = [LEARNED if name == "action" else name for name in node.output]
    return renamed
