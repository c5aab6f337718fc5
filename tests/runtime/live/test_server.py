import asyncio
import json
import os
import signal
import socket
import time
from contextlib import ExitStack, suppress
from http.client import HTTPConnection
from queue import SimpleQueue
from urllib.parse import urlsplit

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from benchmarks.harness.rigs import virtual_port
from runtime import BadInput
from runtime.control.session import Session
from runtime.live import channel, page, server
from runtime.live.channel import Channel

PATIENCE_S = 60


@pytest.fixture(scope="module")
def shared():
    """The address of a server, and the commands that it passes on."""
    commands = SimpleQueue()
    pipes = Channel(lambda: [("stage", "train")], commands.put)
    yield pipes.open(), commands
    pipes.close()


def get(address, path, **headers):
    parts = urlsplit(address)
    connection = HTTPConnection(parts.hostname, parts.port, timeout=PATIENCE_S)
    connection.request("GET", path.format(parts.path), headers=headers)
    return connection.getresponse()


def socket_to(address, **options):
    return connect(f"ws{address.removeprefix('http')}socket", proxy=None, **options)


def test_it_serves_its_own_files_on_loopback_and_forbids_all_others(shared):
    address, _ = shared
    assert urlsplit(address).hostname == "127.0.0.1"
    response = get(address, "{}")
    assert b"STOP" in response.read()
    assert "default-src 'none'" in response.headers["Content-Security-Policy"]
    assert b"MIT license" in get(address, "{}plotly.js").read(500)
    assert get(address, "{}", Host="localhost:8000").status == 200  # through a tunnel
    link = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    assert get(address, "{}", **link).status == 200
    assert get(address, "{}../server.py").status == 404


@pytest.mark.parametrize(
    ("path", "headers"),
    [
        ("/", {}),
        ("/stop", {}),
        ("/wrong/stop", {}),
        ("//stop", {}),
        ("{}stop", {"Origin": "http://example.test"}),
        ("{}stop", {"Origin": "http://127.0.0.1:1"}),
        ("{}stop", {"Origin": "null"}),
        ("{}stop", {"Host": "example.test:80"}),
        ("{}stop", {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}),
        ("{}main.js", {"Sec-Fetch-Site": "same-site"}),
    ],
)
def test_a_request_without_the_token_or_from_elsewhere_is_refused(shared, path, headers):
    address, commands = shared
    assert get(address, path, **headers).status == 403
    assert commands.empty()


def test_a_socket_from_another_origin_is_refused_and_so_is_a_page_too_many(shared):
    address, _ = shared
    with pytest.raises(InvalidStatus, match="403"):
        socket_to(address, origin="http://example.test")
    with ExitStack() as pages:
        for _ in range(server.MAX_PAGES):
            assert json.loads(pages.enter_context(socket_to(address)).recv()) == ["stage", "train"]
        with pytest.raises(InvalidStatus, match="503"):
            socket_to(address)


@settings(max_examples=15, derandomize=True, deadline=None, database=None)
@given(
    st.binary(max_size=20)
    | st.text(max_size=20)
    | st.sampled_from(['{"kind":"goal","value":1e999}', '{"kind":"quit"}', "[" * 999, "x" * 9999])
)
def test_junk_closes_its_socket_and_reaches_no_run(shared, junk):
    address, commands = shared
    with socket_to(address) as ws, pytest.raises(ConnectionClosed):  # noqa: PT012
        ws.send(junk)
        while ws.recv(PATIENCE_S):
            pass
    assert commands.empty()


def test_a_flood_is_thinned_to_its_last_value_and_stop_passes_it():
    commands = SimpleQueue()
    pipes = Channel(list, commands.put)
    address = pipes.open()
    with socket_to(address) as ws:
        for value in range(100):
            ws.send(json.dumps({"kind": "goal", "name": "angle", "value": value}))
        values = [commands.get(timeout=PATIENCE_S)["value"]]
        while values[-1] != 99:
            values.append(commands.get(timeout=PATIENCE_S)["value"])
        assert len(values) < 100
        for name in range(1000):  # twenty seconds' worth
            ws.send(json.dumps({"kind": "goal", "name": str(name)}))
        assert get(address, "{}stop").status == 200
        passed = iter(lambda: commands.get(timeout=PATIENCE_S)["kind"], "stop")
        assert len(list(passed)) < 500
        pipes.close()


def test_a_page_that_reads_nothing_costs_no_memory_and_then_skips_ahead(monkeypatch):
    monkeypatch.setattr(server, "MAX_HISTORY_BYTES", 1000)

    class Stuck:
        def __init__(self):
            self.lines, self.freed = [], asyncio.Event()

        async def send(self, line, text):
            self.lines.append(json.loads(line))
            await self.freed.wait()

    async def play():
        feed, stuck = server.Feed(), Stuck()
        sending = asyncio.create_task(feed.send_to(stuck))
        for number in range(2000):
            feed.add(b'["ticks",%d]' % number)
            feed.add(b'["curve",%d]' % number)
            await asyncio.sleep(0)
        assert len(stuck.lines) == 1
        assert sum(map(len, feed.history)) <= 1000
        feed.add(b"")
        stuck.freed.set()
        await sending
        return stuck.lines[1:]

    curve, *ticks = asyncio.run(play())
    assert curve == ["curve", 1999]
    assert [number for _, number in ticks] == list(range(2000 - len(ticks), 2000))


@pytest.mark.skipif(not hasattr(signal, "SIGSTOP"), reason="it freezes a process")
def test_a_frozen_server_holds_up_no_tick_and_a_dead_one_is_warned_of(served, cartpole):
    live, _ = served
    process, warnings = live._channel._server, SimpleQueue()
    with Session(cartpole, virtual_port(cartpole), live).connected() as robot:
        os.kill(process.pid, signal.SIGSTOP)
        for _ in range(3 * page.MAX_WAITING_TICKS):  # far more than its pipe holds
            live.on_tick(robot.tick)
            live._channel.flush()
        assert len(live._ticks) <= page.MAX_WAITING_TICKS
        live._terminal.on_warning = warnings.put
        process.kill()
        assert "use Ctrl-C" in warnings.get(timeout=PATIENCE_S)
        robot.wait(0.2)


def test_stop_ends_a_run_even_if_its_interruption_is_swallowed(served, cartpole):
    live, address = served
    port = virtual_port(cartpole)
    with Session(cartpole, port, live).connected() as robot:
        with suppress(KeyboardInterrupt):
            get(address, "{}stop")
            for _ in range(100 * PATIENCE_S):
                time.sleep(0.01)
        while not live.wants_stop():
            time.sleep(0.01)
        for move in (lambda: robot.arm(1), lambda: robot.drive([500])):
            with pytest.raises(KeyboardInterrupt):
                move()
    assert port.rig.off_at_ms() == 0


def test_the_server_ends_with_its_command():
    pipes = Channel(list, print)
    parts = urlsplit(pipes.open())
    pipes.close()
    assert pipes._server.returncode is not None
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection((parts.hostname, parts.port))


def test_a_base_install_is_told_which_extra_to_add(monkeypatch):
    monkeypatch.setattr(channel, "find_spec", lambda name: None)
    with pytest.raises(BadInput, match=r'pip install "\.\[live\]"'):
        Channel(list, print)
