// An HC-SR04 ultrasonic sensor. An interrupt times its echo's edges.
#pragma once

#include "../port.h"

namespace poise {

#include "../../core/hc_sr04.h"

static volatile uint32_t echo_us;

static inline void hc_sr04_start(uint8_t, uint8_t trigger, uint8_t) {
    start_output(trigger, false);
}

static POISE_INLINE void hc_sr04_on_edge(uint8_t, uint8_t, uint8_t echo) {
    if (echo_stage != (Core::read(echo) ? ECHO_AWAITED : ECHO_HIGH)) return;
    echo_us = micros() - (echo_stage == ECHO_HIGH ? echo_us : 0);
    echo_stage = echo_stage + 1;
}

static inline uint16_t hc_sr04_reading(uint8_t, uint8_t trigger, uint8_t echo) {
    uint16_t reading = sonar_poll(now_ms, Core::read(echo));
    if (reading == ECHO_IS_READY) {
        return echo_us / ECHO_US < FULL_SCALE ? echo_us / ECHO_US : READING_NO_ECHO;
    }
    if (reading != PING_IS_DUE) return reading;
    Core::write(trigger, true);
    delayMicroseconds(TRIGGER_US);
    Core::write(trigger, false);
    return READING_PENDING;
}

}  // namespace poise
