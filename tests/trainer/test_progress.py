from trainer.progress import TrainingBar

ROW = {"steps": 12_000, "max_steps": 48_000, "practice_success_rate": 0.5}


def test_without_a_terminal_a_line_comes_every_few_seconds_of_each_run(capsys):
    sink = TrainingBar()
    for values in (*(ROW | {"seconds": s} for s in (1, 2, 7)), {}, ROW | {"seconds": 1}):
        sink.on_progress(values)
    assert capsys.readouterr().err == "Training: 12,000 steps, success 50%\n" * 3


def test_a_terminal_gets_a_bar_and_then_its_cursor_back(capsys, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    sink = TrainingBar()
    sink.on_progress(ROW | {"seconds": 1})
    sink.on_progress({})
    shown = capsys.readouterr().err
    assert "12,000 steps, success 50%" in shown
    assert shown.endswith("\x1b[?25h")
