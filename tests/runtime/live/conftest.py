from contextlib import closing

import pytest

from runtime.live.page import LivePage
from runtime.sinks import Sink


@pytest.fixture
def served(cartpole):
    """A page with no command behind it, and its address."""
    with closing(LivePage(Sink(), "run", cartpole, as_json=False, rehearses=False)) as page:
        yield page, page.open()
