"""Messages to bytes and back, for a board with a given number of joints and motors."""

import struct
from collections.abc import Iterable
from typing import NamedTuple, get_args

from msgspec.structs import fields

from firmware_protocol.protocol.framing import OVERHEAD_BYTES, Deframer, frame
from firmware_protocol.protocol.messages import AXES, BEND_POINTS, EVERY_KIND, Message


class Field(NamedTuple):
    name: str
    code: str  # as in `struct`
    per: str | None = None  # for an array, what it has one element for


def layout(kind: type[Message]) -> list[Field]:
    return [Field(field.name, *get_args(field.type)[1:]) for field in fields(kind)]


class _Packer:
    def __init__(self, kind: type[Message], lengths: dict[str, int]) -> None:
        self.kind = kind
        self._places: dict[str, int | slice] = {}  # of each field, among the struct's values
        codes = "B"
        for name, code, per in layout(kind):
            at, codes = len(codes), codes + code * (lengths[per] if per else 1)
            self._places[name] = slice(at, len(codes)) if per else at
        self.struct = struct.Struct("<" + codes)

    def pack(self, message: Message) -> bytes:
        values = [message.CODE]
        for name, place in self._places.items():
            value = getattr(message, name)
            values += value if isinstance(place, slice) else [value]
        return self.struct.pack(*values)

    def unpack(self, payload: bytes) -> Message:
        values = self.struct.unpack(payload)
        return self.kind(**{name: values[place] for name, place in self._places.items()})


class Codec:
    """One end of the link: encodes any message, and decodes those that it `accepts`."""

    def __init__(self, joints: int, motors: int, accepts: Iterable[type[Message]]) -> None:
        lengths = {"joints": joints, "motors": motors, "bend_points": BEND_POINTS, "axes": AXES}
        self._packers = {kind.CODE: _Packer(kind, lengths) for kind in EVERY_KIND}
        self._accepted = {kind.CODE for kind in accepts}
        self._deframer = Deframer()
        self.unknown_frames = 0  # sound, but with a code or length that this end doesn't take

    @property
    def bad_frames(self) -> int:
        return self._deframer.bad_frames + self.unknown_frames

    def frame_bytes(self, kind: type[Message]) -> int:
        return self._packers[kind.CODE].struct.size + OVERHEAD_BYTES

    def encode(self, message: Message) -> bytes:
        return frame(self._packers[message.CODE].pack(message))

    def decode(self, data: bytes) -> list[Message]:
        messages = []
        for payload in self._deframer.feed(data):
            code = payload[0]
            if code in self._accepted and len(payload) == self._packers[code].struct.size:
                messages.append(self._packers[code].unpack(payload))
            else:
                self.unknown_frames += 1
        return messages
