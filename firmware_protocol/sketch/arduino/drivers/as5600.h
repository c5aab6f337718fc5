// An AS5600 magnetic encoder, through Wire. Where that has no timeout, a stuck bus hangs the main
// loop, and the timer stops the motors.
#pragma once

#include <Wire.h>

#include "../port.h"

namespace poise {
enum { AS5600_ADDRESS = 0x36, AS5600_CONF = 0x07, AS5600_STATUS = 0x0B };
enum { FASTEST_FILTER = 0x03, MAGNET_FOUND = 0x20 };
enum { BUS_OK = 0, ADDRESS_REFUSED = 2, DATA_REFUSED = 3 };  // as endTransmission gives them

static bool is_set_up;

static void pull_down_briefly(uint8_t line) {
    digitalWrite(line, LOW);
    pinMode(line, OUTPUT);
    delayMicroseconds(2);
    pinMode(line, INPUT);
    delayMicroseconds(2);
}

// A sensor that was cut off in the middle of a byte holds SDA low until it is clocked to its end.
static void as5600_start(uint8_t) {
    for (uint8_t bit = 0; bit < 9; bit++) pull_down_briefly(SCL);
    pull_down_briefly(SDA);  // a start and a stop
    Wire.begin();
    Wire.setClock(400000);
    Core::limit_i2c(Wire);
}

static uint16_t as5600_reading(uint8_t j) {
    Wire.beginTransmission((uint8_t)AS5600_ADDRESS);
    Wire.write((uint8_t)(is_set_up ? AS5600_STATUS : AS5600_CONF));
    if (!is_set_up) Wire.write((uint8_t)FASTEST_FILTER);
    uint8_t outcome = Wire.endTransmission();
    bool was_set_up = is_set_up;
    is_set_up = outcome == BUS_OK;
    if (outcome == ADDRESS_REFUSED || outcome == DATA_REFUSED) return READING_NO_SENSOR;
    if (outcome != BUS_OK) {
        Wire.end();
        as5600_start(j);
        return READING_STUCK_BUS;
    }
    if (!was_set_up) return READING_PENDING;
    // STATUS, and the two bytes of RAW ANGLE that follow it
    if (Wire.requestFrom((uint8_t)AS5600_ADDRESS, (uint8_t)3) != 3) return READING_NO_SENSOR;
    uint8_t status = Wire.read(), high = Wire.read() & 0x0F, low = Wire.read();
    return status & MAGNET_FOUND ? high << 8 | low : READING_NO_MAGNET;
}
}  // namespace poise
