"""Reply times at 200 Hz with the live page open twice, beside those of a run without `--live`.

    python -m benchmarks.host.live [ROUNDS] [idle]

Two `poise run --log` answer the boards of `reply_time`, half a tick apart, and one has `--live`.
Each round times ten seconds with no page open, ten with two pages in Chromium, and five with one
page that floods the server and one that reads nothing. At the end a page presses Stop.
Linux only. It needs `chromium`, which draws on the CPU where there is no graphics card. With `idle`
it gets only the time that nothing else wants, as on a computer with cores to spare.
"""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from array import array
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from multiprocessing import get_context
from pathlib import Path

import numpy as np

from benchmarks.harness.scripted_board import (
    POISE,
    ScriptedBoard,
    run_arguments,
    write_rig_and_policy,
)
from benchmarks.host.reply_time import HOMING_S, Line, play_a_second, resident_mib
from runtime import load_rig
from runtime.rig.board_setup import wiring_of

BLOCKS_S = {"no page": 10, "two pages": 10, "a flood": 5}
_open = {}  # in the browser's process


class WatchedLine(Line):
    disarmed_s = None

    def serve(self) -> None:
        was_armed = self.board.armed
        super().serve()
        if was_armed and not self.board.armed:
            self.disarmed_s = time.perf_counter()


def show(block: str, address: str) -> None:
    from playwright.sync_api import expect, sync_playwright

    if not _open:
        flags = ["--enable-unsafe-swiftshader"]
        _open["playwright"] = sync_playwright().start()
        chromium = _open["playwright"].chromium
        browser = chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        _open["pages"] = [browser.new_page(viewport={"width": 1366, "height": 768}) for _ in "ab"]
    for page in _open["pages"]:
        page.goto(address if block == "two pages" else "about:blank")
        if block == "two pages":
            expect(page.locator("#status")).to_contain_text("Running", timeout=60_000)
            page.wait_for_timeout(1000)


def flood(address: str, seconds: float) -> None:
    from websockets.sync.client import connect

    socket, end_s = f"ws{address.removeprefix('http')}socket", time.perf_counter() + seconds
    options = {"proxy": None, "max_queue": 1, "close_timeout": 0}
    with connect(socket, **options), connect(socket, **options) as flooding:
        while time.perf_counter() < end_s:
            for _ in range(20):
                flooding.send(json.dumps({"kind": "goal", "name": "x", "value": end_s}))
            time.sleep(0.01)  # or it would be its own CPU that was measured


def give_way() -> None:
    os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))


def close_browser() -> None:
    if _open:
        _open["playwright"].stop()


def press_stop() -> float:
    page = _open["pages"][0]
    page.hover("#stop")
    pressed_s = time.perf_counter()  # which is one clock for all processes
    page.mouse.down()
    return pressed_s


def main(folder: Path, rounds: int, idle: bool) -> None:
    with ExitStack() as stack:
        spawn = get_context("spawn")
        with ProcessPoolExecutor(1, spawn) as elsewhere:  # so that torch stays out
            rig, policy = elsewhere.submit(write_rig_and_policy, folder).result()
        browser = stack.enter_context(ProcessPoolExecutor(1, spawn))
        stack.callback(browser.submit, close_browser)
        if idle:
            browser.submit(give_way).result()
        fingerprint = wiring_of(load_rig(rig).settings).fingerprint
        lines = {name: WatchedLine(ScriptedBoard(fingerprint)) for name in ("without", "with")}
        terminal, screen = os.openpty()
        for name, line in lines.items():
            command = [POISE, *run_arguments(rig, policy, os.ttyname(line.far_end)), "--json"]
            host = subprocess.Popen(
                [*command, "--log", folder / f"{name}.csv", *["--live"] * (name == "with")],
                stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=screen,
            )  # fmt: skip
            stack.enter_context(host)
            stack.callback(host.send_signal, signal.SIGTERM)
            host.stdin.write(b"\n\n")  # the cart is centred, and the pole hangs
            host.stdin.close()

        def play(timed: bool = False) -> None:
            play_a_second(list(lines.values()), terminal, timed)

        def meanwhile(future):
            while not future.done():
                play()
            return future.result()

        for _ in range(HOMING_S):
            if not all(line.board.armed for line in lines.values()):
                play()
        address = json.loads(host.stdout.readline())["live"]
        replies_s, memory_mib = defaultdict(list), []
        for _ in range(rounds):
            for block, seconds in BLOCKS_S.items():
                print(f"{block}...", file=sys.stderr)
                meanwhile(browser.submit(show, block, address))
                if block == "a flood":
                    browser.submit(flood, address, seconds + 1)
                play()
                for _ in range(seconds):
                    play(timed=True)
                for name, line in lines.items():
                    assert line.board.armed, f"The run {name} --live has ended."
                    missed = [np.nan] * (line.ticks - len(line.replies_s))
                    replies_s[name, block] += [*line.replies_s, *missed]
                    line.replies_s, line.ticks = array("d"), 0
            memory_mib.append(resident_mib(host))
        meanwhile(browser.submit(show, "two pages", address))
        pressed_s = meanwhile(browser.submit(press_stop))
        play()
        report(replies_s)
        print(f"The run's memory went from {memory_mib[0]:.1f} to {memory_mib[-1]:.1f} MiB.")
        stop_ms = 1000 * (lines["with"].disarmed_s - pressed_s)
        print(f"The board was disarmed {stop_ms:.0f} ms after Stop was pressed.")


def report(replies_s: dict[tuple[str, str], list[float]]) -> None:
    print("| Run | Meanwhile | Ticks | p50, ms | p99, ms | Missed |\n|---|---|---|---|---|---|")
    p99 = {}
    for (name, block), times_s in replies_s.items():
        p50, p99[name, block] = 1000 * np.nanpercentile(times_s, [50, 99])
        cells = f"{len(times_s)} | {p50:.3f} | {p99[name, block]:.3f} | {np.isnan(times_s).sum()}"
        print(f"| {name} `--live` | {block} | {cells} |")
    beside, alone = (p99["with", "two pages"] / p99["without", b] for b in ("two pages", "no page"))
    print(f"\nWith two pages, the p99 is {beside:.2f} times the other run's at the same time,")
    print(f"and {alone:.2f} times the other run's with no page open.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), int(sys.argv[1]) if sys.argv[1:] else 6, "idle" in sys.argv)
