// What the drivers of devices on the I2C bus share. Where Wire has no timeout, a stuck bus hangs
// the main loop, and the timer stops the motors.
#pragma once

#include <Wire.h>

#include "../port.h"

namespace poise {

enum { BUS_OK = 0, ADDRESS_REFUSED = 2, DATA_REFUSED = 3 };  // as endTransmission gives them

static void pull_down_briefly(uint8_t line) {
    digitalWrite(line, LOW);
    pinMode(line, OUTPUT);
    delayMicroseconds(2);
    pinMode(line, INPUT);
    delayMicroseconds(2);
}

// A sensor that was cut off in the middle of a byte holds SDA low until it is clocked to its end.
static void start_bus() {
    for (uint8_t bit = 0; bit < 9; bit++) pull_down_briefly(SCL);
    pull_down_briefly(SDA);  // a start and a stop
    Wire.begin();
    Wire.setClock(400000);
    Core::limit_i2c(Wire);
}

// From what endTransmission gave. It frees a bus that is stuck.
static Fault fault_of_bus(uint8_t outcome) {
    if (outcome == BUS_OK) return FAULT_NONE;
    if (outcome == ADDRESS_REFUSED || outcome == DATA_REFUSED) return FAULT_NO_SENSOR;
    Wire.end();
    start_bus();
    return FAULT_STUCK_BUS;
}

}  // namespace poise
