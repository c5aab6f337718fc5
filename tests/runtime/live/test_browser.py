"""Chromium drives the page. The command runs in the main thread, as Stop needs it to."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from queue import SimpleQueue
from urllib.request import ProxyHandler, build_opener

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from benchmarks.harness.rigs import WatchedRig, last_json, rig_folder
from runtime.cli import main
from runtime.live.channel import Channel
from runtime.live.page import LivePage
from runtime.sinks import Prediction
from sim.virtual import port as virtual_port
from tests.laws import designed_servo

PATIENCE_S = 60
MARKUP = "<img src=x onerror=alert(1)>"
if os.name == "nt":  # which allows no < in a file's name
    MARKUP = "&lt;img&gt;"
expect.set_options(timeout=1000 * PATIENCE_S)


@pytest.fixture(scope="module")
def browser():
    """Gives a function that starts `script(page)` in the browser's thread."""
    if not (chromium := shutil.which("chromium")):
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop("missing chromium; run `sudo apt install chromium`")

    def launch():
        playwright = sync_playwright().start()
        flags = ["--enable-unsafe-swiftshader"]  # WebGL with no graphics card
        return playwright, playwright.chromium.launch(executable_path=chromium, args=flags)

    def visit(address, script):
        page, problems = chrome.new_page(viewport={"width": 1120, "height": 640}), []
        page.set_default_timeout(1000 * PATIENCE_S)
        page.on("pageerror", lambda error: problems.append(error))
        page.on("dialog", lambda dialog: problems.append(dialog))
        page.on("request", lambda r: r.url.startswith((address, "blob:")) or problems.append(r.url))
        # Four frames a second, which spares the CPU.
        page.add_init_script("requestAnimationFrame = (draw) => setTimeout(draw, 120, Date.now())")
        try:
            page.goto(address)
            script(page)
            assert problems == []
            assert page.locator("img").count() == 0
        finally:
            page.close()

    with ThreadPoolExecutor(1) as thread:
        playwright, chrome = thread.submit(launch).result()
        yield lambda address, script: thread.submit(visit, address, script)
        thread.submit(lambda: (chrome.close(), playwright.stop())).result()


@pytest.fixture
def drive(browser, monkeypatch, capsys):
    """Runs a command with a script at its page. Gives its result, and its rig's time of Stop."""
    rigs, stops_ms, visits = [], [], SimpleQueue()
    open_page, obey = Channel.open, LivePage._obey

    def stop_anyway(address):
        with suppress(OSError):
            build_opener(ProxyHandler({})).open(f"{address}stop", timeout=PATIENCE_S).close()

    def noting_stop(page, command):
        if command and command["kind"] == "stop":
            stops_ms.append(rigs[-1].now_ms)
        obey(page, command)

    def run(script, *args):
        def opening(channel):
            address = open_page(channel)
            visits.put(visit := browser(address, lambda page: script(page, rigs)))
            visit.add_done_callback(lambda _: visit.exception() and stop_anyway(address))
            return address

        monkeypatch.setattr(Channel, "open", opening)
        main([*map(str, args), "--port", "virtual", "--live", "--json"])
        visits.get_nowait().result()
        return last_json(capsys.readouterr().out), rigs[-1], stops_ms[0]

    monkeypatch.setattr(LivePage, "_obey", noting_stop)
    monkeypatch.setattr(
        virtual_port, "VirtualRig", lambda *args: rigs.append(WatchedRig(*args)) or rigs[-1]
    )
    return run


def wait_until(page, holds):
    for _ in range(20 * PATIENCE_S):
        if holds():
            return
        page.wait_for_timeout(50)
    pytest.fail("it never came to hold")


def test_a_run_follows_a_goal_and_a_gain_and_is_off_within_100_ms_of_stop(drive, tmp_path, once):
    folder = rig_folder(tmp_path / MARKUP, {'home = "stop"': 'home = "here"'}, template="servo")
    (idle := tmp_path / f"{MARKUP}.py").write_text("def idle(reading):\n    return 0\n")

    def script(page, rigs):
        expect(page.locator("#status")).to_have_text("Running · motors on")
        expect(page.locator("#rig-name")).to_have_text(MARKUP)
        expect(page.locator("#controllers button").last).to_have_text(f"{idle}:idle")
        expect(page.locator("#rig canvas")).to_be_visible()
        places = rigs[-1].position_log
        page.get_by_label("goal angle", exact=True).fill("0.6")
        wait_until(page, lambda: abs(places[-1] - 0.6) < 0.05)

        page.get_by_label("gain kp of arm", exact=True).fill("3")
        expect(page.locator("#gains .changed")).to_have_count(1)
        page.get_by_label("goal angle", exact=True).fill("1.2")  # which comes after it
        wait_until(page, lambda: places[-1] > 0.9)

        page.click("#stop")
        expect(page.locator("#status")).to_have_text("Stopped")
        expect(page.locator("#log")).to_contain_text("ended as: kp of arm 3,")
        with page.expect_download() as download:
            page.click("#csv")
        rows = np.genfromtxt(download.value.path(), delimiter=",", names=True)
        assert np.allclose(np.diff(rows["time_s"])[:-5], 0.02)
        assert rows["arm_rad"][-1] == pytest.approx(places[-1], abs=0.1)
        page.set_viewport_size({"width": 380, "height": 500})
        page.locator("#log").scroll_into_view_if_needed()
        expect(page.locator("#stop")).to_be_in_viewport(ratio=1)

    policy = designed_servo(once)
    arguments = "run", policy, "--also", f"{idle}:idle", "--rig", folder, "--yes"
    result, rig, stop_ms = drive(script, *arguments)
    assert (result["interrupted"], result["fault"]) == (True, None)
    assert any(rig.duty_log[stop_ms - 40 : stop_ms])
    assert rig.off_at_ms() <= stop_ms + 100


def test_a_bringup_is_answered_on_the_page_and_stopped_there(drive, tmp_path):
    asked = []

    def script(page, rigs):
        while not asked or "Stand clear" not in asked[-1]:
            words = page.locator("#request-words:visible")
            expect(words).not_to_have_text(asked[-1] if asked else "")
            expect(page.locator("#picture svg")).to_be_visible()
            asked.append(words.inner_text())
            assert not any(rigs[-1].duty_log)
            page.click("#answer")
        expect(page.locator("#stages .now")).to_have_text("Calibrate")
        wait_until(page, lambda: any(rigs[-1].duty_log))
        page.keyboard.press("Escape")
        expect(page.locator("#banner")).to_contain_text("Stopped at `calibrate`")

    folder = rig_folder(tmp_path / "rig", template="pendulum")
    result, rig, stop_ms = drive(script, "bringup", folder, "--out", tmp_path / "run")
    assert any("by hand through 360 degrees" in words for words in asked)
    assert result["error"] == "Interrupted."
    assert rig.off_at_ms() <= stop_ms + 100


def test_the_fit_and_the_learning_curve_are_drawn_as_they_come(browser, served):
    live, address = served
    time_s = np.linspace(0, 1, 20).reshape(2, 10)

    def script(page):
        live.on_fit(MARKUP, [Prediction("cart", "m", time_s, time_s**2, time_s**2 + 0.01)])
        live.on_warning(MARKUP)
        expect(page.locator("#fit-note")).to_have_text(MARKUP)
        expect(page.locator("#fit .trace")).to_have_count(2)
        expect(page.locator("#log .warning")).to_contain_text(MARKUP)
        for steps in range(1, 3001):
            live.on_progress({"steps": steps, "max_steps": 5000, "practice_return": steps / 10})
        page.get_by_role("tab", name="Learning").click()
        expect(page.locator("#curve-note")).to_contain_text("3,000 steps of at most 5,000")
        steps = page.evaluate("document.getElementById('curve').data[0].x")
        assert len(steps) <= 400
        assert max(np.diff([0, *steps])) < 50
        live.close()
        expect(page.locator("#banner")).to_contain_text("its Stop cannot reach the rig")

    browser(address, script).result()
