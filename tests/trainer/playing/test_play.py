import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete, MultiDiscrete

from benchmarks.harness.rigs import last_json
from runtime import BadInput
from runtime.cli import main
from tests.trainer.toys import CONSOLE
from trainer.playing.keys import action_for, key_map
from trainer.playing.window import Window, pygame


def test_the_keys_that_are_held_choose_the_action():
    axes = key_map(Box(np.float32([0, -2]), np.float32([4, 2])), None)
    held = [set(), {"left"}, {"right", "up", "x"}]
    assert [action_for(keys, axes).tolist() for keys in held] == [[2, 0], [0, 0], [4, 2]]
    choices = key_map(Discrete(3, start=5), None)
    assert [action_for(keys, choices) for keys in ({"1"}, {"3"}, set())] == [5, 7, None]
    atari = key_map(Discrete(3), {("e",): 0, (" ",): 1, (ord("d"), " "): 2})
    assert [action_for(keys, atari) for keys in (set(), {"space"}, {"space", "d"})] == [0, 1, 2]
    with pytest.raises(BadInput, match="--random"):
        key_map(MultiDiscrete([2, 3]), None)


def test_a_game_is_played_from_the_keyboard_until_escape(monkeypatch, capsys):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    down, up = pygame.KEYDOWN, pygame.KEYUP
    events = iter(
        [
            [],
            [(down, "right")],
            [(down, "x"), (up, "x")],
            [],
            [(up, "right")],
            [],
            [(down, "escape")],
        ]
    )
    show = Window.show

    def show_and_type(window, picture):
        show(window, picture)
        for kind, name in next(events):
            pygame.event.post(pygame.event.Event(kind, key=pygame.key.key_code(name)))

    monkeypatch.setattr(Window, "show", show_and_type)
    joypad = "JoypadSpace([[], ['right'], ['right', 'A']])"
    assert (
        main(["play", CONSOLE, "--wrapper", joypad, "--wrapper", "FramePreprocessing", "--json"])
        == 0
    )
    assert last_json(capsys.readouterr().out) == {"returns": [4 + 8 + 4], "lengths": [6]}


def test_with_no_display_it_plays_only_at_random(monkeypatch, capsys):
    monkeypatch.setenv("SDL_VIDEODRIVER", "no_such_driver")
    assert main(["play", "CartPole-v1"]) == 2
    assert "add --random" in capsys.readouterr().err
    results = []
    for seed in "112":
        assert main(["play", "CartPole-v1", "--random", "--seed", seed, "--json"]) == 0
        results.append(last_json(capsys.readouterr().out)["returns"])
    assert (len(results[0]), results[0] == results[1] != results[2]) == (5, True)
