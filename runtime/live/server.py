"""The page's server: python -m runtime.live.server

Each line on stdin is `["TOPIC",VALUE]`, and goes to every page as it is. Of `ticks` it keeps the
latest few minutes, and of any other topic only the last line. Its first line on stdout is its
address, and each later one is a command from a page. It ends when stdin does.
"""

import asyncio
import logging
import secrets
import signal
import sys
import threading
from collections import deque
from contextlib import suppress
from http import HTTPStatus
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from websockets.asyncio.server import ServerConnection, serve
from websockets.datastructures import Headers
from websockets.exceptions import ConnectionClosed
from websockets.http11 import Request, Response

MAX_PAGES = 8
MAX_HISTORY_BYTES = 8 << 20
MAX_COMMAND_BYTES, MAX_WAITING_COMMANDS = 2048, 64
COMMAND_EVERY_S = 0.02  # so that a flood takes next to nothing from the control loop
FAREWELL_S = 1.0  # for which a page that is behind is waited for
HOSTS = ("127.0.0.1", "localhost")
TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
POLICY = (
    "default-src 'none'; script-src 'self'; connect-src 'self'; style-src 'self' 'unsafe-inline'; "
    "img-src 'self' data: blob:; frame-ancestors 'none'; base-uri 'none'; form-action 'none'"
)


class Command(msgspec.Struct, forbid_unknown_fields=True):
    kind: Literal["stop", "goal", "gain", "controller", "answer", "key"]
    name: Annotated[str, msgspec.Meta(max_length=1000)] = ""
    value: float = 0.0


class Feed:
    """All pages share it, and each keeps only its place. So a slow one costs no memory."""

    def __init__(self) -> None:
        self.latest: dict[bytes, bytes] = {}
        self.history, self._bytes, self.count = deque[bytes](), 0, 0  # lines of ticks; and ever
        self.changed, self.ended = asyncio.Event(), False

    def add(self, line: bytes) -> None:
        if not line:
            self.ended = True
        elif (topic := line.split(b'"', 2)[1]) != b"ticks":
            self.latest[topic] = line
        else:
            self.history.append(line)
            self._bytes, self.count = self._bytes + len(line), self.count + 1
            while self._bytes > MAX_HISTORY_BYTES:
                self._bytes -= len(self.history.popleft())
        self.changed.set()
        self.changed = asyncio.Event()

    async def send_to(self, page: ServerConnection) -> None:
        sent, place = dict[bytes, bytes](), 0
        while True:
            place = max(place, self.count - len(self.history))
            if topics := [
                topic for topic, line in self.latest.items() if sent.get(topic) is not line
            ]:
                line = sent[topics[0]] = self.latest[topics[0]]
            elif place < self.count:
                line, place = self.history[place - self.count], place + 1
            elif self.ended:
                return
            else:
                await self.changed.wait()
                continue
            await page.send(line, text=True)
            await asyncio.sleep(0)  # a page that is catching up must not hold up a Stop


class Server:
    def __init__(self) -> None:
        self._token, self._feed = secrets.token_urlsafe(16), Feed()
        self._pages: set[asyncio.Task[None]] = set()
        self._waiting: dict[tuple[str, str], Command] = {}  # a newer one replaces an older
        self._has_waiting, self._stopped = asyncio.Event(), False
        plotly = find_spec("plotly")
        assert plotly
        self._files = {path.name: path for path in Path(__file__).with_name("static").iterdir()}
        self._files["plotly.js"] = Path(str(plotly.origin)).parent / "package_data/plotly.min.js"

    async def run(self) -> None:
        loop, feed = asyncio.get_running_loop(), self._feed

        def read_stdin() -> None:  # a thread, as Windows cannot wait on a pipe
            for line in sys.stdin.buffer:
                loop.call_soon_threadsafe(feed.add, line)
            loop.call_soon_threadsafe(feed.add, b"")

        server = await serve(
            self._attend, HOSTS[0], 0, process_request=self._respond, compression=None,
            max_size=MAX_COMMAND_BYTES, close_timeout=FAREWELL_S, server_header=None,
        )  # fmt: skip
        port = next(iter(server.sockets)).getsockname()[1]
        _say(f"http://{HOSTS[0]}:{port}/{self._token}/".encode())
        threading.Thread(target=read_stdin, daemon=True).start()
        passing_on = asyncio.create_task(self._pass_on_commands())
        while not feed.ended:
            await feed.changed.wait()
        passing_on.cancel()
        server.close(close_connections=False)
        with suppress(TimeoutError):
            await asyncio.wait_for(server.wait_closed(), FAREWELL_S)

    def _respond(self, page: ServerConnection, request: Request) -> Response | None:
        """None lets the request become a socket."""
        token, slash, name = request.path.partition("?")[0].removeprefix("/").partition("/")
        if not _is_local(request.headers, is_entry=not name):
            return _response(HTTPStatus.FORBIDDEN, b"Only the page itself may ask.")
        if not (
            slash and secrets.compare_digest(token.encode(errors="replace"), self._token.encode())
        ):
            return _response(HTTPStatus.FORBIDDEN, b"Open the whole address that Poise printed.")
        if name == "socket":
            too_many = _response(HTTPStatus.SERVICE_UNAVAILABLE, b"Too many pages are open.")
            return too_many if len(self._pages) >= MAX_PAGES else None
        if name == "stop":  # which works however full or broken the page's socket is
            self._take(Command("stop"))
            return _response(HTTPStatus.OK, b"Stopping.")
        if path := self._files.get(name or "index.html"):
            return _response(HTTPStatus.OK, path.read_bytes(), TYPES[path.suffix])
        return _response(HTTPStatus.NOT_FOUND, b"There is no such file.")

    async def _attend(self, page: ServerConnection) -> None:
        self._pages.add(listening := asyncio.create_task(self._listen_to(page)))
        sending = asyncio.create_task(self._feed.send_to(page))
        try:
            await asyncio.wait([listening, sending], return_when=asyncio.FIRST_COMPLETED)
        finally:
            self._pages.remove(listening)
            listening.cancel()
            sending.cancel()

    async def _listen_to(self, page: ServerConnection) -> None:
        with suppress(ConnectionClosed, msgspec.DecodeError):
            async for message in page:
                self._take(msgspec.json.decode(message, type=Command))
                await asyncio.sleep(COMMAND_EVERY_S / 10)

    def _take(self, command: Command) -> None:
        key = command.kind, command.name * (command.kind != "controller")
        if command.kind == "stop" and not self._stopped:
            self._stopped = True
            _say(msgspec.json.encode(command))
        elif not self._stopped and (
            key in self._waiting or len(self._waiting) < MAX_WAITING_COMMANDS
        ):
            self._waiting[key] = command
            self._has_waiting.set()

    async def _pass_on_commands(self) -> None:
        while await self._has_waiting.wait():
            self._has_waiting.clear()
            while self._waiting:
                _say(msgspec.json.encode(self._waiting.pop(next(iter(self._waiting)))))
                await asyncio.sleep(COMMAND_EVERY_S)


def _is_local(headers: Headers, is_entry: bool) -> bool:
    """The host's name defeats DNS rebinding. Its port is free, so that a tunnel works."""
    hosts, origins = headers.get_all("Host"), headers.get_all("Origin")
    if len(hosts) != 1 or hosts[0].rpartition(":")[0] not in HOSTS:
        return False
    # An image or a script of another site's sends no origin. A link may lead to the page itself.
    is_link = is_entry and headers.get_all("Sec-Fetch-Dest") == ["document"]
    is_foreign = set(headers.get_all("Sec-Fetch-Site")) - {"same-origin", "none"}
    return origins in ([], [f"http://{hosts[0]}"]) and (is_link or not is_foreign)


def _response(status: HTTPStatus, body: bytes, kind: str = "text/plain") -> Response:
    headers = {
        "Content-Type": f"{kind}; charset=utf-8",
        "Content-Length": str(len(body)),
        "Connection": "close",
        "Cache-Control": "no-store",
        "Content-Security-Policy": POLICY,
        "Referrer-Policy": "no-referrer",
        "X-Content-Type-Options": "nosniff",
    }
    return Response(status.value, status.phrase, Headers(headers), body)


def _say(line: bytes) -> None:
    with suppress(OSError):  # the command has died, and stdin is about to end
        sys.stdout.buffer.write(line + b"\n")
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # it has still to tell the pages how it ended
    logging.disable()  # a browser that hangs up is no news for the terminal
    asyncio.run(Server().run())
