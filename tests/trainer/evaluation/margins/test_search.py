import numpy as np
import pytest

from benchmarks.harness.rigs import edited_rig
from runtime import Policy, load_rig
from runtime.rig.templates import template_names
from trainer.evaluation.episodes import RigEvaluator, evaluate_policy, evaluator_of
from trainer.evaluation.margins import search
from trainer.evaluation.margins.parameters import parameters_of


def test_a_pole_cut_to_either_side_of_its_margin_passes_and_fails(
    trained_policy, cartpole, tmp_path, monkeypatch
):
    chosen = [p for p in parameters_of(cartpole, "swingup") if p.part == "pole"]
    chosen = [p for p in chosen if p.key in ("mass_scale", "length_scale")]
    monkeypatch.setattr(search, "parameters_of", lambda rig, task: chosen)
    policy = Policy(trained_policy)
    length, mass = search.find_margins(evaluator_of(policy), 0.005, 72, seed=0)
    assert (length.name, mass.name) == ("pole length", "pole mass")

    def success(factor):
        """Through model.xml, which shares no code with the search's pinned draws."""
        toml = {"length_scale = [0.9, 1.1]": "length_scale = [1, 1]"}
        xml = {'0 0 0.40"': f'0 0 {0.4 * factor}"'}
        rig = edited_rig(tmp_path / str(factor), toml, xml)
        return evaluate_policy(policy, rig, episodes=48).success_rate

    assert success(length.down.value * 1.08) > 0.9 > success(length.down.value / 1.08)
    assert success(length.up.value / 1.08) > 0.9 > success(length.up.value * 1.08)


def test_only_what_can_matter_is_searched(cartpole):
    names = {parameter.name for parameter in parameters_of(cartpole, "swingup")}
    assert {"pole length", "cart mass", "drive strength", "pole zero", "delay"} <= names
    assert "cart length" not in names
    gripper = {parameter.name for parameter in parameters_of(load_rig("gripper"), "carry")}
    assert {"block payload", "block size", "left friction"} <= gripper
    assert "block_up friction" not in gripper


@pytest.mark.parametrize("template", template_names())
def test_each_parameter_moves_its_own_draw_in_its_own_episode(template, monkeypatch):
    rig, batches = load_rig(template), []
    task = rig.task_name(None)
    monkeypatch.setattr(
        RigEvaluator, "successes", lambda self, batch: batch.reset() or batches.append(batch) or []
    )
    trials = [(p, float(p.value(p.end(1)[0]))) for p in parameters_of(rig, task)]
    search.successes(RigEvaluator(None, rig, task), trials, np.random.default_rng(0))
    for row, (parameter, value) in enumerate(trials):
        drawn = getattr(batches[0].plant.domain, parameter.attribute)
        pinned = drawn[:, parameter.columns[0]] if parameter.columns else drawn
        assert value > parameter.nominal
        assert np.flatnonzero((pinned == value).reshape(len(trials), -1).all(1)).tolist() == [row]
