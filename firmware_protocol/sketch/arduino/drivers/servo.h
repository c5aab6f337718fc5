// A hobby servo. The cores' PWM is too coarse for one, and the Servo library takes a timer that may
// be Poise's own, so the main loop times each pulse. If that hangs, the servo gets none.
#pragma once

#include "../port.h"

namespace poise {

static inline void servo_pulse(uint8_t m, uint8_t pin) {
    uint16_t pulse_us = board_pulse_us(m);
    if (!pulse_us) return;
    uint32_t began_us = micros();
    Core::write(pin, true);
    while ((uint32_t)(micros() - began_us) < pulse_us) continue;
    Core::write(pin, false);
}

}  // namespace poise
