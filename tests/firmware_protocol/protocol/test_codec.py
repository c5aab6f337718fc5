import struct

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.harness.firmware.fuzz import single_bit_errors
from firmware_protocol.protocol.codec import Codec, layout
from firmware_protocol.protocol.framing import MAX_FRAME_BYTES, frame
from firmware_protocol.protocol.messages import (
    MAX_JOINTS,
    MAX_MOTORS,
    TO_BOARD,
    TO_HOST,
    Ack,
    Drive,
    Hello,
    Identify,
)

KINDS = TO_BOARD + TO_HOST
LENGTHS = {"joints": 2, "motors": 1, "bend_points": 17, "axes": 3}


def _values(field):
    span = 256 ** struct.calcsize("<" + field.code)
    low = -span // 2 if field.code.islower() else 0
    value = st.integers(low, low + span - 1)
    return st.tuples(*[value] * LENGTHS[field.per]) if field.per else value


messages = st.one_of(
    st.builds(kind, **{field.name: _values(field) for field in layout(kind)}) for kind in KINDS
)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(messages)
def test_a_message_decodes_whole_and_with_no_bit_wrong(message):
    codec = Codec(2, 1, KINDS)
    wire = codec.encode(message)
    assert len(wire) == codec.frame_bytes(type(message))
    assert codec.decode(wire) == [message]
    for damaged in single_bit_errors(wire):
        assert codec.decode(damaged + b"\0") == []


def test_the_frames_that_every_version_shares():
    codec = Codec(1, 1, ())
    assert codec.encode(Hello(1, 0x11223344, 0x5566)) == frame(bytes.fromhex("01 01 44332211 6655"))
    assert codec.encode(Identify()) == frame(b"\x02")


def test_codes_are_distinct():
    assert len({kind.CODE for kind in KINDS}) == len(KINDS)


@pytest.mark.parametrize("kind", KINDS)
def test_the_largest_rig_fits_a_frame(kind):
    assert Codec(MAX_JOINTS, MAX_MOTORS, ()).frame_bytes(kind) <= MAX_FRAME_BYTES


def test_other_directions_codes_and_lengths_count_as_bad():
    board, wider = Codec(2, 1, TO_BOARD), Codec(2, 2, ())
    stream = board.encode(Ack(1, 0)) + frame(b"\x7f") + wider.encode(Drive(1, (5, 5)))
    assert board.decode(stream) == []
    assert board.bad_frames == 3
