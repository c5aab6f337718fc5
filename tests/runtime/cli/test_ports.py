import json

import pytest
from serial.tools import list_ports
from serial.tools.list_ports_common import ListPortInfo

from runtime.cli import main


@pytest.fixture
def attach(monkeypatch):
    attached = []
    monkeypatch.setattr(list_ports, "comports", lambda: attached)

    def attach(device, vid=None, pid=None, description="n/a"):
        port = ListPortInfo(device, skip_link_detection=True)
        port.vid, port.pid, port.description = vid, pid, description
        attached.append(port)

    return attach


def test_lists_boards_and_leaves_out_other_ports(attach, capsys):
    attach("COM12", 0x1A86, 0x7523, "USB Serial")
    attach("COM1")
    attach("COM3", 0x2341, 0x0043, "Arduino Uno")
    assert main(["ports"]) == 0
    assert [line.split()[:2] for line in capsys.readouterr().out.splitlines()] == [
        ["COM3", "2341:0043"],
        ["COM12", "1a86:7523"],
    ]
    assert main(["ports", "--json"]) == 0
    first, _ = json.loads(capsys.readouterr().out)["ports"]
    assert (first["port"], first["description"]) == ("COM3", "Arduino Uno")


def test_no_board_is_an_answer_with_advice(attach, capsys):
    assert main(["ports"]) == 0
    assert "Plug one in" in capsys.readouterr().out
    assert main(["ports", "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == {"ports": []}


@pytest.mark.parametrize(("pid", "model"), [(0x1002, "Uno R4 WiFi"), (0x0058, "Nano Every")])
def test_a_board_with_another_chip_is_named_and_refused(attach, capsys, pid, model):
    attach("COM3", 0x2341, pid)
    assert main(["ports"]) == 0
    assert f'{model} on COM3 needs board.type = "arduino"' in capsys.readouterr().out
    for command in (["flash", "cartpole"], ["monitor", "cartpole", "--port", "com3"]):
        assert main(command) == 2
        assert f"is an Arduino {model}" in capsys.readouterr().err
