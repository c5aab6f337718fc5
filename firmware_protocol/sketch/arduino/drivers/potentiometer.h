// A potentiometer.
#pragma once

#include "../port.h"

namespace poise {
static inline void potentiometer_start(uint8_t, uint8_t pin) {
    Core::read_analog(pin);  // the first may take long
}

static inline uint16_t potentiometer_reading(uint8_t, uint8_t pin) {
    return Core::read_analog(pin);
}
}  // namespace poise
