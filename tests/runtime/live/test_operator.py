import io
import sys

from runtime.live.operator import PageOperator
from runtime.sinks import Sink


def test_the_page_answers_only_the_request_that_it_shows_and_outlives_stdin(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.StringIO())
    shown = []
    operator = PageOperator(False, Sink(), False, shown.append)
    operator.ask("let_hang", joint="pole")
    operator._take(None)
    assert not operator.done()
    assert shown[-1]["words"] == "Let the pole hang at rest."
    operator.answer(first := shown[-1]["number"])
    assert operator.done()
    assert shown[-1] == {}

    operator.ask("confirm")
    operator.answer(first)  # a second click, or a second page
    assert not operator.done()
    operator._take("\n")  # at the terminal
    assert operator.done()
