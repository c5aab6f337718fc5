from firmware_protocol.messages import Mode
from runtime.connection import started
from tests.rigs import virtual_port


def test_a_span_includes_the_tick_that_is_not_yet_answered(cartpole):
    with started(cartpole, virtual_port(cartpole)) as machine:
        counts = [machine.arm(Mode.CREEP).counts[0]]
        machine.forget_spans()
        for duty in [250] * 4 + [-250] * 12:
            machine.drive([duty])
            counts.append(machine.read().counts[0])
            assert machine.span(0) == max(counts) - min(counts)
    assert min(counts) < counts[0] < max(counts)
