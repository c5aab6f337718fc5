// An AS5600 magnetic encoder, through Wire.
#pragma once

#include "i2c.h"

namespace poise {
enum { AS5600_ADDRESS = 0x36, AS5600_CONF = 0x07, AS5600_STATUS = 0x0B };
enum { FASTEST_FILTER = 0x03, MAGNET_FOUND = 0x20 };

static bool is_set_up;

static void as5600_start(uint8_t) { start_bus(); }

static uint16_t as5600_reading(uint8_t) {
    Wire.beginTransmission((uint8_t)AS5600_ADDRESS);
    Wire.write((uint8_t)(is_set_up ? AS5600_STATUS : AS5600_CONF));
    if (!is_set_up) Wire.write((uint8_t)FASTEST_FILTER);
    Fault fault = fault_of_bus(Wire.endTransmission());
    bool was_set_up = is_set_up;
    is_set_up = !fault;
    if (fault) return fault == FAULT_NO_SENSOR ? READING_NO_SENSOR : READING_STUCK_BUS;
    if (!was_set_up) return READING_PENDING;
    // STATUS, and the two bytes of RAW ANGLE that follow it
    if (Wire.requestFrom((uint8_t)AS5600_ADDRESS, (uint8_t)3) != 3) return READING_NO_SENSOR;
    uint8_t status = Wire.read(), high = Wire.read() & 0x0F, low = Wire.read();
    return status & MAGNET_FOUND ? high << 8 | low : READING_NO_MAGNET;
}
}  // namespace poise
