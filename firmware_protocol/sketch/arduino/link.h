// The serial link. A core's write() may block when the host stops reading, so it is given only
// what it has room for.
#pragma once

#include <string.h>

#include "port.h"

namespace poise {
enum { BYTES_PER_PASS = 24 };  // so that no flood of them can delay a guard

static uint8_t outbox[2 * MAX_FRAME_BYTES], unsent;

extern "C" void port_send(const uint8_t *wire, uint8_t length) {
    if (length > sizeof outbox - unsent) return;
    memcpy(outbox + unsent, wire, length);
    unsent += length;
}

static void send_bytes() {
    int room = unsent ? Core::serial_room() : 0;
    if (room <= 0) return;
    uint8_t count = room < unsent ? room : unsent;
    Serial.write(outbox, count);  // which drops them, if no host has the port open
    Core::serial_flush();
    memmove(outbox, outbox + count, unsent -= count);
}

static bool receive_bytes() {
    uint8_t count = 0;
    for (int byte; count < BYTES_PER_PASS && (byte = Serial.read()) >= 0; count++) {
        board_receive(byte);
    }
    return count;
}
}  // namespace poise
